"""Adds our hooks to an agent's settings or takes them out, and finds what switches them off."""

import codecs
import io
import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actions.base import atomic, json_text, owner_files
from actions.base.refusal import Refusal

_QUIETLY = " >/dev/null 2>&1 || true"
"""Keeps the hook silent and successful, even once runvigil is uninstalled."""
_DETACHED = """sh -c 'exec 3<&0; "$@" <&3 &' sh """
_UNCHANGED = "Nothing was changed. Fix that, then try again."
CODEX_SYSTEM = Path("/etc/codex")
CLAUDE_SYSTEM = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))


@dataclass(frozen=True, slots=True)
class Subscription:
    matcher: str | None = None
    timeout: int | None = None
    """Set if the agent is to wait for the hook, which would otherwise end with it."""
    detaches: bool = False
    """For an event whose hooks get less time than Python needs to start on a busy machine."""


@dataclass(frozen=True, slots=True)
class HookedAgent:
    name: str
    title: str
    folder_variable: str
    file_name: str
    events: Mapping[str, Subscription]

    @property
    def file(self) -> Path:
        folder = os.environ.get(self.folder_variable) or f"~/.{self.name}"
        return Path(os.path.abspath(os.path.expanduser(folder)), self.file_name)


_ALWAYS = Subscription()
_DETACHING = Subscription(timeout=3, detaches=True)

CLAUDE = HookedAgent(
    "claude",
    "Claude Code",
    "CLAUDE_CONFIG_DIR",
    "settings.json",
    {
        "SessionStart": _ALWAYS,
        "UserPromptSubmit": _ALWAYS,
        "PreToolUse": Subscription("AskUserQuestion"),
        # Not PermissionRequest: no event follows an answer, and a dialog that is answered at
        # once gives no Notification either.
        "Notification": _ALWAYS,
        "PostToolUse": _ALWAYS,
        "PostToolUseFailure": _ALWAYS,
        "Stop": _ALWAYS,
        "StopFailure": _ALWAYS,
        "SessionEnd": Subscription(timeout=10),
    },
)
CODEX = HookedAgent(
    "codex",
    "Codex",
    "CODEX_HOME",
    "hooks.json",
    {
        # Not SessionStart, which comes only with the first prompt.
        "UserPromptSubmit": _ALWAYS,
        "PreToolUse": Subscription("request_user_input"),
        "PermissionRequest": _ALWAYS,
        "PostToolUse": _ALWAYS,
        "Interrupt": _DETACHING,
        "Stop": _ALWAYS,
        "SessionEnd": _DETACHING,
    },
)
AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX)}


def agent_named(word: str) -> HookedAgent:
    if (agent := AGENTS.get(word.lower())) is None:
        raise Refusal("No hooks for this agent", f"Use {' or '.join(AGENTS)}.", word)
    return agent


def install(agent: HookedAgent, program: Sequence[str]) -> bool:
    """Return whether the file had to change."""
    file, command = _SettingsFile(agent.file), shlex.join([*program, "hook", agent.name]) + _QUIETLY
    wanted = {event: _group(command, asked) for event, asked in agent.events.items()}
    # What is right already keeps its place, since Codex knows a trusted hook by that.
    right = [event for event, group in wanted.items() if group in file.groups(event)]
    _remove_ours(file, agent, {event: wanted[event] for event in right})
    for event, group in wanted.items():
        if event not in right:
            file.add(event, group)
    return file.save()


def remove(agent: HookedAgent) -> bool:
    file = _SettingsFile(agent.file)
    _remove_ours(file, agent, {})
    return file.save()


class _SettingsFile:
    def __init__(self, path: Path) -> None:
        self._path = Path(os.path.realpath(path))  # A link into a dotfiles folder stays a link.
        content = b""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            content = file.read(owner_files.SIZE_LIMIT + 1)
        self._mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        try:
            text = owner_files.text_in(io.BytesIO(content), str(path))
            self._text = self._as_read = text if text.strip() else "{}\n"
            tree = self.tree
        except owner_files.UnreadableFile as error:
            raise Refusal(str(error), "Nothing was changed.") from None
        except (ValueError, RecursionError) as error:
            raise Refusal(f"{path} is not valid JSON: {error}", _UNCHANGED) from None
        if not isinstance(tree, dict) or not isinstance(tree.get("hooks", {}), dict):
            raise Refusal(f'{path} and its "hooks" must be objects, in braces', _UNCHANGED)

    @property
    def tree(self) -> Any:
        return json.loads(self._text)

    @property
    def hooks(self) -> dict[str, Any]:
        return dict(self.tree.get("hooks", {}))

    def groups(self, event: str) -> list[Any]:
        if not isinstance(groups := self.hooks.get(event, []), list):
            raise Refusal(f"{self._path}: hooks.{event} must be a list", _UNCHANGED)
        return groups

    def add(self, event: str, group: object) -> None:
        if "hooks" not in self.tree:
            self._text = json_text.appended(self._text, [], {}, "hooks")
        if event not in self.hooks:
            self._text = json_text.appended(self._text, ["hooks"], [], event)
        self._text = json_text.appended(self._text, ["hooks", event], group)

    def drop(self, event: str, group: int, handler: int) -> None:
        """Remove a handler, and each list or object that is left empty."""
        path: list[str | int] = ["hooks", event, group, "hooks", handler]
        if len(self.groups(event)[group]["hooks"]) == 1:
            path = path[: 3 if len(self.groups(event)) > 1 else 2 if len(self.hooks) > 1 else 1]
        self._text = json_text.without(self._text, path)

    def save(self) -> bool:
        if self._text == self._as_read:
            return False
        self._path.parent.mkdir(parents=True, exist_ok=True)
        atomic.write(self._path, self._mark + self._text.encode(), like=self._path)
        return True


def _group(command: str, asked: Subscription) -> dict[str, Any]:
    timing = {"timeout": asked.timeout} if asked.timeout else {"async": True}
    command = _DETACHED + command if asked.detaches else command
    matcher = {"matcher": asked.matcher} if asked.matcher else {}
    return matcher | {"hooks": [{"type": "command", "command": command, **timing}]}


def _remove_ours(file: _SettingsFile, agent: HookedAgent, kept: dict[str, Any]) -> None:
    for event, group, handler in reversed(list(_ours(file, agent))):
        if file.groups(event)[group] != kept.get(event):
            file.drop(event, group, handler)


def _ours(file: _SettingsFile, agent: HookedAgent) -> Iterator[tuple[str, int, int]]:
    for event, groups in file.hooks.items():
        for group_place, group in enumerate(_listed(groups)):
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for place, handler in enumerate(_listed(handlers)):
                if isinstance(handler, dict) and _is_ours(str(handler.get("command")), agent):
                    yield event, group_place, place


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_ours(command: str, agent: HookedAgent) -> bool:
    """Whether a command is our hook, from any installation. One that does more is the owner's."""
    try:
        words = shlex.split(command.removeprefix(_DETACHED).removesuffix(_QUIETLY))
    except ValueError:
        return False
    shape = rf"(runvigil|python[\d.]* -P -m bot)( --config \S+)? hook {agent.name}"
    names = (os.path.basename(word).replace(" ", "_") for word in words)
    return re.fullmatch(shape, " ".join(names)) is not None


@dataclass(frozen=True, slots=True)
class Switch:
    setting: str
    file: Path


def switches_that_are_off(agent: HookedAgent) -> list[Switch]:
    """The user's and the administrator's settings that disable hooks. A project's are not read."""
    return list(_of_codex(agent.file.parent) if agent is CODEX else _of_claude(agent.file))


def _of_claude(own: Path) -> Iterator[Switch]:
    for file in (own, *(folder / "managed-settings.json" for folder in CLAUDE_SYSTEM)):
        settings = _read_switches(file)
        for name in ["disableAllHooks"] + ["allowManagedHooksOnly"] * (file != own):
            if settings.get(name) is True:
                yield Switch(name, file)


def _of_codex(home: Path) -> Iterator[Switch]:
    required = CODEX_SYSTEM / "requirements.toml"
    if _read_switches(required).get("allow_managed_hooks_only") is True:
        yield Switch("allow_managed_hooks_only", required)
    managed, system = CODEX_SYSTEM / "managed_config.toml", CODEX_SYSTEM / "config.toml"
    for file in (required, managed, home / "config.toml", system):  # The first to set it wins.
        features = _read_switches(file).get("features")
        for name in ("hooks", "codex_hooks"):
            if isinstance(features, dict) and name in features:
                if features[name] is False:
                    yield Switch(f"{name} = false under [features]", file)
                return


def _read_switches(file: Path) -> dict[str, Any]:
    """Empty for a file that cannot be read, of which the agent itself complains."""
    parse = tomllib.loads if file.suffix == ".toml" else json.loads
    with suppress(owner_files.UnreadableFile, ValueError, RecursionError):
        if isinstance(settings := parse(owner_files.read_text(file)), dict):
            return settings
    return {}
