"""Reads openclaw.json and its includes: who the agents are, and who may reach whom."""

import os
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from actions.base import owner_files
from actions.base.refusal import Refusal

ENABLED = "tools.agentToAgent.enabled"
ALLOW = "tools.agentToAgent.allow"
VISIBILITY = "tools.sessions.visibility"
HTTP_ALLOW = "gateway.tools.allow"
HTTP_DENY = "gateway.tools.deny"
SPAWNS = "subagents.allowAgents"
SEND = "sessions_send"

_AGENT_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}")
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false"}
_INCLUDE = "$include"
_INCLUDE_DEPTH = 10


@dataclass(frozen=True, slots=True)
class Agent:
    id: str
    name: str
    """The agent's first nickname, or else its id."""
    workspace: Path
    nicknames: tuple[str, ...]
    spawns: tuple[str, ...]
    """Its subagents.allowAgents, or the default one."""

    @property
    def session_key(self) -> str:
        return f"agent:{self.id}:main"


@dataclass(frozen=True, slots=True)
class OpenClawConfig:
    file: Path
    agents: tuple[Agent, ...]
    is_enabled: bool
    allow: tuple[str, ...]
    visibility: str
    tree: dict[str, Any] = field(repr=False)
    """The whole file, with the includes in place. It holds secrets."""
    sources: tuple[Path, ...]
    """The file and those that it includes."""

    @property
    def ids(self) -> list[str]:
        return [agent.id for agent in self.agents]

    def resolve(self, word: str) -> str | None:
        """The id that a word means. A nickname that two agents share means neither."""
        word = word.strip().casefold()
        if word in self.ids:
            return word
        named = [a.id for a in self.agents if word in (name.casefold() for name in a.nicknames)]
        return named[0] if len(named) == 1 else None

    def allows(self, agent: str) -> bool:
        """An empty list allows all. Ids must match in case too, and patterns need not."""
        return not self.allow or any(
            fnmatchcase(agent, entry.lower()) if "*" in entry else agent == entry
            for entry in map(str.strip, self.allow)
        )

    def why_blocked(self, sender: str, target: str) -> str | None:
        if sender == target:
            return None
        if not self.is_enabled:
            return f"{ENABLED} is false"
        if missing := [agent for agent in (sender, target) if not self.allows(agent)]:
            return f"{ALLOW} lacks {' and '.join(missing)}"
        if self.visibility != "all":
            return f'{VISIBILITY} is not "all"'
        return None

    def at(self, path: str, kind: type) -> Any:
        """The value at a dotted path, or None if it is not set."""
        return _Section(self.file, self.tree).get(path, kind)

    def texts_at(self, path: str) -> tuple[str, ...]:
        return _Section(self.file, self.tree).texts(path) or ()

    def require(self, word: str) -> str:
        if (agent := self.resolve(word)) is None:
            raise Refusal("No single agent has this name", f"Use {', '.join(self.ids)}.", word)
        return agent


def locate(given: Path | None) -> Path:
    """The given path, or else where OpenClaw itself would look for openclaw.json."""
    named = given or os.environ.get("OPENCLAW_CONFIG_PATH") or _state_folder() / "openclaw.json"
    return Path(os.path.abspath(os.path.expanduser(named)))


def read(file: Path) -> OpenClawConfig:
    if not os.path.lexists(file):
        raise Refusal(f"There is no {file}", "Set openclaw.file to OpenClaw's settings file.")
    sources: list[Path] = []
    tree = _load(file, (), sources)
    if not isinstance(tree, dict):
        raise Refusal(f"{file} holds no settings", "Write an object in it, as in { agents: {} }.")
    root = _Section(file, tree)
    return OpenClawConfig(
        file,
        _agents(root),
        root.get(ENABLED, bool) is not False,
        root.texts(ALLOW) or (),
        root.get(VISIBILITY, str) or "all",
        tree,
        tuple(dict.fromkeys(sources)),
    )


@dataclass(frozen=True, slots=True)
class _Section:
    """A part of the settings. A refusal names the key, and never the value: it may be a secret."""

    file: Path
    tree: Any
    place: str = ""

    def get(self, path: str, kind: type) -> Any:
        value, place = self.tree, self.place
        for key in path.split("."):
            self._require(value, dict, place)
            value, place = value.get(key), f"{place}.{key}"
            if value is None:
                return None
        self._require(value, kind, place)
        return value

    def texts(self, path: str) -> tuple[str, ...] | None:
        if (values := self.get(path, list)) is None:
            return None
        for number, value in enumerate(values):
            self._require(value, str, f"{self.place}.{path}[{number}]")
        return tuple(values)

    def _require(self, value: object, kind: type, place: str) -> None:
        if not isinstance(value, kind):
            cause = f"{self.file}: {place.lstrip('.')} must be {_KINDS[kind]}"
            raise Refusal(cause, "Fix it, then run: openclaw config validate")


def _agents(root: _Section) -> tuple[Agent, ...]:
    entries = _entries(root)
    marked = [id for id, entry in entries.items() if entry.get("default", bool)]
    is_explicit = root.get("agents.ownership", str) == "explicit"
    defaults = marked if marked and not is_explicit else list(entries)
    shared = root.get("agents.defaults.workspace", str)

    def workspace(id: str) -> Path:
        if own := entries[id].get("workspace", str):
            return _path(own)
        if defaults == [id]:
            named = shared or os.environ.get("OPENCLAW_WORKSPACE_DIR")
            return _path(named) if named else _state_folder() / "workspace"
        return _path(shared) / id if shared else _state_folder() / f"workspace-{id}"

    def agent(id: str) -> Agent:
        names = (entries[id].get(key, str) or "" for key in ("identity.name", "name"))
        nicknames = tuple(" ".join(name.split()) for name in names if name.strip())
        spawns = entries[id].texts(SPAWNS)
        if spawns is None:
            spawns = root.texts(f"agents.defaults.{SPAWNS}") or ()
        return Agent(id, next(iter(nicknames), id), workspace(id), nicknames, spawns)

    return tuple(map(agent, entries))


def _entries(root: _Section) -> dict[str, _Section]:
    if current := root.get("agents.entries", dict):
        named = [
            (id, _Section(root.file, own, f"agents.entries.{id}")) for id, own in current.items()
        ]
    else:
        older = enumerate(root.get("agents.list", list) or [{"id": "main"}])
        parts = (_Section(root.file, own, f"agents.list[{number}]") for number, own in older)
        named = [(part.get("id", str) or "", part) for part in parts]
    for id, _ in named:
        if not _AGENT_ID.fullmatch(id):
            remedy = "Give each agent an id of letters, digits, - or _."
            raise Refusal(f"{root.file} has an agent with no usable id", remedy, id)
    return {id.lower(): part for id, part in named}


def _home() -> Path:
    return Path(os.path.expanduser(os.environ.get("OPENCLAW_HOME") or "~"))


def _state_folder() -> Path:
    return _path(os.environ.get("OPENCLAW_STATE_DIR") or "~/.openclaw")


def _path(written: str) -> Path:
    path = Path(os.path.expandvars(written.strip()))
    return _home().joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else path


def _load(file: Path, includers: tuple[Path, ...], sources: list[Path]) -> Any:
    """Load a JSON5 file with its includes, as OpenClaw would, and add each file to `sources`."""
    import json5  # Late, so that verbs which never read the file stay quick.

    if file in includers or len(includers) > _INCLUDE_DEPTH:
        cause = f"{includers[-1]} includes {file.name} in a circle, or over {_INCLUDE_DEPTH} deep"
        raise Refusal(cause, f"Remove that {_INCLUDE}.")
    try:
        text = owner_files.read_text(file)
    except owner_files.UnreadableFile as error:
        if includers:
            cause = f"{includers[-1]} has an include that cannot be read ({error})"
            raise Refusal(cause, f"Fix {file}, or that {_INCLUDE}.") from None
        raise Refusal(f"In {file.parent}, {error}", "Fix that file, or openclaw.file.") from None
    sources.append(file)
    try:
        return _expanded(json5.loads(text), (*includers, file), sources)
    except (ValueError, RecursionError) as error:
        # Only the number is passed on: the library quotes the text, which may be a secret.
        line = re.match(r"<string>:(\d+)", str(error))
        cause = f"{file}, line {line[1] if line else 1}: not valid JSON5"
        raise Refusal(cause, "Look for a missing comma, quote or bracket there.") from None


def _expanded(value: Any, files: tuple[Path, ...], sources: list[Path]) -> Any:
    if isinstance(value, list):
        return [_expanded(each, files, sources) for each in value]
    if not isinstance(value, dict):
        return value
    own = {key: _expanded(each, files, sources) for key, each in value.items() if key != _INCLUDE}
    if _INCLUDE not in value:
        return own
    whole: Any = {}
    for name in value[_INCLUDE] if isinstance(value[_INCLUDE], list) else [value[_INCLUDE]]:
        if not isinstance(name, str) or not name.isprintable():
            raise Refusal(f"{files[-1]}: an {_INCLUDE} is no path", "Write a path in quotes.")
        included = Path(os.path.normpath(files[-1].parent / name))
        whole = _merged(whole, _load(included, files, sources))
    return _merged(whole, own) if own else whole


def _merged(base: Any, over: Any) -> Any:
    """As OpenClaw merges includes: lists are joined."""
    if isinstance(base, list) and isinstance(over, list):
        return base + over
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merged(base.get(key), value) for key, value in over.items()}
    return over
