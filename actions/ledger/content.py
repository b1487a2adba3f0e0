"""Digests files so that a change of only whitespace, version numbers or filler stands out."""

import codecs
import errno
import hashlib
import os
import re
import stat
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from actions.base import snapshot
from actions.ledger.message_parser import is_filler

LARGEST_READ = 2_000_000
"""A larger file is known by its size and its time, so any write to it is one of substance."""

_LONGEST_FILLER = 120
_WHITESPACE = b" \t\v\f"
_DIGIT = re.compile(rb"\d")
_SUFFIX = rb"(?:[-.+]?(?:alpha|beta|rc|dev|post|a|b)\.?\d*\b)?"
_VERSION = re.compile(
    rb"(?<![\w.])(?:v\d+(?:\.\d+)*|\d+\.\d+\.\d+)%s(?!\w|\.\d)" % _SUFFIX
    + rb"|((?:version|%s)[\W_]{0,8}?)v?\d+(?:\.\d+)*%s" % ("版本".encode(), _SUFFIX),
    re.IGNORECASE,
)


class Content(NamedTuple):
    exact: str
    substance: str
    """The digest without whitespace, version numbers and lines such as "still at it"."""
    stamp: str = ""
    """Size and times. While they stay the same, the file need not be read again."""


def of_bytes(data: bytes) -> Content:
    """Works line by line, since one long search would hold up every other thread."""
    bare = b"".join(
        _VERSION.sub(rb"\1#", line) if _DIGIT.search(line) else line
        for line in data.removeprefix(codecs.BOM_UTF8).splitlines()
        if not (len(line) <= _LONGEST_FILLER and is_filler(line.decode(errors="replace")))
    )
    return Content(digest(data), digest(bare.translate(None, _WHITESPACE)))


def of_file(path: str, known: Sequence[str] | None = None) -> Content:
    """A file that is missing or not regular counts as empty."""
    try:
        facts = os.stat(path)
        if not stat.S_ISREG(facts.st_mode):
            return EMPTY
        stamp = f"{facts.st_size}-{facts.st_mtime_ns}-{facts.st_ctime_ns}"
        if known and Content(*known).stamp == stamp:
            return Content(*known)
        if facts.st_size > LARGEST_READ:
            written = f"{facts.st_size}-{facts.st_mtime_ns}"
            return Content(written, written, stamp)
        with open(path, "rb") as file:
            return of_bytes(file.read(LARGEST_READ))._replace(stamp=stamp)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return EMPTY
        raise


def changed(known: Mapping[str, Sequence[str]], files: Mapping[str, Content]) -> list[str]:
    """The paths whose content has changed. Touching a file is no progress."""
    before = {path: Content(*was).exact for path, was in known.items()}
    return snapshot.changed(before, {path: now.exact for path, now in files.items()})


def digest(data: bytes) -> str:
    return hashlib.blake2s(data, digest_size=10).hexdigest()


EMPTY = of_bytes(b"")
