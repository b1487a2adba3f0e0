"""What all else stands on: time, masking, value types, git, files, the refusal."""
