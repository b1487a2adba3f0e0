"""Converts each line of a crontab into an action's keys, or says why it cannot be converted."""

import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from actions.base.cron import Expression, is_reboot
from actions.base.durations import DAY
from actions.base.local_zone import NO_SUCH_ZONE
from actions.base.owner_files import UnreadableFile
from actions.base.values import anchor, check_schedule, expand_home
from actions.catalogue.action import Action, Declarations
from actions.crontab import guards, naming, programs, shell
from actions.crontab.reading import Crontab, CrontabEntry, Daemon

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
    "skip_exit_codes": [],
}
"""Written only where `[defaults]` says otherwise."""
_CANNOT_BE_UNSET = ("proof", "choices", "env_file", "lock")


@dataclass(frozen=True, slots=True)
class Destination:
    """The settings, the user and the machine that the lines are imported into."""

    declared: Declarations
    taken: Collection[str]
    user: str
    home: str
    zone: tzinfo
    machine_zone: tzinfo
    now: float

    def agree(self, one: tzinfo | str, other: tzinfo) -> bool:
        """Whether two zones keep the same time for the coming year. An unknown one keeps none."""
        with suppress(*NO_SUCH_ZONE):
            zone = ZoneInfo(one) if isinstance(one, str) else one
            return _offsets(zone, self.now) == _offsets(other, self.now)
        return False


@lru_cache
def _offsets(zone: tzinfo, now: float) -> list[object]:
    return [datetime.fromtimestamp(now + day * DAY, zone).utcoffset() for day in range(366)]


@dataclass(frozen=True, slots=True)
class ImportedLine:
    entry: CrontabEntry
    name: str
    keys: Mapping[str, Any]
    is_new: bool
    """False if the settings have this action already."""

    @property
    def script(self) -> str:
        """The command that the action's shell is given."""
        line = self.entry.command
        return (self.can_skip and guards.with_a_skip(line, self.entry.variables)) or line

    @property
    def can_skip(self) -> bool:
        return bool(self.keys.get("skip_exit_codes"))


@dataclass(frozen=True, slots=True)
class RejectedLine:
    entry: CrontabEntry
    why: str


def convert(
    crontab: Crontab, to: Destination, knows_its_cron: bool
) -> Iterator[ImportedLine | RejectedLine]:
    """Unless it is known which cron reads the crontab, a line must mean the same to both."""
    names, unclaimed = naming.Names(to.taken), _ExistingActions(to.declared.actions)
    for entry in crontab.entries:
        try:
            _check_the_crons_agree(entry, to, knows_its_cron)
            keys = _keys(entry, to)
        except ValueError as error:
            yield RejectedLine(entry, str(error))
            continue
        known = unclaimed.claim(entry, keys)
        yield ImportedLine(entry, known or names.take_for(entry), keys, is_new=not known)


def differences(
    moved: Collection[ImportedLine], to: Destination, cron: Daemon | None
) -> Iterator[str]:
    """What will not be as it was, for lines that are moved all the same."""
    entries = [line.entry for line in moved]
    variables = [entry.variables for entry in entries]
    if any(each.get("MAILTO") for each in variables):
        yield (
            "MAILTO: no mail is sent. A failure goes to the chat, and a run that exits 0 is silent."
            ' To get its output, add share_output = "tail" and tell_success = true'
        )
    if cron != Daemon.DEBIAN and any(each.get("RANDOM_DELAY", "0") != "0" for each in variables):
        yield "RANDOM_DELAY: each action starts on time. Begin its command with a sleep"
    has_local_times = any(not (entry.zone or is_reboot(entry.times)) for entry in entries)
    if has_local_times and not to.agree(to.machine_zone, to.zone):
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
    if entry.cron == Daemon.CRONIE:
        env["USER"] = to.user
    for name in ("SHELL", "HOME"):
        if not env[name].startswith("/"):
            raise ValueError(f"cron expands nothing in {name}: give it a whole path")
    defaults = to.declared.defaults
    has_a_known_shell = programs.SHELLS.fullmatch(os.path.basename(env["SHELL"]))
    guarded = guards.with_a_skip(entry.command, env) if has_a_known_shell else None
    keys = {
        "command": _argv(guarded or entry.command, entry.stdin, env),
        "schedule": entry.times,
        "cwd": "~" if env["HOME"] == to.home else env["HOME"],
        "env": env,
        "timeout": "never",
        "overlap": True,
    } | {key: value for key, value in _AS_IN_CRON.items() if getattr(defaults, key) != value}
    return keys | {"skip_exit_codes": [guards.SKIP]} if guarded else keys


def _check_the_crons_agree(entry: CrontabEntry, to: Destination, knows_its_cron: bool) -> None:
    debian, cronie = replace(entry, cron=Daemon.DEBIAN), replace(entry, cron=Daemon.CRONIE)
    if entry.cron != Daemon.CRONIE and (form := _only_for_cronie(debian, cronie)):
        raise ValueError(f"only cronie takes {form}: add --cron cronie, or write it otherwise")
    if not knows_its_cron and (difference := _difference(debian, cronie, to)):
        raise ValueError(f"{difference}: say which is yours, with --cron debian or --cron cronie")


def _only_for_cronie(debian: CrontabEntry, cronie: CrontabEntry) -> str | None:
    if debian.times == cronie.times:
        has_the_option = debian.command.startswith("-") and not cronie.command.startswith("-")
        return "-n before a command" if has_the_option else None
    if debian.times.startswith("-"):
        return "a - before the times"
    return "~ for a random time" if "~" in debian.times else "a range that runs backwards to Sunday"


def _difference(debian: CrontabEntry, cronie: CrontabEntry, to: Destination) -> str | None:
    if cronie.zone and not to.agree(cronie.zone, to.machine_zone):
        return f"cronie obeys CRON_TZ={cronie.zone}, and Debian's cron follows {to.machine_zone}"
    if debian.command != cronie.command:
        return r"Debian's cron makes one backslash of \\, and cronie keeps both"
    debians, cronies = debian.variables, cronie.variables
    if name := next((name for name in debian.assigned if debians[name] != cronies[name]), None):
        return f"Debian's cron drops the last blanks or inner quotes of {name}, and cronie does not"
    job = shell.unquoted(naming.job_of(debian.command))
    if shutil.which(job, path=cronies["PATH"]) and not shutil.which(job, path=debians["PATH"]):
        return f"cronie finds {job} on its PATH, and Debian's cron does not"
    return None


def _check_times(entry: CrontabEntry, to: Destination) -> None:
    times = entry.times
    if not times or not (times.startswith("@") or all(map(_FIELD.fullmatch, times.split()))):
        if "\N{NO-BREAK SPACE}" in entry.text:
            raise ValueError("it has a no-break space, as pasted text may: type its spaces anew")
        raise ValueError("it is neither NAME=value nor five time fields and a command: correct it")
    check_schedule(times)
    if not times.startswith("@") and Expression.parse(times).five_fields != times.lower():
        raise ValueError("cron takes a range that runs backwards as empty: list its values")
    if entry.zone and not to.agree(entry.zone, to.zone):
        raise ValueError(
            f"it is under CRON_TZ={entry.zone}, and all schedules follow {to.zone}:"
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


def _argv(command: str, stdin: str, env: Mapping[str, str]) -> list[str]:
    argv = [env["SHELL"], "-c", command]
    if stdin:
        return ["/bin/sh", "-c", f"printf %s {shlex.quote(stdin)} | {shlex.join(argv)}"]
    # The settings expand a ~ at the start. A space leaves it to the shell, where that differs.
    if command.startswith("~") and expand_home("~") != shlex.quote(env["HOME"]):
        argv[-1] = f" {command}"
    return argv


class _ExistingActions:
    """The settings' actions, each for one line: cron runs a line twice that is there twice."""

    def __init__(self, actions: Mapping[str, Action]) -> None:
        self._alike: dict[object, dict[str, Action]] = defaultdict(dict)
        for name, action in actions.items():
            self._alike[*action.argv, str(action.schedule), action.cwd][name] = action

    def claim(self, entry: CrontabEntry, keys: Mapping[str, Any]) -> str | None:
        """The action that was imported from this line, even if it was renamed or extended since."""
        own = {(name, keys["env"][name]) for name in entry.assigned}
        for argv in (keys["command"], _argv(entry.command, entry.stdin, keys["env"])):
            alike = self._alike[*map(expand_home, argv), keys["schedule"], anchor(keys["cwd"])]
            for name, action in alike.items():
                if own <= _variables_of(action).items():
                    del alike[name]
                    return name
        return None


def _variables_of(action: Action) -> dict[str, str]:
    with suppress(UnreadableFile):
        return action.read_env_file() | action.env
    return action.env
