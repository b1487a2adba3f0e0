"""Keeps our own environment variables, which may hold tokens, from the programs that we call."""

import os
import re
from collections.abc import Sequence

from actions.base import masking

_LOGIN_VARIABLES = {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "HOSTNAME", "LANG", "TERM", "TZ"}
_NEVER_BY_CHANCE = 16
"""A secret of this length does not appear in a variable's value by chance."""
_IN_A_SCRIPT = re.compile(r"\$([A-Za-z_]\w*)|\$\{[#!]?([A-Za-z_]\w*)\b(?!:?[-=+])", re.ASCII)


def used_in(command: str) -> list[str]:
    """The variables that a shell would expand, except those with a default, as in `${A:-b}`."""
    return [*dict.fromkeys(plain or braced for plain, braced in _IN_A_SCRIPT.findall(command))]


def is_ours(name: str) -> bool:
    """Whether a variable configures runvigil. Case is ignored, as the settings ignore it."""
    return name.upper().startswith("RUNVIGIL_")


def without_ours() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not is_ours(name)}


def without_secrets(secrets: Sequence[str]) -> dict[str, str]:
    """The environment, without each variable whose value holds one of these secrets."""
    return {
        name: value
        for name, value in os.environ.items()
        if not any(_gives_away(name, value, secret) for secret in secrets)
    }


def _gives_away(name: str, value: str, secret: str) -> bool:
    is_a_path = value.startswith("/") and value != secret
    if len(secret) < _NEVER_BY_CHANCE and (name in _LOGIN_VARIABLES or is_a_path):
        return False
    if masking.could_be_a_word(secret):
        return bool(masking.standing_alone(secret).search(value))
    return secret in value
