"""Whether openclaw.json lets the agents reach each other, and runvigil reach them."""

import os
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from itertools import permutations

from actions.openclaw import config as openclaw_json
from actions.openclaw import secrets
from actions.openclaw.config import (
    ALLOW,
    ENABLED,
    HTTP_ALLOW,
    HTTP_DENY,
    SEND,
    VISIBILITY,
    Agent,
    OpenClawConfig,
)
from actions.openclaw.relay.action import RelayAction
from bot.openclaw import texts
from bot.openclaw.settings import OpenClawSettings
from bot.settings.model import Settings
from bot.setup.checks.context import RELATIVE_PATHS, Check, CheckContext
from bot.setup.diagnosis import Diagnosis, Level


async def _relays(context: CheckContext) -> AsyncIterator[Diagnosis]:
    """Whether each relay has its message, and may reach its agent."""
    for name in context.actions(RelayAction):
        if error := context.settings.catalogue.unattended_launch(name).read().launch_error:
            remedy = f"Fix that, or actions.{name}.relay. {RELATIVE_PATHS}"
            yield Diagnosis("error", f"{name}: {error}", remedy)


async def _links(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if (table := context.settings.of(OpenClawSettings).openclaw) is None:
        return
    file = openclaw_json.locate(table.file)
    if table.file is None and not os.path.lexists(file):
        text = f"There is no {file}, so the agents' links are unchecked"
        yield Diagnosis("warning", text, "If the gateway runs on this machine, set openclaw.file.")
        return
    config = openclaw_json.read(file)
    # An agent may be kept apart on purpose, and doctor cannot be told which.
    for diagnosis in examine(config, config.ids, context.settings, if_blocked="warning"):
        yield diagnosis


def examine(
    config: OpenClawConfig, agents: Sequence[str], settings: Settings, if_blocked: Level = "error"
) -> list[Diagnosis]:
    found = list(_blocked_links(config, agents, if_blocked)) or [texts.linked(agents)]
    found += _unknown_agents(config, agents, if_blocked)
    found += _one_way_spawns([agent for agent in config.agents if agent.id in agents])
    is_denied = SEND in config.texts_at(HTTP_DENY)
    if is_denied or SEND not in config.texts_at(HTTP_ALLOW):
        text = f"{SEND} is not allowed over HTTP, so runvigil can neither relay nor nudge"
        remedy = f"Take it out of {HTTP_DENY}." if is_denied else f'Add "{SEND}" to {HTTP_ALLOW}.'
        found.append(Diagnosis("warning", text, remedy))
    if token := settings.telegram.token:
        places = secrets.places_of_bot_token(token.get_secret_value(), config)
        found += map(_shares_the_bot, places)
    return [replace(each, text=secrets.masked(each.text, config)) for each in found]


def _blocked_links(
    config: OpenClawConfig, agents: Sequence[str], level: Level
) -> Iterator[Diagnosis]:
    if len(agents) < 2:
        return
    remedy = f"Run: runvigil openclaw link {' '.join(agents)}"
    if not config.is_enabled:
        yield Diagnosis(level, f"{ENABLED} is false: no agent can reach another", remedy)
    for agent in agents:
        if not config.allows(agent):
            text = f"{ALLOW} lacks {agent}, which can neither send nor be sent to"
            yield Diagnosis(level, text, remedy)
    if config.visibility != "all":
        text = f'{VISIBILITY} is not "all", which blocks sends between agents'
        yield Diagnosis(level, text, remedy)


def _unknown_agents(
    config: OpenClawConfig, agents: Sequence[str], level: Level
) -> Iterator[Diagnosis]:
    """Entries that are no agent's id. OpenClaw's own validation lets these pass."""

    def among(entries: Sequence[str]) -> list[str]:
        return [entry for entry in entries if "*" not in entry and entry.strip() not in config.ids]

    for entry in among(config.allow):
        meant = config.resolve(entry)
        does_harm = meant in agents and len(agents) > 1 and not config.allows(meant or "")
        yield _no_agent(level if does_harm else "warning", ALLOW, entry, meant)
    for agent in config.agents:
        for entry in among(agent.spawns) if agent.id in agents else ():
            place = f"subagents.allowAgents of {agent.id}"
            yield _no_agent("warning", place, entry, config.resolve(entry))


def _one_way_spawns(agents: Sequence[Agent]) -> Iterator[Diagnosis]:
    def may_spawn(parent: Agent, child: Agent) -> bool:
        return child.id in parent.spawns or "*" in parent.spawns

    for parent, child in permutations(agents, 2):
        if may_spawn(parent, child) and not may_spawn(child, parent):
            yield _spawns_one_way(parent.id, child.id)


def _shares_the_bot(place: str) -> Diagnosis:
    text = f"OpenClaw's {place} holds runvigil's bot token: each would take the other's messages"
    return Diagnosis("error", text, "Make a second bot with BotFather, and give it to one of them.")


def _spawns_one_way(parent: str, child: str) -> Diagnosis:
    text = f"{parent} may spawn {child}, but not the other way round. Messages are not affected"
    remedy = f'If that is not meant, add "{parent}" to subagents.allowAgents of {child}.'
    return Diagnosis("warning", text, remedy)


def _no_agent(level: Level, place: str, entry: str, meant: str | None) -> Diagnosis:
    text = f"{place} has {entry[:80]!r}, which is no agent's id"
    if meant is None:
        return Diagnosis(level, text, "Write an agent's id in its place.")
    relation = "a misspelling" if entry.strip().lower() == meant else "the nickname"
    return Diagnosis(level, f"{text}, but {relation} of {meant}", f'Write "{meant}" in its place.')


CHECKS = [Check("relays", _relays, before="database"), Check("openclaw", _links, before="database")]
