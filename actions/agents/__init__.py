"""One small adapter for each coding agent: its arguments, and what its events mean."""
