"""Reads a crontab, and makes actions of its lines."""
