"""Checks the proof that an action names. Exit 0 without it is a failure."""

import glob
import json
import os
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from actions.base import snapshot
from actions.base.durations import worded
from actions.base.phrases import size_in_words, status_reason
from actions.driver.child import BOTH, Child, told_to_stop
from actions.driver.outcome import Failure, Proved, no_proof, some_files
from actions.driver.own_run import OwnRun, StoredAction, pass_on
from actions.driver.retrying import keep_trying
from actions.driver.search import Search
from actions.driver.sharing import keep_copies
from actions.keeper.files import PROOF_OUTPUT
from actions.keeper.spawning import LaunchError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actions.catalogue.action import Action
    from actions.driver.changes import Baseline

_FILES_BEFORE = "files-before.json"
_AT_EACH_END = 1 << 17


def load_checks(*, changes: bool, findings: bool) -> None:
    """Import the checks that need libraries. A driver does so before its worker starts."""
    if changes:
        import_module("actions.driver.changes")
    if findings:
        # At the first use of a model, pydantic would load more of itself.
        import_module("actions.driver.answers").Findings.model_rebuild()


class ProofOutput:
    """What a proof command printed, kept apart from the rest of the transcript.

    Long output keeps its beginning, which has the first failure, and its end, with the summary.
    """

    def __init__(self, *, is_quiet: bool = False) -> None:
        self._is_quiet = is_quiet
        self._kept = bytearray()
        self._is_cut = False
        self.leading_folder = b""
        """A folder that will be gone, and so is taken off the paths that begin with it."""

    def hear(self, output: bytes) -> None:
        if not self._is_quiet:
            pass_on(output)
        self._kept += output
        if len(self._kept) > 2 * _AT_EACH_END:
            del self._kept[_AT_EACH_END:-_AT_EACH_END]
            self._is_cut = True

    def whole_lines(self) -> bytes:
        """Half a secret could not be masked."""
        kept = bytes(self._kept)
        if self._is_cut:
            head, tail = kept[:_AT_EACH_END], kept[_AT_EACH_END:]
            kept = head.rpartition(b"\n")[0] + b"\n(cut here)\n" + tail.partition(b"\n")[2]
        return kept.replace(self.leading_folder, b"")


def run_the_command(
    action: "Action | StoredAction", cwd: snapshot.Folder, printed: ProofOutput
) -> None:
    """Run the action's proof command in a folder. Raises Failure unless it passes."""
    proof = action.proof
    assert proof.command
    name = os.path.basename(proof.command[0])
    try:
        marker = {"RUNVIGIL_PROOF": os.urandom(8).hex()}
        check = Child(proof.command, cwd, {BOTH: printed.hear}, marker=marker)
    except LaunchError as error:
        raise no_proof(f"proof {error}") from None
    if (status := check.wait(proof.timeout, until=told_to_stop.is_set)) is None:
        check.stop(action.stop_signal, action.stop_grace)
        raise no_proof(f"proof command {name} passed its {worded(proof.timeout)} deadline")
    if status != 0:
        raise no_proof(f"proof command {name} failed: {status_reason(status)}")


class Prover:
    """Checks a proof. It is made before the worker starts, to tell new files from old."""

    def __init__(
        self,
        own_run: OwnRun,
        action: "Action | StoredAction",
        *,
        carries_on: bool = True,
        read_only_as: str | None = None,
        verify: Callable[[ProofOutput], None] | None = None,
    ) -> None:
        """With `carries_on`, a resumed run also gets credit for what earlier attempts wrote.

        `read_only_as` names an access with which nothing may change. `verify` runs the proof
        command, if that is not to run in the action's folder as the worker left it.
        """
        self._run = verify or (lambda printed: run_the_command(action, action.cwd, printed))
        self._action = action
        self._own_run = own_run
        proof, earlier = action.proof, own_run.earlier_path
        self._report = glob.escape(proof.findings) if isinstance(proof.findings, str) else None
        patterns = filter(None, [self._report, *proof.files])
        self._before = {pattern: snapshot.of_glob(pattern, action.cwd) for pattern in patterns}
        if earlier and carries_on:
            with suppress(OSError, ValueError), open(f"{earlier}/{_FILES_BEFORE}", "rb") as file:
                known = json.load(file)
                self._before = {p: known.get(p, files) for p, files in self._before.items()}
        if self._before and carries_on:
            keep_trying(self._keep_the_start)
        self._search = Search(proof.output) if proof.output else None
        self._read_only_as = read_only_as
        self._baseline: Baseline | None = None
        self._changed: list[str] = []
        if proof.limits_changes or read_only_as:
            from actions.driver import changes

            self._baseline = changes.take_baseline(own_run, action.cwd)

    def note_changes(self) -> list[str]:
        if self._baseline:
            self._changed = self._baseline.changed()
        return self._changed

    def hear(self, output: bytes) -> None:
        if self._search:
            self._search.feed(output)

    def prove(
        self,
        answer: str = "",
        check_answer: Callable[[str], object] = str,
        *,
        is_final: bool = True,
    ) -> Proved:
        """Raise unless the proof holds. Unless `is_final`, call it again or call `finish`."""
        with suppress(OSError):
            os.unlink(f"{self._own_run.folder.path}/{PROOF_OUTPUT}")
        if told_to_stop.is_set():
            raise no_proof("it was stopped before its proof was checked")
        self._check_changes(is_final)
        written = {pattern: self._written(pattern) for pattern in self._before}
        asked = filter(None, self._action.proof.files)
        files = {path: stamp for pattern in asked for path, stamp in written[pattern].items()}
        self._check_findings(answer)
        check_answer(answer)
        self.hear(b"")
        if self._search and self._search.match is None:
            raise no_proof(f"the output has no match for {self._action.proof.output}")
        verified = self._verify()
        if is_final:
            self.finish()
        action = self._action
        shared = keep_copies(self._own_run, files, action.cwd) if action.share_files else []
        if self._search and self._search.match:
            return Proved(self._search.match, matched=True, files=files, shared=shared)
        named = [path for paths in written.values() for path in paths]
        return Proved(some_files(named) or verified, files=files, shared=shared)

    def _keep_the_start(self) -> None:
        with open(f"{self._own_run.folder.path}/{_FILES_BEFORE}", "w", encoding="ascii") as file:
            file.write(json.dumps(self._before))

    def finish(self) -> None:
        """Remove the record of the start, which can be large and is only needed by a resume."""
        if self._baseline:
            self._baseline.forget()
            self._baseline = None
        with suppress(OSError):
            os.unlink(f"{self._own_run.folder.path}/{_FILES_BEFORE}")

    def _check_changes(self, is_final: bool) -> None:
        changed = self.note_changes()
        if self._baseline and not is_final:
            self._baseline.expect_more()
        if changed:
            from actions.driver import changes

            proof = self._action.proof
            changes.check(changed, proof.only_paths, proof.protect, self._read_only_as)

    def _check_findings(self, answer: str) -> None:
        if findings := self._action.proof.findings:
            from actions.driver import answers

            file = os.path.join(self._action.cwd, findings) if isinstance(findings, str) else None
            answers.check_findings(self._own_run, answer, file, self._action.share_output == "none")

    def _written(self, pattern: str) -> snapshot.Snapshot:
        shown = os.path.basename(pattern) if os.path.isabs(pattern) else pattern
        if not (present := snapshot.of_glob(pattern, self._action.cwd)):
            raise no_proof(f"no file matches {shown}")
        if not (new := snapshot.changed(self._before[pattern], present)):
            raise no_proof(f"{shown} was not written during this run")
        if not (filled := {path: present[path] for path in new if present[path][0]}):
            raise no_proof(f"{shown} is empty")
        least = self._action.proof.min_size or 1
        if (largest := max(present[path][0] for path in filled)) < least:
            has, needs = size_in_words(largest), size_in_words(least)
            if has == needs:
                has, needs = f"{largest:,} B", f"{least:,} B"
            raise no_proof(f"{shown} is only {has}, under its min_size of {needs}")
        return {path: present[path] for path in filled if present[path][0] >= least}

    def _verify(self) -> str | None:
        if not (command := self._action.proof.command):
            return None
        try:
            self._run(printed := ProofOutput())
        except Failure:
            with suppress(OSError), open(f"{self._own_run.folder.path}/{PROOF_OUTPUT}", "wb") as f:
                f.write(printed.whole_lines())
            raise
        return f"verified by {os.path.basename(command[0])}"
