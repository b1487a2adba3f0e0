"""Finds the settings with which an agent runs none of the hooks that we install."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actions.base import owner_files
from actions.ledger.hooks.agents import CODEX, HookedAgent

CODEX_SYSTEM = Path("/etc/codex")
CLAUDE_SYSTEM = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))


@dataclass(frozen=True, slots=True)
class Switch:
    setting: str
    file: Path


def that_are_off(agent: HookedAgent) -> list[Switch]:
    """The user's and the administrator's. A project may have its own, which only it obeys."""
    return list(_of_codex(agent.file.parent) if agent is CODEX else _of_claude(agent.file))


def _of_claude(own: Path) -> Iterator[Switch]:
    for file in (own, *(folder / "managed-settings.json" for folder in CLAUDE_SYSTEM)):
        settings = _read(file)
        for name in ["disableAllHooks"] + ["allowManagedHooksOnly"] * (file != own):
            if settings.get(name) is True:
                yield Switch(name, file)


def _of_codex(home: Path) -> Iterator[Switch]:
    required = CODEX_SYSTEM / "requirements.toml"
    if _read(required).get("allow_managed_hooks_only") is True:
        yield Switch("allow_managed_hooks_only", required)
    managed, system = CODEX_SYSTEM / "managed_config.toml", CODEX_SYSTEM / "config.toml"
    for file in (required, managed, home / "config.toml", system):  # The first word counts.
        features = _read(file).get("features")
        for name in ("hooks", "codex_hooks"):
            if isinstance(features, dict) and name in features:
                if features[name] is False:
                    yield Switch(f"{name} = false under [features]", file)
                return


def _read(file: Path) -> dict[str, Any]:
    """Empty for a file that cannot be read, of which the agent itself complains."""
    parse = tomllib.loads if file.suffix == ".toml" else json.loads
    with suppress(owner_files.UnreadableFile, ValueError, RecursionError):
        if isinstance(settings := parse(owner_files.read_text(file)), dict):
            return settings
    return {}
