"""Which files `openclaw sync` keeps in a workspace, and what goes in each."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from actions.openclaw.config import Agent, OpenClawConfig
from actions.openclaw.workspaces import WorkspaceFile
from bot.settings import loading
from bot.texts import briefing


def has_workspace(agent: Agent) -> bool:
    """None is made here: OpenClaw furnishes a new one itself."""
    return agent.workspace.is_absolute() and agent.workspace.is_dir()


def pages(config: OpenClawConfig, settings: Path | None) -> Iterator[WorkspaceFile]:
    runvigil = _command(settings)
    residents: dict[Path, list[Agent]] = {}
    for agent in filter(has_workspace, config.agents):
        residents.setdefault(agent.workspace.resolve(), []).append(agent)
    for folder, agents in residents.items():
        yield WorkspaceFile(folder / "AGENT_LINKS.md", briefing.links(config, agents))
        yield WorkspaceFile(folder / "AGENTS.md", briefing.RULES)
        skill = folder / "skills/runvigil/SKILL.md"
        yield WorkspaceFile(skill, briefing.skill(runvigil), briefing.SKILL_HEAD)
        # OpenClaw has retired this file, and its doctor takes away any that it finds.
        if (heartbeat := folder / "HEARTBEAT.md").exists():
            yield WorkspaceFile(heartbeat, briefing.heartbeat(runvigil))


def _command(settings: Path | None) -> str:
    """The agents must write to the ledger that the service reads."""
    if settings in (None, loading.usual_place()):
        return "runvigil"
    return shlex.join(["runvigil", "--config", str(settings)])
