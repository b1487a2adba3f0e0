"""The bottom layer of `actions`: time, secret masking, setting types, git, files and errors."""
