"""Coding agents as kinds of action: one agent, a cycle of them, and a backlog of tasks."""

FOLDERS = {"tasks": "backlog", "cycle": "cycle", "agent": "agent"}
