"""Parses the arguments of mute, unmute, pause and unpause: which jobs, and for how long."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from actions.base.refusal import Refusal, UnknownName
from actions.base.values import parse_duration
from actions.catalogue.catalogue import Catalogue, offer_matches
from actions.catalogue.launch import EXEC
from actions.health.mutes import EVERYTHING
from store import jobs
from store.database import Reader

WORDS_FOR_ALL = (EVERYTHING, "all", "everything")
"""A job that has one of the last two as its name comes first."""

ONLY_THE_HUB = "The machines' schedules go on. To pause those of one, name it, as in pause web1:all"

_WRITE_A_DURATION = "Write a duration last, with its unit, such as 30m, 2h or 1d."


@dataclass(frozen=True, slots=True)
class Scope:
    """The jobs that a mute or a pause applies to."""

    name: str | None
    """None stands for all."""
    targets: list[str]
    """What is muted or paused."""
    actions: list[str]
    """The actions whose operators are allowed to ask for it."""


async def of_a_mute(
    db: Reader, catalogue: Catalogue, words: Sequence[str]
) -> tuple[Scope, float | None]:
    """Parse a mute's jobs and duration.

    A name is tried first: a choice may look like a duration.
    """
    words = " ".join(words).split()
    if not words:
        return _everything(catalogue), None
    known = await jobs.everything(db)
    lines = {job.name: job.key for job in known if job.is_a_line}
    if action := _leading(catalogue.actions, words):
        if (declared := catalogue.actions[action]).lists_its_choices:  # Its jobs know them too.
            had = [job.name.removeprefix(f"{action} ") for job in known if job.action == action]
            choices = {name: sorted({*own, *had}) for name, own in declared.choices.items()}
            catalogue = catalogue.having(action, choices)
        return _of_an_action(catalogue, action, words)
    if line := _leading(lines, words):
        return Scope(line, [lines[line]], [EXEC]), _duration(words[len(line.split()) :])
    if words[0].casefold() in WORDS_FOR_ALL:
        return _everything(catalogue), _duration(words[1:])
    if _is_a_duration(words):
        return _everything(catalogue), _duration(words)
    given = _before_a_duration(words)
    chosen = [job.name for job in known if job.action in catalogue.actions]
    names = sorted({*catalogue.actions, *chosen, *lines}, key=str.casefold)
    offer_matches("Unknown job", given, map(str.split, names))
    if _begins_as_a_number(words[0]):
        _duration(words)
    remedy = f"Look at jobs for their names. {_WRITE_A_DURATION}"
    raise UnknownName("Unknown job", remedy, " ".join(given))


def of_a_pause(
    catalogue: Catalogue, words: Sequence[str], is_a_hub: bool = False
) -> tuple[Scope, float | None]:
    """Parse a pause's actions and duration."""
    scheduled = [name for name, action in catalogue.actions.items() if action.schedule]
    says_all = _leading(WORDS_FOR_ALL, words) and not _leading(catalogue.actions, words)
    if not words or says_all or _begins_as_a_number(words[0]):
        seconds = _duration(words[1:] if says_all else words)
        if not scheduled and is_a_hub:
            raise Refusal("No action of the hub has a schedule", ONLY_THE_HUB)
        if not scheduled:
            raise Refusal("No action has a schedule", "Only a scheduled action can be paused.")
        return Scope(None, scheduled, scheduled), seconds
    if not _leading(catalogue.actions, words):
        offer_matches("Unknown action", words[:1], ([name] for name in scheduled))
    if (name := catalogue.find(words[0])) not in scheduled:
        raise Refusal(f"{name} has no schedule", "Only a scheduled action can be paused.")
    job = " ".join([name, *catalogue.actions[name].first_choices.values()])  # As jobs lists it.
    rest = words[len((_leading([job], words) or name).split()) :]
    return Scope(name, [name], [name]), _duration(rest)


async def of_an_unmute(db: Reader, catalogue: Catalogue, words: Sequence[str]) -> Scope:
    return _without_a_duration(*await of_a_mute(db, catalogue, words))


def of_an_unpause(catalogue: Catalogue, words: Sequence[str]) -> Scope:
    return _without_a_duration(*of_a_pause(catalogue, words))


def _without_a_duration(scope: Scope, seconds: float | None) -> Scope:
    if seconds:
        raise Refusal("That takes no duration", "Leave it out: it holds at once.")
    return scope


def _duration(words: Sequence[str]) -> float | None:
    if not words:
        return None
    text = " ".join(words)
    if any(map(str.isalpha, text)) and _begins_as_a_number(text):  # 30 alone could be any unit.
        with suppress(ValueError):
            return parse_duration(text)
    raise Refusal("Not a clear duration", _WRITE_A_DURATION, text)


def _everything(catalogue: Catalogue) -> Scope:
    return Scope(None, [EVERYTHING], [*catalogue.actions, EXEC])


def _of_an_action(
    catalogue: Catalogue, action: str, words: list[str]
) -> tuple[Scope, float | None]:
    named, rest = [action], words[1:]
    still_open = list(catalogue.actions[action].choices.items())
    while still_open and (value := _leading(still_open[0][1], rest)):
        named, rest, still_open = [*named, value], rest[len(value.split()) :], still_open[1:]
    if still_open and rest and not _begins_as_a_number(rest[0]):
        choice, values = still_open[0]
        given = words[: len(words) - len(rest) + 1]
        alike = ([*named, value] for value in values if rest[0].casefold() in value.casefold())
        offer_matches(f"Unknown {choice}", given, alike)
        remedy = f"{_WRITE_A_DURATION} Or choose from: {', '.join(values)}."
        raise Refusal(f"Unknown {choice} or duration", remedy, rest[0])
    endings = product(*(values for _, values in still_open)) if named[1:] else [()]
    targets = [" ".join([*named, *ending]) for ending in endings]
    return Scope(" ".join(named), targets, [action]), _duration(rest)


def _leading(names: Iterable[str], words: Sequence[str]) -> str | None:
    """The longest name that the words begin with. It may hold spaces, and phones add capitals."""
    said = " ".join(words) + " "
    found = [name for name in names if said.casefold().startswith(f"{name.casefold()} ")]
    return max(found, key=lambda name: (len(name), said.startswith(name)), default=None)


def _is_a_duration(words: Sequence[str]) -> bool:
    with suppress(Refusal):
        return _duration(words) is not None
    return False


def _before_a_duration(words: list[str]) -> list[str]:
    return next((words[:n] for n in range(1, len(words)) if _is_a_duration(words[n:])), words)


def _begins_as_a_number(text: str) -> bool:
    return bool(re.match(r"[-+.]?\d", text))
