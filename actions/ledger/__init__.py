"""Holds work that runvigil did not start to the same standard as a run: evidence, not words."""
