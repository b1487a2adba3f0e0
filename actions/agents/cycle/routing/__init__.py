"""Chooses a model for a task, by rules that can be read and explained."""
