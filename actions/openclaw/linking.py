"""The smallest change to openclaw.json that lets some agents reach each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from actions.openclaw.config import (
    ALLOW,
    ENABLED,
    HTTP_ALLOW,
    SEND,
    SPAWNS,
    VISIBILITY,
    OpenClawConfig,
)

_Written = bool | str | tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ConfigChange:
    key: str
    old: _Written
    new: _Written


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
