"""Talks to an OpenClaw gateway."""
