"""The secrets in OpenClaw's settings: which bots it polls, and what must not be shown."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from actions.base import owner_files
from actions.base.fingerprint import fingerprints
from actions.base.masking import mask
from actions.openclaw.config import OpenClawConfig

_TELEGRAM = "channels.telegram"
_TOKEN_VARIABLE = "TELEGRAM_BOT_TOKEN"
_SECRET_KEY = re.compile(r"(token|api_?key|secret|password)$", re.IGNORECASE)


def masked(text: str, config: OpenClawConfig) -> str:
    return mask(text, fingerprints(_secrets(config.tree)))


def places_of_bot_token(token: str, config: OpenClawConfig) -> list[str]:
    """The settings through which OpenClaw would poll this very bot."""
    if config.at(f"{_TELEGRAM}.enabled", bool) is False:
        return []
    variables, channel = _variables(config), config.at(_TELEGRAM, dict) or {}
    named = config.at(f"{_TELEGRAM}.accounts", dict) or {}
    accounts = {f"{_TELEGRAM}.accounts.{name}": account for name, account in named.items()}
    found = {}
    for place, account in ({_TELEGRAM: channel} | accounts).items():
        if not isinstance(account, dict) or account.get("enabled") is False:
            continue
        if isinstance(file := account.get("tokenFile"), str):
            with suppress(owner_files.UnreadableFile):
                found[f"{place}.tokenFile"] = owner_files.read_text(Path(os.path.expanduser(file)))
        elif written := account.get("botToken"):
            found[f"{place}.botToken"] = _value(written, variables)
        elif account is channel:
            found[_TOKEN_VARIABLE] = str(variables.get(_TOKEN_VARIABLE))
    return [place for place, theirs in found.items() if theirs.strip() == token]


def _variables(config: OpenClawConfig) -> dict[str, Any]:
    """The variables that openclaw.json and its .env set. This shell's may not be the gateway's."""
    variables = (config.at("env", dict) or {}) | (config.at("env.vars", dict) or {})
    with suppress(owner_files.UnreadableFile):
        variables |= owner_files.read_variables(config.file.with_name(".env"))
    return variables


def _value(written: object, variables: dict[str, Any]) -> str:
    if isinstance(written, dict) and written.get("source") == "env":
        written = f"${{{written.get('id')}}}"
    known = {**variables, **os.environ}
    return re.sub(r"\$\{(\w+)\}", lambda name: str(known.get(name[1], "")), str(written))


def _secrets(tree: object, key: str = "") -> Iterator[str]:
    if isinstance(tree, dict):
        for name, value in tree.items():
            yield from _secrets(value, name)
    elif isinstance(tree, list):
        for value in tree:
            yield from _secrets(value, key)
    elif isinstance(tree, str) and _SECRET_KEY.search(key):
        yield tree
