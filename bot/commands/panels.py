"""The headings under which the help lists the verbs."""

FIRST = {
    "The four commands": ("self-test", "failure-test", "status", "check"),
    "Your own actions": ("run",),
    "Getting started": ("demo", "init", "serve", "doctor"),
}
"""All that `--help` shows, in its order. The headings below are those that `--help-all` adds."""

RUNS = "Runs and jobs"
MAINTENANCE = "Set-up and maintenance"
AGENTS = "Agents and pipelines"
WORK = "Work that runs elsewhere"
OPENCLAW = "OpenClaw"
FLEET = "Many machines"
SUPERVISION = "Supervision"
