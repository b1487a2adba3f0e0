"""Checks the proof that an action names. Exit 0 without it is a failure."""

import glob
import json
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wcmatch.glob import DOTGLOB, GLOBSTAR, globmatch

from actions.base import snapshot
from actions.base.clock import worded
from actions.base.listing import first_few
from actions.base.owner_files import UnreadableFile, read_text
from actions.catalogue.action import Action
from actions.driver import answers
from actions.driver.changes import Baseline
from actions.driver.child import Child, told_to_stop
from actions.driver.context import DriverContext, Failure, Proved
from actions.driver.search import Search
from actions.driver.trouble import outlast
from actions.keeper.spawning import LaunchError
from actions.runs.judge import status_reason
from store.report import Cause

_FILES_NAMED = 3
_FILES_BEFORE = "files-before.json"
_BASELINE = "baseline"


@dataclass
class Unproved(Failure):
    """The worker itself exited 0."""

    status: int | None = 0


def no_proof(missing: str) -> Failure:
    return Unproved(Cause.NO_PROOF, f"no proof: {missing}")


class Prover:
    """Made before the worker starts, so that it can tell new files from old with no clock."""

    def __init__(
        self,
        context: DriverContext,
        action: Action,
        *,
        carries_on: bool = True,
        read_only_as: str | None = None,
    ) -> None:
        """What `carries_on` when it is resumed answers for what it wrote before, too.

        `read_only_as` names an access with which nothing may change.
        """
        self._action = action
        self._folder = context.folder
        proof, earlier = action.proof, context.earlier_folder
        self._report = glob.escape(proof.findings) if isinstance(proof.findings, str) else None
        patterns = filter(None, [self._report, *proof.files])
        self._before = {pattern: snapshot.of_glob(pattern, action.cwd) for pattern in patterns}
        if earlier and carries_on:
            with suppress(OSError, ValueError):
                known = json.loads((earlier.path / _FILES_BEFORE).read_text())
                self._before = {p: known.get(p, files) for p, files in self._before.items()}
        if self._before and carries_on:
            outlast((self._folder.path / _FILES_BEFORE).write_text, json.dumps(self._before))
        self._search = Search(proof.output) if proof.output else None
        self._read_only_as = read_only_as
        self._baseline: Baseline | None = None
        self._changed: list[str] = []
        if proof.only_paths is not None or read_only_as:
            self._baseline = Baseline(action.cwd, self._folder, _BASELINE)
            self._baseline.take(earlier)

    def note_changes(self) -> list[str]:
        if self._baseline:
            self._changed = self._baseline.changed()
        return self._changed

    def hear(self, output: bytes) -> None:
        if self._search:
            self._search.feed(output)

    def prove(self, answer: str = "", check_answer: Callable[[str], object] = str) -> Proved:
        if told_to_stop.is_set():
            raise no_proof("it was stopped before its proof was checked")
        self._check_changes()
        written = [path for pattern in self._before for path in self._written(pattern)]
        self._check_findings(answer)
        check_answer(answer)
        self.hear(b"")
        if self._search and self._search.match is None:
            raise no_proof(f"the output has no match for {self._action.proof.output}")
        verified = self._verify()
        self._forget_the_start()
        if self._search and self._search.match:
            return Proved(self._search.match, matched=True)
        return Proved(_some(written) or verified)

    def _forget_the_start(self) -> None:
        """It grows with the owner's files, and only a run that is resumed needs it again."""
        if self._baseline:
            self._baseline.forget()
            self._baseline = None
        with suppress(OSError):
            (self._folder.path / _FILES_BEFORE).unlink()

    def _check_changes(self) -> None:
        changed = self.note_changes()
        if changed and self._read_only_as:
            reason = f"it changed files with {self._read_only_as} access"
            raise Unproved(Cause.FORBIDDEN_CHANGE, reason, _some(changed))
        folders = [os.path.normpath(pattern) for pattern in self._action.proof.only_paths or ()]
        allowed = [*folders, *(f"{folder}/**" for folder in folders)]
        if stray := [p for p in changed if not globmatch(p, allowed, flags=GLOBSTAR | DOTGLOB)]:
            raise Unproved(
                Cause.FORBIDDEN_CHANGE, "it changed files outside only_paths", _some(stray)
            )

    def _check_findings(self, answer: str) -> None:
        if not (findings := self._action.proof.findings):
            return
        try:
            if isinstance(findings, str):
                answer = read_text(self._action.cwd / findings)
                self._folder.leave_answer(answer)
            report = answers.read(answers.Findings, answer)
        except (UnreadableFile, answers.Misshapen) as fault:
            raise no_proof(f"no valid findings report: {fault}") from None
        if blockers := [finding.text for finding in report.findings if finding.level == "error"]:
            reason = "found a blocker" if len(blockers) == 1 else f"found {len(blockers)} blockers"
            raise Unproved(Cause.BLOCKER, reason, blockers[0], self._action.share_output == "none")

    def _written(self, pattern: str) -> list[str]:
        shown = Path(pattern).name if os.path.isabs(pattern) else pattern
        if not (present := snapshot.of_glob(pattern, self._action.cwd)):
            raise no_proof(f"no file matches {shown}")
        if not (new := snapshot.changed(self._before[pattern], present)):
            raise no_proof(f"{shown} was not written during this run")
        if not (filled := [path for path in new if present[path][0]]):
            raise no_proof(f"{shown} is empty")
        return filled

    def _verify(self) -> str | None:
        proof = self._action.proof
        if not proof.command:
            return None
        name = Path(proof.command[0]).name
        try:
            marker = {"RUNVIGIL_PROOF": secrets.token_hex(8)}
            check = Child(proof.command, self._action.cwd, marker=marker)
        except LaunchError as error:
            raise no_proof(f"proof {error}") from None
        if (status := check.wait(proof.timeout, until=told_to_stop.is_set)) is None:
            check.stop(self._action.stop_grace)
            raise no_proof(f"proof command {name} passed its {worded(proof.timeout)} deadline")
        if status != 0:
            raise no_proof(f"proof command {name} failed: {status_reason(status)}")
        return f"verified by {name}"


def _some(paths: list[str]) -> str:
    return first_few(paths, _FILES_NAMED)
