"""Checks that a run which starts late does not mix two versions of its settings.

Its spec was frozen when it was asked for. Its variables may be secrets, so they are read anew from
the settings. The two belong together only if one of them has not changed: then the run is wholly
as it was asked for, or wholly as the settings are now.
"""

import secrets
from collections.abc import Mapping
from typing import Any

from actions.base.masking import digest
from actions.base.variables import is_ours, used_in
from actions.catalogue.launch import Launch
from actions.runs.folder import Spec, Variables
from store import codec

_CHANGED = "its settings changed while it waited, so it was not started"
_NOT_COMPARED = {"env", "env_file", "overlap"}
"""A round of a schedule sets `overlap` for itself."""


class Mismatch(Exception):
    """A spec cannot be run with the current variables. The text is the run's failure reason."""


def variables_of(launch: Launch, salt: str | None = None) -> Variables:
    salt, steps = salt or secrets.token_hex(8), launch.by_step.items()
    return Variables(
        salt=salt,
        digests={name: digest(salt, repr(sorted(step.variables.items()))) for name, step in steps},
        used={name: _set_and_used(step) for name, step in steps},
    )


def check(spec: Spec, current: Launch) -> None:
    """Raise Mismatch unless the spec goes with the variables of the current launch."""
    if spec.variables is None:  # Nothing tells whether they have changed.
        if not _is_otherwise_the_same(spec.job, current):
            raise Mismatch(_CHANGED)
    elif _are_the_same(spec.variables, current):
        if name := _lost_variable(spec.variables, current):
            raise Mismatch(f"its command uses ${name}, which only its asker had: put it in env")
    elif (
        _is_bound_to_its_variables(spec.job, current)
        or not _is_otherwise_the_same(spec.job, current)
        or _lost_variable(spec.variables, current)
    ):
        raise Mismatch(_CHANGED)


def _set_and_used(launch: Launch) -> list[str]:
    used = used_in(launch.command_line)
    return sorted(name for name in used if name in launch.environment and not is_ours(name))


def _are_the_same(frozen: Variables, current: Launch) -> bool:
    """Whether the variables are unchanged.

    A step that was added since is not run, and is ignored.
    """
    digests = variables_of(current, frozen.salt).digests
    return all(digests.get(step) == was for step, was in frozen.digests.items())


def _lost_variable(frozen: Variables, current: Launch) -> str | None:
    """A variable that the command uses, and that only the original requester's environment had."""
    steps = current.by_step
    lost = (
        n for step, used in frozen.used.items() for n in used if n not in steps[step].environment
    )
    return next(lost, None)


def _is_bound_to_its_variables(frozen: Mapping[str, Any], current: Launch) -> bool:
    """Whether the run may not take new variables.

    A confirmation holds only for the action as it was, and after a rename they may mean other work.
    """
    is_confirmed = frozen.get("is_approved") or frozen["action"].get("confirm")
    return bool(is_confirmed) or frozen["name"] != current.name


def _is_otherwise_the_same(frozen: Mapping[str, Any], current: Launch) -> bool:
    """Whether all but the variables is unchanged. Only the keys that the spec has are compared."""
    was, now = frozen["action"], codec.dump(current.action)
    steps = frozen.get("steps", [])
    return (
        all(was[key] == now.get(key) for key in was.keys() - _NOT_COMPARED)
        and frozen.get("prompt") == current.prompt
        and [step["name"] for step in steps] == [step.name for step in current.members]
        and all(map(_is_otherwise_the_same, steps, current.members))
    )
