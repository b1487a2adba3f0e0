"""Moves runs from and to the older runner's folder: one JSON record and one log for each run."""
