"""What `openclaw sync` tells the agents, and where. The text costs them tokens, so it is short."""

import json
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from actions.openclaw.config import Agent, OpenClawConfig
from actions.openclaw.workspaces import WorkspaceFile
from bot.settings import loading

SKILL_HEAD = """\
---
name: runvigil
description: Relay a message to another agent, and record work, evidence and promises in the \
ledger. Use it before you ask another agent, delegate, or say that work is under way.
---
"""

RULES = """
## Other agents, and the work ledger

- `AGENT_LINKS.md` has your id and the other agents'. The `runvigil` skill has the commands.
- When you are asked to ask another agent, relay the question. Do not answer in its place.
- Acknowledge a request at once, and push the result when you have it.
- A timeout is final: report it. Do not poll, send again blindly, or stack restarts.
- No work is active without a ledger entry, and none is done without evidence.
"""

_HOW_TO_SEND = """
- List, then send: find the session with `sessions_list`, then use `sessions_send`. An agent that
  has never spoken is not listed; use its key from here. Use ids and keys, never nicknames.
- `sessions_send` is for other agents. Steer only sub-runs that you spawned yourself.
  "Unknown subagent target" means that you need `sessions_send`.
- Begin what you send with your id, as in `[ID]`. When you pass on another's words, keep its tag.
  `[ID][source-uncertain]` means that the sender is only claimed: do not present it as known.
"""


def links(config: OpenClawConfig, residents: Sequence[Agent]) -> str:
    """`residents` are the agents of one workspace: as a rule, one."""
    lines = ["# Agent links"]
    for agent in residents:
        you = "You are" if len(residents) == 1 else "If you are"
        lines += ["", f"{you} {_named(agent)}", ""]
        others = [other for other in config.agents if other is not agent]
        lines += [
            f"- {_named(other)}: not linked to you, so do not send to it"
            if config.why_blocked(agent.id, other.id)
            else f"- {_named(other)}: session key `{other.session_key}`"
            for other in others
        ] or ["- There is no other agent."]
    return "\n".join([*lines, "", "## Sending", _HOW_TO_SEND])


def heartbeat(runvigil: str) -> str:
    return f"""
- Run `{runvigil} work status --open-only`. For each entry of yours, hand in new evidence or
  name the blocker, as the `runvigil` skill shows. Do not resend a relay that timed out.
"""


def skill(runvigil: str) -> str:
    return f"""
# runvigil

Words in capitals are yours to fill in. YOU is your id in `AGENT_LINKS.md`.

## Ask another agent

```sh
{runvigil} relay --to AGENT --from YOU --message-file - <<'END_OF_MESSAGE'
MESSAGE
END_OF_MESSAGE
```

It adds your tag and returns at once: say that you have asked. One result is pushed to you later:
the tagged reply, a failure or a timeout. Pass it on as it is. Do not poll, and do not send again.

## Record work

Before you say that work is under way, record it. ROLE is PM, Development, Testing, Main or Cron.

```sh
{runvigil} work start --id ENTRY --cycle "PROJECT" --role ROLE --target "TASK" \\
  --session-ref agent:YOU:main --checkpoint 30m --liveness-method "HOW_IT_SHOWS" \\
  --recovery-plan "IF_IT_STALLS"
```

Without new evidence by the checkpoint it stalls, and the owner is told. Evidence is `file:PATH`,
`commit:SHA` or `run:ID`. "Almost done" is none. Promise one deliverable, within 10 minutes.

```sh
{runvigil} work promise ENTRY --goal "NEXT_STEP" --deliverable "PATH" --eta 10m
{runvigil} work update ENTRY --evidence "file:PATH" --note "WHAT_CHANGED"
{runvigil} work update ENTRY --evidence "blocker:OBSTACLE" --note "WHAT_YOU_NEED"
{runvigil} work status --id ENTRY
```

If you cannot spawn a sub-agent, use a cron job or your main session, and note which:

```sh
{runvigil} work update ENTRY --session-ref cron:JOB --note "cannot spawn: moved to cron"
{runvigil} work take-over ENTRY --note "cannot spawn: moved to the main session"
```

When it is done:

```sh
{runvigil} work update ENTRY --state completed --evidence "file:PATH" --note "RESULT"
```
"""


def _named(agent: Agent) -> str:
    """A nickname is quoted, so that it cannot pass for a mark or a rule."""
    nickname = json.dumps(agent.name[:60], ensure_ascii=False)
    return f"`{agent.id}`" if agent.name == agent.id else f"`{agent.id}` ({nickname})"


def has_workspace(agent: Agent) -> bool:
    """A missing workspace is left for OpenClaw to create, with its own starting files."""
    return agent.workspace.is_absolute() and agent.workspace.is_dir()


def pages(config: OpenClawConfig, settings: Path | None) -> Iterator[WorkspaceFile]:
    runvigil = _command(settings)
    residents: dict[Path, list[Agent]] = {}
    for agent in filter(has_workspace, config.agents):
        residents.setdefault(agent.workspace.resolve(), []).append(agent)
    for folder, agents in residents.items():
        yield WorkspaceFile(folder / "AGENT_LINKS.md", links(config, agents))
        yield WorkspaceFile(folder / "AGENTS.md", RULES)
        page = folder / "skills/runvigil/SKILL.md"
        yield WorkspaceFile(page, skill(runvigil), SKILL_HEAD)
        # OpenClaw has retired this file, and its doctor takes away any that it finds.
        if (retired := folder / "HEARTBEAT.md").exists():
            yield WorkspaceFile(retired, heartbeat(runvigil))


def _command(settings: Path | None) -> str:
    """How the agents call runvigil, so that they write to the ledger that the service reads."""
    if settings in (None, loading.usual_place()):
        return "runvigil"
    return shlex.join(["runvigil", "--config", str(settings)])
