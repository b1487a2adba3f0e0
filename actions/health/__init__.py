"""A job's health, and what the operator hears of it. Both are committed with the run."""
