"""The keys with which an action does what cron did with a line, or why none can."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from actions.base.cron import Expression
from actions.base.durations import DAY
from actions.base.local_zone import NO_SUCH_ZONE
from actions.base.values import anchor, check_schedule, expand_home
from actions.catalogue.action import Action, Declarations
from actions.crontab.naming import name_for
from actions.crontab.reading import Crontab, CrontabEntry

_VALUE = r"(\d+|[a-z]{3})"
_TERM = rf"((\*|{_VALUE}-{_VALUE})(/\d+)?|{_VALUE})"
_FIELD = re.compile(rf"{_TERM}(,{_TERM})*", re.ASCII | re.IGNORECASE)
_CALLS_US = re.compile(r"(?<![\w.-])runvigil['\"]?\s+(?:--config[=\s]\s*\S+\s+)?(exec|run)\s")

_AS_IN_CRON = {
    "confirm": False,
    "leftovers": "keep",
    "retries": 0,
    "catch_up": False,
    "ok_exit_codes": [0],
}
"""Written only where `[defaults]` says otherwise."""
_CANNOT_BE_UNSET = ("proof", "choices", "env_file", "lock")


@dataclass(frozen=True, slots=True)
class Destination:
    """Where the lines are going."""

    declared: Declarations
    taken: Collection[str]
    user: str
    home: str
    zone: tzinfo
    machine_zone: tzinfo
    now: float

    def keeps_the_time_of(self, zone: tzinfo) -> bool:
        year = (self.now + day * DAY for day in range(366))
        return all(
            datetime.fromtimestamp(at, zone).utcoffset()
            == datetime.fromtimestamp(at, self.zone).utcoffset()
            for at in year
        )


@dataclass(frozen=True, slots=True)
class MovedLine:
    entry: CrontabEntry
    name: str
    keys: Mapping[str, Any]
    is_new: bool
    """False: the settings have it already."""


@dataclass(frozen=True, slots=True)
class LeftLine:
    entry: CrontabEntry
    why: str


def convert(crontab: Crontab, to: Destination) -> Iterator[MovedLine | LeftLine]:
    taken, unclaimed = {*to.taken}, dict(to.declared.actions)
    for entry in crontab.entries:
        try:
            keys = _keys(entry, to)
        except ValueError as error:
            yield LeftLine(entry, str(error))
            continue
        if known := next((n for n, action in unclaimed.items() if _is_it(action, keys)), None):
            del unclaimed[known]  # Cron runs a line twice that is there twice.
            yield MovedLine(entry, known, keys, is_new=False)
        else:
            taken.add(name := name_for(entry, taken))
            yield MovedLine(entry, name, keys, is_new=True)


def differences(moved: Collection[MovedLine], to: Destination) -> Iterator[str]:
    """What will not be as it was, for lines that are moved all the same."""
    variables = [line.entry.variables for line in moved]
    if any(each.get("MAILTO") for each in variables):
        yield (
            "MAILTO: no mail is sent. A failure goes to the chat, and a run that exits 0 is silent."
            ' To get its output, add share_output = "tail" and tell_success = true'
        )
    if any(each.get("RANDOM_DELAY", "0") != "0" for each in variables):
        yield "RANDOM_DELAY: each action starts on time. Begin its command with a sleep"
    if any("CRON_TZ" not in each for each in variables) and not to.keeps_the_time_of(
        to.machine_zone
    ):
        yield (
            f"timezone: cron follows {to.machine_zone}, and the schedules will follow {to.zone}."
            " Change their hours, or that setting"
        )
    defaults = to.declared.defaults
    set_keys = [key for key in _CANNOT_BE_UNSET if _is_set(defaults, key)]
    set_keys += [
        f"env.{name}"
        for name in defaults.env
        if any(name not in line.keys["env"] for line in moved)
    ]
    for key in set_keys if moved else ():
        yield f"defaults.{key}: it reaches these actions too. Move it to those that need it"


def _is_set(defaults: Action, key: str) -> bool:
    return defaults.proof.is_asked if key == "proof" else bool(getattr(defaults, key))


def _keys(entry: CrontabEntry, to: Destination) -> dict[str, Any]:
    """Raises ValueError, with the cause and the remedy."""
    _check_times(entry, to)
    _check_command(entry, to)
    env = {"HOME": to.home, **entry.variables, "LOGNAME": to.user}
    for name in ("SHELL", "HOME"):
        if not env[name].startswith("/"):
            raise ValueError(f"cron expands nothing in {name}: give it a whole path")
    defaults = to.declared.defaults
    return {
        "command": _argv(entry, env),
        "schedule": entry.times,
        "cwd": "~" if env["HOME"] == to.home else env["HOME"],
        "env": env,
        "timeout": "never",
        "overlap": True,
    } | {key: value for key, value in _AS_IN_CRON.items() if getattr(defaults, key) != value}


def _check_times(entry: CrontabEntry, to: Destination) -> None:
    times = entry.times
    if not times or not (times.startswith("@") or all(map(_FIELD.fullmatch, times.split()))):
        raise ValueError("it is neither NAME=value nor five time fields and a command: correct it")
    check_schedule(times)
    if not times.startswith("@") and Expression.parse(times).five_fields != times.lower():
        raise ValueError("cron takes a range that runs backwards as empty: list its values")
    if (named := entry.variables.get("CRON_TZ")) is not None:
        with suppress(*NO_SUCH_ZONE):
            if to.keeps_the_time_of(ZoneInfo(named or "UTC")):
                return
        raise ValueError(
            f"it is under CRON_TZ={named}, and all schedules follow {to.zone}:"
            " set timezone to that, or remove CRON_TZ"
        )


def _check_command(entry: CrontabEntry, to: Destination) -> None:
    if not entry.command.strip() or entry.command.startswith(("*", "-")):
        raise ValueError("no command follows its five time fields: correct it")
    if entry.user not in (None, to.user):
        raise ValueError(f"it runs as {entry.user}, and you are {to.user}: import it as that user")
    if call := _CALLS_US.search(entry.command):
        raise ValueError(
            "runvigil exec supervises it already: keep it, or unwrap it and import again"
            if call[1] == "exec"
            else "it starts an action: give that action this schedule"
        )


def _argv(entry: CrontabEntry, env: Mapping[str, str]) -> list[str]:
    argv = [env["SHELL"], "-c", entry.command]
    if entry.stdin:
        return ["/bin/sh", "-c", f"printf %s {shlex.quote(entry.stdin)} | {shlex.join(argv)}"]
    # The settings expand a ~ at the start. A space leaves it to the shell, where that differs.
    if entry.command.startswith("~") and expand_home("~") != shlex.quote(env["HOME"]):
        argv[-1] = f" {entry.command}"
    return argv


def _is_it(action: Action, keys: Mapping[str, Any]) -> bool:
    """Whatever its owner has since called it, or added to it."""
    return (
        action.argv == [*map(expand_home, keys["command"])]
        and action.schedule == keys["schedule"]
        and action.cwd == anchor(keys["cwd"])
        and action.env.items() >= keys["env"].items()
    )
