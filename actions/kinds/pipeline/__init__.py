"""A pipeline: other actions, each started once the one before is proved."""
