"""What `openclaw check` and `link` say. Only the terminal shows these."""

import json
from collections.abc import Sequence
from pathlib import Path

from actions.openclaw.config import HTTP_ALLOW, VISIBILITY
from actions.openclaw.linking import Applied, ConfigChange
from bot.setup.diagnosis import Diagnosis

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


def shown(diagnosis: Diagnosis) -> str:
    remedy = f"\n{'':9}→ {diagnosis.remedy}" if diagnosis.remedy else ""
    return f"{diagnosis.level:<8} {diagnosis.text}{remedy}"


def linked(agents: Sequence[str]) -> Diagnosis:
    if len(agents) == 1:
        return Diagnosis("ok", f"{agents[0]} is alone, and needs no link")
    return Diagnosis("ok", f"The settings let {_listed(agents)} reach each other")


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
    return "\n".join(
        [done, *backups, _RESTART[applied.needs_restart], "Next: runvigil openclaw sync"]
    )


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
