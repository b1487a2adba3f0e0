"""`runvigil demo --cycle`: a small repository, a task and a scripted agent."""

import os
import shlex
import sys
from pathlib import Path

import tomlkit

from actions.base.errors import GitError
from actions.base.git import git
from actions.base.refusal import Refusal
from bot.demo.tour import Stage


async def set_up(folder: Path) -> str:
    """Return the settings to add."""
    for name in ("site", "bin"):
        (folder / name).mkdir()
    (folder / "task.md").write_text("Add a search to the site.\n")
    agent = [sys.executable, "-I", str(Path(__file__).with_name("scripted_agent.py"))]
    (folder / "bin/codex").write_text(f"#!/bin/sh\nexec {shlex.join(agent)}\n")
    (folder / "bin/codex").chmod(0o755)
    identity = ["-c", "user.name=demo", "-c", "user.email=demo@localhost"]
    try:
        git(folder / "site", "init")
        git(folder / "site", *identity, "commit", "--allow-empty", "--message", "Start")
    except GitError:
        raise Refusal("The cycle's demo needs git", "Install it, or leave out --cycle.") from None
    action = {
        "description": "Plan, work and review, with scripted agents",
        "cycle": "task.md",
        "cwd": "site",
        "agent": "codex",
        "model": "scripted",
        "env": {"PATH": f"{folder}/bin{os.pathsep}{os.environ.get('PATH', os.defpath)}"},
        "proof": {"command": ["test", "-s", "search.txt"]},
    }
    return "\n" + tomlkit.dumps({"actions": {"add-search": action}})


async def tour(stage: Stage) -> None:
    what = "A cycle on a real repository. Its agents are scripted: no model is called."
    await stage.show({"/run add-search": what})
