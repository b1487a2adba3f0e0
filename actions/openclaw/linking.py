"""The smallest change to openclaw.json that lets some agents reach each other, and making it.

OpenClaw's own `config` command makes the change, and a backup undoes it if that fails.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from actions.base import atomic, variables
from actions.base.refusal import Refusal
from actions.openclaw.config import (
    ALLOW,
    ENABLED,
    HTTP_ALLOW,
    SEND,
    SPAWNS,
    VISIBILITY,
    OpenClawConfig,
)
from actions.openclaw.secrets import masked

_Value = bool | str | tuple[str, ...]
_BY_HAND = "Nothing was changed. Fix that, or make the change by hand."
TIMEOUT = 120


@dataclass(frozen=True, slots=True)
class ConfigChange:
    key: str
    old: _Value
    new: _Value


def changes_to_link(config: OpenClawConfig, agents: Sequence[str]) -> list[ConfigChange]:
    over_http = config.texts_at(HTTP_ALLOW)
    wanted = (
        ConfigChange(ENABLED, config.is_enabled, True),
        ConfigChange(ALLOW, config.allow, _allow_for(config, agents)),
        ConfigChange(VISIBILITY, config.visibility, "all"),
        ConfigChange(HTTP_ALLOW, over_http, over_http if SEND in over_http else (*over_http, SEND)),
    )
    return [change for change in wanted if change.old != change.new]


def changes_to_spawn(config: OpenClawConfig, agents: Sequence[str]) -> list[ConfigChange]:
    """An agent's own list replaces the default one, so it starts with what that allowed."""
    spelt = {key.lower(): key for key in config.at("agents.entries", dict) or ()}
    changes = []
    for agent in config.agents:
        if agent.id not in agents or "*" in agent.spawns:
            continue
        # With no list at all, it may spawn itself.
        kept = [_by_id(config, agents, entry) for entry in agent.spawns or [agent.id]]
        new = tuple(dict.fromkeys([*kept, *(other for other in agents if other != agent.id)]))
        if new != agent.spawns:
            key = f"agents.entries.{spelt.get(agent.id, agent.id)}.{SPAWNS}"
            changes.append(ConfigChange(key, agent.spawns, new))
    return changes


def bystanders(config: OpenClawConfig, agents: Sequence[str]) -> list[str]:
    """The agents not named that gain a link too, since OpenClaw has one list and no pairs."""
    after = replace(config, is_enabled=True, allow=_allow_for(config, agents), visibility="all")
    return [
        other
        for other in config.ids
        if other not in agents
        and any(config.why_blocked(other, a) and not after.why_blocked(other, a) for a in agents)
    ]


def _allow_for(config: OpenClawConfig, agents: Sequence[str]) -> tuple[str, ...]:
    if not config.allow:
        # An empty list allows all. To fill it takes nothing away only while nobody gets through.
        is_shut = not config.is_enabled or config.visibility != "all"
        return tuple(agents) if is_shut and set(agents) != set(config.ids) else ()
    kept = (_by_id(config, agents, entry) for entry in config.allow)
    missing = (agent for agent in agents if not config.allows(agent))
    return tuple(dict.fromkeys([*kept, *missing]))


def _by_id(config: OpenClawConfig, agents: Sequence[str], entry: str) -> str:
    meant = config.resolve(entry)
    return meant if meant and meant in agents and "*" not in entry else entry


@dataclass(frozen=True, slots=True)
class Applied:
    backups: list[Path]
    needs_restart: bool | None
    """None if OpenClaw did not say."""


def apply(config: OpenClawConfig, changes: Sequence[ConfigChange]) -> Applied:
    """Unless OpenClaw takes the change and then finds it valid, every file is put back."""
    # A write may go through to an included file, so all are kept until it is known which.
    backups = {source.resolve(): _back_up(source) for source in config.sources}
    try:
        said = _config(config, "patch", "--stdin", stdin=json.dumps(_as_patch(changes)))
        _config(config, "validate", "--json")
    except BaseException:
        for file, backup in backups.items():
            if _differ(file, backup):
                atomic.write(file, backup.read_bytes(), like=file)
        raise
    finally:
        for file, backup in backups.items():
            if not _differ(file, backup):
                backup.unlink()
    return Applied([backup for backup in backups.values() if backup.exists()], _needs_restart(said))


def _back_up(file: Path) -> Path:
    """Under a new name each time: only the first backup has the owner's comments."""
    descriptor, name = tempfile.mkstemp(prefix=f"{file.name}.before-link-", dir=file.parent)
    os.close(descriptor)
    atomic.write(Path(name), file.read_bytes())
    return Path(name)


def _differ(file: Path, backup: Path) -> bool:
    return not file.exists() or file.read_bytes() != backup.read_bytes()


def _as_patch(changes: Sequence[ConfigChange]) -> dict[str, Any]:
    patch: dict[str, Any] = {}
    for change in changes:
        *parents, last = change.key.split(".")
        table = patch
        for parent in parents:
            table = table.setdefault(parent, {})
        table[last] = change.new
    return patch


def _config(config: OpenClawConfig, *args: str, stdin: str = "") -> str:
    command = f"`openclaw config {args[0]}`"
    done = run_openclaw(config, "config", *args, remedy=_BY_HAND, stdin=stdin)
    if done.returncode:
        why = " ".join(masked(f"{done.stdout} {done.stderr}", config).split())[-600:]
        raise Refusal(f"{command} failed: {why.rstrip('.') or done.returncode}", _BY_HAND)
    return done.stdout


def _needs_restart(said: str) -> bool | None:
    if "Restart the gateway" in said:
        return True
    return False if "without restarting" in said or "No gateway restart" in said else None


def run_openclaw(
    config: OpenClawConfig, *args: str, remedy: str, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run OpenClaw's own command line on this openclaw.json, with none of our variables."""
    inherited = variables.without_ours()
    try:
        return subprocess.run(
            ["openclaw", *args],
            input=stdin,
            env=inherited | {"OPENCLAW_CONFIG_PATH": str(config.file), "NO_COLOR": "1"},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT,
        )
    except FileNotFoundError:
        raise Refusal("The program openclaw is not on the PATH", remedy) from None
    except subprocess.TimeoutExpired:
        cause = f"`openclaw {' '.join(args[:2])}` did not end in {TIMEOUT} s"
        raise Refusal(cause, remedy) from None
