"""Manifests, which say both what a project needs and how it is tested.

For the second proof, a manifest keeps the branch's dependencies, description and packaging, and
has all the rest from the base.
"""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import tomlkit

_Table = dict[str, Any]
_Key = tuple[str, ...]

_REPLACES_A_PACKAGE = re.compile(r"^(file:|link:|portal:|\.{0,2}/)|@ *(file:|\.{0,2}/)|^-e ")
_RUNNER = re.compile(r"(pytest|jest|vitest|mocha|ava|tap|tape|chai|node)\b")


def _either(keys: str) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(keys.split())})(/|$)")


@dataclass(frozen=True)
class _Structured:
    load: Callable[[str], _Table]
    dump: Callable[[_Table], str]
    free: re.Pattern[str]
    """The keys, joined by slashes, that a branch may change."""

    def restored(self, base: str, head: str) -> str:
        old, new = (dict(_leaves(self.load(text))) if text else {} for text in (base, head))
        kept = {key: value for key, value in new.items() if self._is_free(key)}
        for key in _turned_local(old, kept):
            kept = {k: value for k, value in kept.items() if k[: len(key)] != key}
            kept |= {k: value for k, value in old.items() if k[: len(key)] == key}
        kept |= {key: value for key, value in old.items() if not self._is_free(key)}
        if kept in (new, old):
            return head if kept == new else base
        table: _Table = {}
        for key in sorted(kept, key={k: at for at, k in enumerate(new | old)}.__getitem__):
            inner = table
            for name in key[:-1]:
                inner = inner.setdefault(name, {})
            inner[key[-1]] = kept[key]
        return self.dump(table)

    def rules(self, text: str) -> list[str]:
        leaves = _leaves(self.load(text)) if text else ()
        return [f"{'/'.join(key)} = {value}" for key, value in leaves if not self._is_free(key)]

    def _is_free(self, key: _Key) -> bool:
        return bool(self.free.match("/".join(key))) and "pytest11" not in key


@dataclass(frozen=True)
class _Textual:
    free: re.Pattern[str]
    """The passages that a branch may change, as the one group."""

    def restored(self, base: str, head: str) -> str:
        if self.rules(base) == self.rules(head):
            return head
        old, new = self.free.split(base), self.free.split(head)
        if len(old) != len(new):
            return base
        return "".join(a + b for a, b in zip_longest(old[::2], new[1::2], fillvalue=""))

    def rules(self, text: str) -> list[str]:
        return [line.strip() for line in self.free.sub("", text).splitlines() if line.strip()]


def _leaves(table: _Table, above: _Key = ()) -> Iterator[tuple[_Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*above, name))
        else:
            yield (*above, name), value


def _turned_local(old: dict[_Key, Any], new: dict[_Key, Any]) -> list[_Key]:
    """The dependencies that now come from the branch's own files, if they are not new ones."""
    known = str(old).lower()
    turned = []
    for key, value in new.items():
        if value == old.get(key) or not re.search(
            r"(?i)depend|requir|source|overr|resol", str(key)
        ):
            continue
        if key[-1] == "path":
            key, names = key[:-1], [key[-2]]
        elif isinstance(value, str) and "\n" not in value:
            names = [key[-1]] if _REPLACES_A_PACKAGE.search(value) else []
        else:
            items = value if isinstance(value, list) else str(value).splitlines()
            local = (item for item in map(str, items) if _REPLACES_A_PACKAGE.search(item))
            names = [re.split(r"[ @[]", item)[0] for item in local if item.lower() not in known]
        is_known = (
            re.search(rf"('|\\n){re.escape(name.lower())}(?![\w-])", known) for name in names
        )
        if any(is_known) or any(map(_RUNNER.match, names)):
            turned.append(key)
    return turned


def _load_ini(text: str) -> _Table:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(table: _Table) -> str:
    parser, written = configparser.RawConfigParser(), io.StringIO()
    parser.read_dict(table)
    parser.write(written)
    return written.getvalue()


_SETUP_ARGUMENTS = (
    r"\w+_requires?|name|version|(?:long_)?description\w*|author\w*|maintainer\w*|license|url"
    r"|project_urls|keywords|classifiers|packages|py_modules|package_data"
)
_BRACKETED = r"\[(?:[^][]|\[[^][]*\])*\]|\{[^{}]*\}|\([^()]*\)"
_GRADLE = _Textual(
    re.compile(
        r"(^dependencies\s*\{(?:[^{}]|\{[^{}]*\})*\}|^(?:version|group|description)\b.*)",
        re.MULTILINE,
    )
)
_FORMATS: dict[str, _Structured | _Textual] = {
    "package.json": _Structured(
        json.loads,
        lambda table: json.dumps(table, indent=2) + "\n",
        _either(r"""
            \w*[dD]ependencies\w* overrides resolutions engines packageManager name version
            description keywords author contributors maintainers license homepage repository bugs
            funding private publishConfig files main module browser types typings typesVersions
            exports imports bin type sideEffects
        """),
    ),
    "pyproject.toml": _Structured(
        tomllib.loads,
        tomlkit.dumps,
        _either(r"""
            project build-system dependency-groups tool/(poetry|uv|setuptools\w*|flit|maturin)
            tool/hatch/(build|version|metadata) tool/pdm/(?!scripts)[^/]+
        """),
    ),
    "Cargo.toml": _Structured(
        tomllib.loads,
        tomlkit.dumps,
        _either(r"""
            (workspace/|target/[^/]+/)?(dev-|build-)?dependencies features badges
            (workspace/)?package/(?!autotests|build)[^/]+ lib/(name|path|crate-type|proc-macro)
            workspace/(members|resolver) bin example bench
        """),
    ),
    "setup.cfg": _Structured(
        _load_ini, _dump_ini, _either(r"metadata options[\w.]* bdist_wheel egg_info")
    ),
    "setup.py": _Textual(
        re.compile(rf"""(\b(?:{_SETUP_ARGUMENTS})\s*=\s*(?:{_BRACKETED}|"[^"\n]*"|'[^'\n]*'),?)""")
    ),
    "pom.xml": _Textual(
        re.compile(
            r"(<dependencies>[\s\S]*?</dependencies>|<(?:[\w.-]*version|name|description|url)>.*)"
        )
    ),
    "build.gradle": _GRADLE,
    "build.gradle.kts": _GRADLE,
}
_UNREADABLE = (ValueError, TypeError, AttributeError, RecursionError, configparser.Error)


def is_a_manifest(name: str) -> bool:
    return name in _FORMATS


def restored(name: str, base: str, head: str) -> str:
    """A manifest for the second proof. One that cannot be read is the base's."""
    old, new = base.removeprefix("\ufeff"), head.removeprefix("\ufeff")
    try:
        text = _FORMATS[name].restored(old, new)
    except _UNREADABLE:
        return base
    return {old: base, new: head}.get(text, text)


def rules(name: str, text: str) -> list[str]:
    """What a manifest says beyond its dependencies and description, a line for each setting."""
    try:
        return _FORMATS[name].rules(text.removeprefix("\ufeff"))
    except _UNREADABLE:
        return text.splitlines()
