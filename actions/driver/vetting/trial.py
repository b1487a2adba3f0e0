"""Runs a proof command on a commit, in a fresh clone that has only what `copy` and `setup` add.

The run's deadline is for its work and one proof, so it is on hold for all else that happens here.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from actions.base import snapshot
from actions.base.assertion import failing_assertion
from actions.base.git import git, listed
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import setup
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, stop_if_told
from actions.driver.proof import ProofOutput, run_the_command
from actions.driver.proof_reach import Reach
from actions.driver.vetting.suite.restoring import Restored
from actions.driver.worktree import Worktree
from actions.runs.folder import TRIAL, WORKTREE

_DIFFERS_EACH_TIME = re.compile(
    r"0x[\da-f]+|(/tmp|/var/folders)/\S+|\d[\d.:T-]*\d ?(m?s|Z)\b|\d+\.\d+|(?<=:)\d+|(?<=ok )\d+"
)


@dataclass(frozen=True, slots=True)
class ProofFailure:
    failure: Failure
    output: str
    """Masked."""
    command: list[str] | None

    @property
    def first(self) -> str:
        return " ".join(failing_assertion(self.output)) or self.failure.reason or ""

    @property
    def signature(self) -> str:
        """The same for two runs that fail first in the same way."""
        lasting = failing_assertion(_DIFFERS_EACH_TIME.sub("", self.output))
        facts = self.command, self.failure.reason, lasting
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Trial:
    context: DriverContext
    tree: Worktree
    keys: WorktreeKeys
    folder: str
    """Where the proof runs, from the repository's top."""

    def of_the_work(self, commit: str, printed: ProofOutput) -> ProofFailure | None:
        with self._clone_at(commit) as fresh:
            with self.context.on_hold():
                setup.for_one_use(fresh, self.keys)
            self._bring_the_products(fresh)
            return self._run(fresh, printed)

    def of_the_base(self, base: str) -> ProofFailure | None:
        with self.context.on_hold(), self._clone_at(base) as fresh:
            return self._set_up(fresh) or self._run(fresh, ProofOutput(is_quiet=True))

    def with_the_old_tests(
        self, commit: str, base: str, tests: Sequence[Restored]
    ) -> ProofFailure | None:
        with self.context.on_hold(), self._clone_at(commit) as fresh:
            _restore(fresh, base, [test for test in tests if not test.after_setup])
            if failed := self._set_up(fresh):
                return failed
            _restore(fresh, base, tests)  # Set-up runs the branch's code, which may undo it.
            self._bring_the_products(fresh)
            return self._run(fresh, ProofOutput())

    def _set_up(self, fresh: Worktree) -> ProofFailure | None:
        try:
            setup.for_one_use(fresh, self.keys)
        except Failure as failure:
            return self._failed(failure, ProofOutput())
        return None

    def _run(self, fresh: Worktree, printed: ProofOutput) -> ProofFailure | None:
        printed.leading_folder = bytes(fresh.path.resolve()) + b"/"
        try:
            run_the_command(self.context.launch.action, fresh.path / self.folder, printed)
        except Failure as failure:
            return self._failed(failure, printed)
        return None

    def _failed(self, failure: Failure, printed: ProofOutput) -> ProofFailure:
        stop_if_told()
        output = printed.whole_lines().decode(errors="replace")
        command = self.context.launch.action.proof.command
        return ProofFailure(failure, self.context.own_run.masked(output) or "", command)

    def _bring_the_products(self, fresh: Worktree) -> None:
        """Copy what the proof names as the work's result, which git may well ignore."""
        proof, source = self.context.launch.action.proof, self.tree.path / self.folder
        report = [proof.findings] if isinstance(proof.findings, str) else []
        for path in [*report, *(p for each in proof.files for p in snapshot.find(each, source))]:
            target = Path(os.path.normpath(fresh.path / self.folder / path))
            if target.is_relative_to(fresh.path) and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source / path, target)

    @contextmanager
    def _clone_at(self, commit: str) -> Iterator[Worktree]:
        context, tree, folder = self.context, self.tree, self.context.folder.path
        with TemporaryDirectory(prefix=TRIAL, dir=folder, ignore_cleanup_errors=True) as scratch:
            fresh = replace(tree, place=str(Path(scratch, WORKTREE).relative_to(context.state_dir)))
            fresh.check_out(commit, tree.path)
            yield fresh
        reach = Reach(tree, tree.path / self.folder, context.launch.environment)
        command = context.launch.action.proof.command or ()
        if self.keys.setup and reach.shares_an_install(self.keys.setup, command):
            with self.context.on_hold():
                setup.run_again(tree, self.keys)


def _restore(fresh: Worktree, base: str, tests: Sequence[Restored]) -> None:
    """Put files back as the base has them, in a commit, since a proof may look at `git status`."""
    top, known = fresh.path, set(listed(fresh.path, "ls-tree", "-r", "--name-only", base))

    def on_paths(*command: str, paths: Sequence[str]) -> None:
        if paths:
            given = "--pathspec-from-file=-", "--pathspec-file-nul"
            git(top, *command, *given, env={"GIT_LITERAL_PATHSPECS": "1"}, stdin="\0".join(paths))

    added = [test.path for test in tests if test.path not in known]
    on_paths("rm", "--quiet", "--force", "--ignore-unmatch", paths=added)
    on_paths("checkout", "--quiet", base, paths=[test.path for test in tests if test.path in known])
    spliced = {test.path: test.content for test in tests if test.content is not None}
    for path, content in spliced.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).unlink(missing_ok=True)
        (top / path).write_bytes(content)
    on_paths("add", "--force", paths=[*spliced])
    git(top, "commit", "--quiet", "--allow-empty", "-m", "Restore the tests", env=fresh.identity())
