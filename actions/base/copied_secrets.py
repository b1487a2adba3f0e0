"""The values in files that `copy` brings into a worktree, which an agent may repeat."""

import glob
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dotenv.parser import parse_stream

from actions.base.masking import secret_values
from actions.base.owner_files import SIZE_LIMIT

_ENV_FILE = re.compile(r"(?i)(^|[._-])(env|envrc|dotenv|vars|secrets?)($|[._-])")
_BULKY = {"node_modules", ".git", ".venv", "venv", "vendor", "target"}
_MOST_FILES = 2000


def values_in(cwd: Path, patterns: Sequence[str]) -> list[str]:
    """All of an env file's. Of any other file that is named, those whose names say "secret"."""
    values = []
    for pattern in patterns:
        matches = glob.iglob(pattern, root_dir=cwd, recursive=True, include_hidden=True)
        for match in [pattern] if os.path.exists(cwd / pattern) else matches:
            for file in _files_at(cwd / match):
                for name, value in _assignments(file):
                    is_secret = _ENV_FILE.search(file.name) or secret_values({name: value})
                    values += [value] if is_secret else []
    return values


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
