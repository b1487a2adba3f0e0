"""Keeps a run that starts late to one version of its settings.

Its spec was frozen when it was asked for. Its variables may be secrets, so they are read anew from
the settings. The two belong together only if one of them has not changed: then the run is wholly
as it was asked for, or wholly as the settings are now.
"""

import json
import re
import secrets
from collections.abc import Mapping
from typing import Any

from actions.base.masking import digest
from actions.base.values import encoded
from actions.base.variables import is_ours
from actions.catalogue.launch import Launch
from actions.runs.folder import Spec, Variables

_CHANGED = "its settings changed while it waited, so it was not started"
_IN_A_SHELL = re.compile(r"\$(?:(\w+)|\{(\w+)\})", re.ASCII)
_NOT_COMPARED = {"env", "env_file", "overlap"}
"""A round of a schedule sets `overlap` for itself."""


class Mismatch(Exception):
    """A spec cannot be run in today's environment. The text is the reason of the run's failure."""


def variables_of(launch: Launch, salt: str | None = None) -> Variables:
    salt, steps = salt or secrets.token_hex(8), launch.by_step.items()
    return Variables(
        salt=salt,
        digests={name: digest(salt, repr(sorted(step.variables.items()))) for name, step in steps},
        used={name: _used_by(step) for name, step in steps},
    )


def check(spec: Spec, todays: Launch) -> None:
    if (frozen := spec.variables) is None:
        if not _is_the_same(spec.job, todays):
            raise Mismatch(_CHANGED)
        return
    has_its_variables = frozen.digests.items() <= variables_of(todays, frozen.salt).digests.items()
    # A yes holds only for the action as it was.
    if not has_its_variables and (_was_confirmed(spec.job) or not _is_the_same(spec.job, todays)):
        raise Mismatch(_CHANGED)
    for step, names in frozen.used.items():
        if lost := [name for name in names if name not in todays.by_step[step].environment]:
            of_the_asker = f"its command uses ${lost[0]}, which only its asker had: put it in env"
            raise Mismatch(of_the_asker if has_its_variables else _CHANGED)


def _used_by(launch: Launch) -> list[str]:
    named = {plain or braced for plain, braced in _IN_A_SHELL.findall(launch.command_line)}
    return sorted(name for name in named if name in launch.environment and not is_ours(name))


def _was_confirmed(frozen: Mapping[str, Any]) -> bool:
    steps_are_confirmed = frozen.get("is_confirmed") and frozen.get("digests")
    return bool(frozen["action"].get("confirm") or steps_are_confirmed)


def _is_the_same(frozen: Mapping[str, Any], todays: Launch) -> bool:
    """But for its variables, and for the keys that have come with a later release."""
    was, now = frozen["action"], json.loads(encoded(todays.action))
    steps = todays.by_step
    return (
        all(was[key] == now.get(key) for key in was.keys() - _NOT_COMPARED)
        and frozen.get("prompt") == todays.prompt
        and all(
            each["name"] in steps and _is_the_same(each, steps[each["name"]])
            for each in frozen.get("steps", [])
        )
    )
