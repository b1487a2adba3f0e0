"""Reads the small text files that an owner writes, however their editor saved them."""

import io
from pathlib import Path
from typing import BinaryIO

from dotenv.parser import parse_stream

SIZE_LIMIT = 1_000_000


class UnreadableFile(Exception):
    """A file cannot be used. The text gives its name, the fault and the remedy, but no folder."""


def read_text(path: Path, limit: int = SIZE_LIMIT) -> str:
    try:
        with path.open("rb") as file:
            return text_in(file, path.name, limit)
    except OSError as error:
        raise UnreadableFile(f"cannot read {path.name}: {error.strerror}") from None


def text_in(file: BinaryIO, name: str, limit: int = SIZE_LIMIT) -> str:
    if len(content := file.read(limit + 1)) > limit:
        raise UnreadableFile(f"{name} is over the limit of {limit // 10**6} MB: shorten it")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # UTF-16 with no byte-order mark would pass for UTF-8.
        raise UnreadableFile(f"{name} is not UTF-8 text: save it as UTF-8")
    return text


def read_variables(path: Path) -> dict[str, str]:
    return variables_in(read_text(path), path.name)


def variables_in(content: str, name: str) -> dict[str, str]:
    """Read NAME=value lines. Values are taken as written: `${NAME}` is not expanded."""
    variables = {}
    for line in parse_stream(io.StringIO(content, newline=None)):
        if line.error or (line.key and line.value is None):
            text = line.original.string
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise UnreadableFile(f"{name}, line {number}: write it as NAME=value")
        if line.key and line.value is not None:
            variables[line.key] = line.value
    return variables


def read_prompt(path: Path) -> str:
    return as_prompt(read_text(path), path.name)


def as_prompt(text: str, name: str) -> str:
    if not text.strip():
        raise UnreadableFile(f"{name} is empty: write the task in it")
    return text.replace("\r\n", "\n")
