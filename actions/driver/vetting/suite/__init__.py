"""Tells which files are the owner's tests, and how to put them back for a second proof."""
