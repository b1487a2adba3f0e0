"""The keys of an action that can work in a worktree of its own, and the secrets that it copies."""

import io
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path, PurePath
from typing import Annotated, Self

from dotenv.parser import parse_stream
from pydantic import AfterValidator, Field

from actions.base import snapshot
from actions.base.durations import MINUTE
from actions.base.masking import secret_values
from actions.base.owner_files import SIZE_LIMIT
from actions.base.values import Duration, Text
from actions.catalogue.action import Action, Argv, Declarations, fill
from actions.catalogue.launch import OnBranch

_ENV_FILE = re.compile(r"(?i)(^|[._-])(env|envrc|dotenv|vars|secrets?)($|[._-])")
_BULKY = {"node_modules", ".git", ".venv", "venv", "vendor", "target"}
_MOST_FILES = 2000
_KEYS = {"setup", "setup_timeout", "copy", "base"}


def named_by(pattern: str, cwd: Path) -> Iterable[str]:
    """The paths that an entry of `copy` names. One that exists as written is no glob."""
    return [pattern] if os.path.exists(cwd / pattern) else snapshot.matching(pattern, cwd)


def copied_values(cwd: Path, patterns: Sequence[str]) -> Iterator[tuple[Path, str, str]]:
    """The values that `copy` brings into a worktree and that are masked, with file and name.

    All of an env file's values. Of any other file that is named, those whose names say "secret".
    """
    for pattern in patterns:
        for match in named_by(pattern, cwd):
            for file in _files_at(cwd / match):
                for name, value in _assignments(file):
                    if _ENV_FILE.search(file.name) or secret_values({name: value}):
                        yield file, name, value


def _files_at(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        return iter([path])
    return (file for file in islice(_walk(path), _MOST_FILES) if _ENV_FILE.search(file.name))


def _walk(top: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        inner[:] = set(inner) - _BULKY
        yield from (Path(folder, name) for name in names)


def _assignments(file: Path) -> Iterator[tuple[str, str]]:
    """The project's own reader may take a line that ours cannot, or take it another way."""
    content = b""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= SIZE_LIMIT:
            content = file.read_bytes()
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    for line in parse_stream(io.StringIO(text, newline=None)):
        if line.key and line.value:
            yield line.key, line.value
    for written in text.splitlines():
        name, _, value = written.partition("=")
        if not name.lstrip().startswith("#"):
            yield name.strip(), value.strip().strip("'\"")


@contextmanager
def with_a_key_named_copy() -> Iterator[None]:
    """pydantic has a deprecated method of that name, which we never call."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", 'Field name "copy"')
        yield


def _from_cwd(pattern: str) -> str:
    if not pattern or PurePath(pattern).is_absolute() or pattern.startswith("~/"):
        raise ValueError('write a path from cwd, such as ".env"')
    return pattern


with with_a_key_named_copy():

    class WorktreeKeys(Action):
        setup: Argv | None = None
        setup_timeout: Duration = 15 * MINUTE
        copy: list[Annotated[Text, AfterValidator(_from_cwd)]] = Field(default_factory=list)  # type: ignore[assignment]
        base: Annotated[Text, Field(min_length=1)] | None = None

        @property
        def has_a_worktree(self) -> bool:
            return True

        @staticmethod
        def on(branch: OnBranch) -> "WorktreeKeys":
            """The keys with which another run has made the worktrees of its branch."""
            keys = {name: getattr(branch, name) for name in ("cwd", *_KEYS - {"base"})}
            return WorktreeKeys.model_construct(**keys)

        def for_the_branch(self, run: int, branch: str) -> OnBranch:
            return OnBranch(run, branch, self.cwd, self.setup, self.setup_timeout, self.copy)

        def read_secrets(self) -> list[str]:
            return [value for *_, value in copied_values(self.cwd, self.copy)]

        def check(self, name: str, declared: Declarations) -> None:
            super().check(name, declared)
            idle = (self.model_fields_set & _KEYS) - declared.defaults.model_fields_set
            if idle and not self.has_a_worktree:
                remedy = "add worktree = true, or remove it"
                raise ValueError(f"actions.{name}.{min(idle)} is only for a worktree: {remedy}")

        def with_choices(self, chosen: Mapping[str, str]) -> Self:
            filled = {
                "setup": self.setup and [fill(word, chosen) for word in self.setup],
                "copy": [fill(pattern, chosen) for pattern in self.copy],
                "base": self.base and fill(self.base, chosen),
            }
            return super().with_choices(chosen).model_copy(update=filled)
