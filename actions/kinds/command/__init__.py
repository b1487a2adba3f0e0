"""A command: one program with its arguments."""
