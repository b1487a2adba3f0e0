"""Notes: small JSON files for what must be remembered while the store cannot be written.

They go to the state folder if it takes them, and otherwise to memory or the temporary folder.
"""

import hashlib
import json
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actions.base import atomic
from store import codec

FOLDER = "notes"

_ELSEWHERE = ("/dev/shm", "/tmp")


@dataclass(frozen=True, slots=True)
class Note:
    file: Path
    facts: dict[str, Any]

    def remove(self) -> None:
        with suppress(OSError):
            self.file.unlink()
            self.file.parent.rmdir()


def leave(state_dir: Path, name: str, facts: object) -> bool:
    """Write a note, replacing any of the same name. Return whether it could be written anywhere."""
    earlier = [note for note in named(state_dir, name) if note.file.name == name]
    for place in _places(state_dir):
        with suppress(OSError):
            place.mkdir(mode=0o700, exist_ok=True)
            if _is_ours(place):
                atomic.write(place / name, codec.dumps(facts).encode())
                for note in earlier:
                    if note.file.parent != place:
                        note.remove()
                return True
    return False


def named(state_dir: Path, prefix: str) -> list[Note]:
    """The notes whose names begin with `prefix`, in order of name."""
    found = {}
    for place in filter(_is_ours, _places(state_dir)):
        for file in place.glob(f"{prefix}*"):
            with suppress(OSError, ValueError):
                found[file.name] = Note(file, json.loads(file.read_bytes()))
    return [found[name] for name in sorted(found)]


def _places(state_dir: Path) -> list[Path]:
    """The folders to try.

    They ignore the environment, which differs between cron and the service.
    """
    key = hashlib.sha256(os.fsencode(os.path.realpath(state_dir))).hexdigest()[:16]
    name = f"runvigil-{os.geteuid()}-{key}"
    return [state_dir / FOLDER, *(Path(folder, name) for folder in _ELSEWHERE)]


def _is_ours(place: Path) -> bool:
    """Check the owner, since anyone may make a folder of that name in a shared place."""
    with suppress(OSError):
        facts = place.lstat()
        return stat.S_ISDIR(facts.st_mode) and facts.st_uid == os.geteuid()
    return False
