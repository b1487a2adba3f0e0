"""A coding agent, with one small adapter for each: its arguments, and what its events mean."""
