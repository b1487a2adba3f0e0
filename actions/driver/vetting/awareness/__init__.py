"""Searches new code for signs that it was written to get past the tests."""
