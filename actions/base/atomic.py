"""Writes a file so that a crash leaves the old one or the new one, and never half."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def write(path: Path, content: bytes, mode: int = 0o600, *, like: Path | None = None) -> None:
    with writing(path, mode, like=like) as file:
        file.write(content)


@contextmanager
def writing(path: Path, mode: int = 0o600, *, like: Path | None = None) -> Iterator[BinaryIO]:
    """Replace `path` when the block ends. If `like` exists, copy its owner and mode."""
    descriptor, draft = tempfile.mkstemp(prefix=".runvigil-", suffix=".draft", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            if like and like.exists():
                old = like.stat()
                mode = stat.S_IMODE(old.st_mode)
                if (old.st_uid, old.st_gid) != ((new := os.fstat(descriptor)).st_uid, new.st_gid):
                    os.fchown(descriptor, old.st_uid, old.st_gid)
            os.fchmod(descriptor, mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
