"""What `openclaw check`, `link` and `sync` say. Only the terminal shows these."""

import json
from collections.abc import Sequence
from pathlib import Path

from actions.catalogue.checks import Diagnosis, Level
from actions.openclaw.config import ALLOW, ENABLED, HTTP_ALLOW, HTTP_DENY, SEND, VISIBILITY, Agent
from actions.openclaw.linking import Applied, ConfigChange
from bot.texts.message import counted

# check


def shown(diagnosis: Diagnosis) -> str:
    remedy = f"\n{'':9}→ {diagnosis.remedy}" if diagnosis.remedy else ""
    return f"{diagnosis.level:<8} {diagnosis.text}{remedy}"


def linked(agents: Sequence[str]) -> Diagnosis:
    if len(agents) == 1:
        return Diagnosis("ok", f"{agents[0]} is alone, and needs no link")
    return Diagnosis("ok", f"The settings let {_listed(agents)} reach each other")


def switched_off(level: Level, agents: Sequence[str]) -> Diagnosis:
    return Diagnosis(level, f"{ENABLED} is false: no agent can reach another", _link(agents))


def not_allowed(level: Level, agent: str, agents: Sequence[str]) -> Diagnosis:
    text = f"{ALLOW} lacks {agent}, which can neither send nor be sent to"
    return Diagnosis(level, text, _link(agents))


def hidden(level: Level, agents: Sequence[str]) -> Diagnosis:
    text = f'{VISIBILITY} is not "all", which blocks sends between agents'
    return Diagnosis(level, text, _link(agents))


def no_agent(level: Level, place: str, entry: str, meant: str | None) -> Diagnosis:
    text = f"{place} has {entry[:80]!r}, which is no agent's id"
    if meant is None:
        return Diagnosis(level, text, "Write an agent's id in its place.")
    relation = "a misspelling" if entry.strip().lower() == meant else "the nickname"
    return Diagnosis(level, f"{text}, but {relation} of {meant}", f'Write "{meant}" in its place.')


def spawns_one_way(parent: str, child: str) -> Diagnosis:
    text = f"{parent} may spawn {child}, but not the other way round. Messages are not affected"
    remedy = f'If that is not meant, add "{parent}" to subagents.allowAgents of {child}.'
    return Diagnosis("warning", text, remedy)


def no_sends_over_http(is_denied: bool) -> Diagnosis:
    text = f"{SEND} is not allowed over HTTP, so runvigil can neither relay nor nudge"
    remedy = f"Take it out of {HTTP_DENY}." if is_denied else f'Add "{SEND}" to {HTTP_ALLOW}.'
    return Diagnosis("warning", text, remedy)


def shares_the_bot(place: str) -> Diagnosis:
    text = f"OpenClaw's {place} holds runvigil's bot token: each would take the other's messages"
    return Diagnosis("error", text, "Make a second bot with BotFather, and give it to one of them.")


def not_on_this_machine(file: Path) -> Diagnosis:
    remedy = "If the gateway runs on this machine, set openclaw.file."
    return Diagnosis("warning", f"There is no {file}, so the agents' links are unchecked", remedy)


# link

NOT_WRITTEN = (
    "\nNothing was written. Add --write to have OpenClaw make this change.\n"
    "OpenClaw drops comments when it writes, so runvigil keeps a backup."
)
_EFFECTS = {
    VISIBILITY: "Agents can then read all of their own and each other's sessions.",
    HTTP_ALLOW: "For relays and nudges. Whoever has the gateway's token can then send to agents.",
}
_RESTART = {
    True: "A restart is due. When no agent is at work, run: openclaw gateway restart",
    False: "No restart is due: a running gateway takes it up by itself.",
    None: "OpenClaw did not say whether a restart is due.",
}


def nothing_to_change(agents: Sequence[str]) -> str:
    return f"{linked(agents).text}. There is nothing to change."


def plan(file: Path, changes: Sequence[ConfigChange], bystanders: Sequence[str]) -> str:
    lines = [f"In {file}:"]
    for change in changes:
        old, new = (json.dumps(value, ensure_ascii=False) for value in (change.old, change.new))
        lines.append(f"  {change.key}: {old} → {new}")
        if change.key in _EFFECTS:
            lines.append(f"    {_EFFECTS[change.key]}")
    if bystanders:
        lines.append(f"That links {_listed(bystanders)} to them too: all on the list reach all.")
    return "\n".join(lines)


def written(applied: Applied) -> str:
    backups = (f"The old file, with any comments, is {backup}" for backup in applied.backups)
    done = "\nWritten, and OpenClaw finds it valid."
    return "\n".join([done, *backups, _RESTART[applied.needs_restart], f"Next: {_SYNC}"])


# sync

_SYNC = "runvigil openclaw sync"


def no_workspace(agent: Agent) -> str:
    return (
        f"left out {agent.id}: there is no workspace at {agent.workspace}. "
        "Talk to the agent once, so that OpenClaw makes it, or give its whole path."
    )


def edited(file: Path, only_checked: bool) -> str:
    return f"{'differs' if only_checked else 'wrote'} {file}"


def synced(files: int, only_checked: bool) -> str:
    if not files:
        return "No file needs a change."
    count = counted(files, "file")
    return f"{count} out of date. Run: {_SYNC}" if only_checked else f"{count} written."


def _link(agents: Sequence[str]) -> str:
    return f"Run: runvigil openclaw link {' '.join(agents)}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
