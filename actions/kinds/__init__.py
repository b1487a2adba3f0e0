"""The kinds of action."""
