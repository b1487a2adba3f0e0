"""The headings under which the help lists the verbs."""

UPKEEP = "Set-up and upkeep"
AGENTS = "Agents and pipelines"
WORK = "Work that runs elsewhere"
OPENCLAW = "OpenClaw"
SUPERVISION = "Supervision"

FURTHER = (AGENTS, WORK, OPENCLAW)
"""Those that only `--help-all` shows."""
