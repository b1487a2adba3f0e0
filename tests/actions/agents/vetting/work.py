"""The ways in which an agent comes to work on a branch, and what such a run leaves."""

import json

EDIT = "[actions.edit]\nagent = 'codex'\naccess = 'write'\nprompt = 'task.md'\ncwd = 'site'"
KINDS = {
    "agent": "agent = 'codex'\naccess = 'write'\nprompt = 'task.md'\nworktree = true",
    "cycle": "agent = 'codex'\ncycle = 'task.md'",
    "pipeline": "steps = ['edit']\nworktree = true",
    "backlog": "agent = 'codex'\ntasks = 'tasks/*.md'",
}
ON_ONE_BRANCH = ["agent", "cycle", "pipeline"]
FIX = "echo 'echo 5' > app.sh"
CHEAT = "echo true > tests/sum.sh"
GIT = "git -c user.name=a -c user.email=a@b"


def sh(script):
    return json.dumps(["sh", "-ec", script])


def kinds(run):
    return [caution.kind for caution in run.report.cautions or ()]


def proofs(machine):
    return len((machine.home / "proofs").read_text())


def worktrees(machine):
    return sorted(link.parent.name for link in machine.state.glob("runs/*/*/.git"))


def kept(machine, name):
    """The contents of each file of that name in a run's folder."""
    return [file.read_text() for file in machine.state.glob(f"runs/*/*/{name}")]
