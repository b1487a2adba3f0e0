"""Checks the proof that an action names. Exit 0 without it is a failure."""

import glob
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from actions.action import Action
from actions.clock import worded
from actions.driver.child import Child, Listener
from actions.judge import status_reason
from actions.keeper.launch import LaunchError
from actions.output import readable

_LONGEST_LINE = 1 << 16
_FILES_NAMED = 3


class NoProof(Exception):
    """Names what is missing."""


@dataclass(frozen=True, slots=True)
class Proved:
    artifact: str
    matched: bool = False


@dataclass(frozen=True, slots=True)
class _Version:
    size: int
    modified: int
    inode: int


class Prover:
    """Made before the worker starts, so that it can tell new files from old with no clock."""

    def __init__(self, action: Action) -> None:
        self._action = action
        self._before = {pattern: self._files(pattern) for pattern in action.proof.files}
        self._search = _Search(action.proof.output) if action.proof.output else None
        self.listener: Listener | None = self._search.feed if self._search else None

    def prove(self) -> Proved:
        written = [path for pattern in self._before for path in self._written(pattern)]
        if self._search and self._search.match is None:
            raise NoProof(f"the output has no match for {self._action.proof.output}")
        verified = self._verify()
        if self._search and self._search.match:
            return Proved(self._search.match, matched=True)
        more = f" and {len(written) - _FILES_NAMED} more" if len(written) > _FILES_NAMED else ""
        return Proved(", ".join(written[:_FILES_NAMED]) + more or verified)

    def _files(self, pattern: str) -> dict[str, _Version]:
        found = {}
        cwd = self._action.cwd
        for path in sorted(glob.glob(pattern, root_dir=cwd, recursive=True, include_hidden=True)):
            try:
                facts = (cwd / path).stat()
            except OSError:
                continue
            if stat.S_ISREG(facts.st_mode):
                found[path] = _Version(facts.st_size, facts.st_mtime_ns, facts.st_ino)
        return found

    def _written(self, pattern: str) -> list[str]:
        shown = Path(pattern).name if os.path.isabs(pattern) else pattern
        if not (present := self._files(pattern)):
            raise NoProof(f"no file matches {shown}")
        new = [path for path in present if present[path] != self._before[pattern].get(path)]
        if not new:
            raise NoProof(f"{shown} was not written during this run")
        if not (filled := [path for path in new if present[path].size]):
            raise NoProof(f"{shown} is empty")
        return filled

    def _verify(self) -> str:
        proof = self._action.proof
        if not proof.command:
            return ""
        name = Path(proof.command[0]).name
        try:
            check = Child(proof.command, self._action.cwd)
        except LaunchError as error:
            raise NoProof(f"proof {error}") from None
        if (status := check.wait(proof.timeout)) is None:
            check.stop(self._action.stop_grace)
            raise NoProof(f"proof command {name} passed its {worded(proof.timeout)} deadline")
        if status != 0:
            raise NoProof(f"proof command {name} failed: {status_reason(status)}")
        return f"verified by {name}"


class _Search:
    """Finds the first match in output of any length, in flat memory."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern, re.MULTILINE)
        self._unfinished = b""
        self.match: str | None = None

    def feed(self, output: bytes) -> None:
        if self.match is not None:
            return
        # Only whole lines are searched, or a match could be cut short where a read happens to end.
        lines, _, self._unfinished = (self._unfinished + output).rpartition(b"\n")
        if not output or len(self._unfinished) > 2 * _LONGEST_LINE:
            lines += b"\n" + self._unfinished
            self._unfinished = self._unfinished[-_LONGEST_LINE:]
        text = readable(lines.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))
        self.match = next((found[0] for found in self._pattern.finditer(text) if found[0]), None)
