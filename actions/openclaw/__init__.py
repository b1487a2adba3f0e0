"""Talks to an OpenClaw gateway."""

FOLDERS = {"relay": "relay"}
