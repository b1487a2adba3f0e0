"""The driver's own run: its spec as plain data, its progress file and its transcript.

A command with a proof loads no more of its run than this.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from actions.base.masking import showable
from actions.keeper import files
from store import wakeup
from store.pinned import PinnedFolder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@contextmanager
def reading_the_spec() -> Iterator[None]:
    """Raise ValueError for a spec that is missing or incomplete, as for a torn one."""
    try:
        yield
    except (FileNotFoundError, LookupError, TypeError) as error:
        raise ValueError("misshapen spec") from error


class OwnRun:
    def __init__(self, folder: PinnedFolder) -> None:
        self.folder = folder
        with reading_the_spec(), open(f"{folder.path}/{files.SPEC}", "rb") as file:
            self.spec: dict[str, Any] = json.load(file)
            self.action: dict[str, Any] = {**self.spec["job"]["action"]}
            self._secrets = [SimpleNamespace(**secret) for secret in self.spec["secrets"]]
            resumes = self.spec["job"].get("resumes")
            self._earlier = resumes and resumes["run"]
        self.progress: dict[str, Any] = {}
        self._written: dict[str, Any] = {}

    @property
    def earlier_path(self) -> str | None:
        """The folder of the run which this one resumes."""
        return f"{os.path.dirname(self.folder.path)}/{self._earlier}" if self._earlier else None

    def masked(self, text: str | None) -> str | None:
        return text and showable(text, self._secrets)

    def report(self, progress: dict[str, Any]) -> None:
        """Write the progress without waiting. After a full disk, the next report catches up."""
        self.progress = progress
        with suppress(OSError):
            self.write_progress()

    def write_progress(self) -> None:
        if self.progress == self._written:
            return
        file = f"{self.folder.path}/{files.PROGRESS}"
        with open(f"{file}.draft", "w", encoding="ascii") as draft:
            draft.write(json.dumps(self.progress))
        os.replace(draft.name, file)
        if not self._written:
            runs, number = os.path.split(self.folder.path)
            wakeup.wake(f"{os.path.dirname(runs)}/{wakeup.SERVICE_WAKEUP}", number)
        self._written = self.progress


class StoredProof:
    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.files: list[str] = keys["files"]
        self.min_size: int | None = keys.get("min_size")
        self.output: str | None = keys["output"]
        self.command: list[str] | None = keys["command"]
        self.findings: bool | str = keys["findings"]
        self.only_paths: list[str] | None = keys["only_paths"]
        self.protect: list[str] = keys.get("protect", [])
        self.limits_changes = self.only_paths is not None or bool(self.protect)
        self.timeout: float = keys["timeout"]


class StoredAction:
    """What a proof needs of an action, read from the spec without the settings' models."""

    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.cwd: str = keys["cwd"]
        self.ok_exit_codes: list[int] = keys.get("ok_exit_codes", [0])
        self.skip_exit_codes: list[int] = keys.get("skip_exit_codes", [])
        self.stop_signal: str = keys.get("stop_signal", "TERM")
        self.stop_grace: float = keys["stop_grace"]
        self.share_output: str = keys["share_output"]
        self.share_files: bool = keys.get("share_files", False)
        self.proof = StoredProof(keys["proof"])


def pass_on(output: bytes) -> None:
    """Copy output to the transcript, which is the driver's stdout."""
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()


def say(text: str) -> bytes:
    """Write a line to the transcript, and return it as it was written."""
    pass_on(line := f"{text.rstrip()}\n".encode(errors="replace") if text.strip() else b"")
    return line
