"""The headings under which the help lists the verbs."""

MAINTENANCE = "Set-up and maintenance"
AGENTS = "Agents and pipelines"
WORK = "Work that runs elsewhere"
OPENCLAW = "OpenClaw"
FLEET = "Many machines"
SUPERVISION = "Supervision"

FURTHER = (AGENTS, FLEET, WORK, OPENCLAW)
"""Those that only `--help-all` shows."""
