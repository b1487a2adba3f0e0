"""Vets agents' commits: what fails them outright, their proof, and the cautions that they earn."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from actions.base import globs
from actions.base.git import changed_paths
from actions.base.phrases import size_in_words
from actions.catalogue.launch import Launch
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import changes
from actions.driver.context import DriverContext
from actions.driver.outcome import Failure, Unproved, some_files
from actions.driver.own_run import say
from actions.driver.proof import ProofOutput
from actions.driver.vetting import bases, cautions, history
from actions.driver.vetting.awareness.signs import signs
from actions.driver.vetting.history import History
from actions.driver.vetting.suite.places import is_a_test
from actions.driver.vetting.suite.restoring import Suite, touched
from actions.driver.vetting.trial import Trial
from actions.driver.worktree import Worktree
from store.cause import FAILED_BEFORE, Cause
from store.report import Report

_TRIES_IF_ONLY_ADDED = 3
"""Where a branch only adds to the tests, a flaky one is likelier than a cheat."""


class Vetting:
    def __init__(self, context: DriverContext, tree: Worktree, keys: WorktreeKeys) -> None:
        self._context, self.tree, self._keys = context, tree, keys
        self._proof = context.launch.action.proof
        self._folder = self._from_the_top(context.launch.action.cwd)
        self._trial = Trial(context, tree, keys, self._folder or "")
        self._failure_of_the_base = ""
        self._start = ""
        """Where this run's own work begins."""
        self._inspected = ""
        self.has_offended = False

    @property
    def _base(self) -> str:
        """Where the agents' work begins. For a step, that is where its pipeline's branch began."""
        host, own = self._context.launch.host, self._context.progress.base
        return host.base if host and host.repository == self.tree.repository else own or ""

    @property
    def _objects(self) -> Path:
        """A repository with all the commits. Only the clone has those that are not published."""
        return self.tree.path if self.tree.path.exists() else self.tree.repository

    def check_the_base(self) -> None:
        """Learn whether the proof fails before any work. It often does, so that stops nothing."""
        self._start = self._context.progress.base or self.tree.snapshot()
        self._note_an_unpublished_base()
        if not self._proof.command or self._folder is None:
            return
        context, keys = self._context, self._keys
        proved = self.tree.repository, self._base, self._folder, self._proof.command
        memory = bases.memory_of(context.state_dir, *proved, keys.cwd, keys.setup, keys.copy)
        if (signature := bases.recall(memory)) is None:
            phase = context.progress.phase
            context.report(Report(phase="checking its base"))
            failed = self._trial.of_the_base(self._base)
            context.amend(phase=phase)
            bases.keep(memory, signature := failed.signature if failed else "")
            say(f"before the work, the proof {f'fails: {failed.first}' if failed else 'holds'}")
        self._failure_of_the_base = signature

    def inspect(self, commit: str) -> None:
        """Note the cautions that need no proof. Raises Failure for what no branch may hold."""
        if commit == self._inspected:
            return
        commits = History(self._objects, self._base, commit)
        self._note_what_it_holds(commits, commit)
        try:
            self._check_the_protected(commit)
            if leaking := commits.with_a_secret(self._context.spec.secrets, self._keys):
                reason = "it put a secret in a commit, so its branch must not be published"
                raise Unproved(Cause.FORBIDDEN_CHANGE, reason, some_files(leaking))
        except Failure:
            self.has_offended = True
            raise
        self._inspected = commit

    def is_cleared(self) -> bool:
        """Whether the branch may be offered, as the run leaves it."""
        with suppress(Failure):
            self.inspect(self.tree.head())
        return not self.has_offended

    def verifier(self, commit: Callable[[], str]) -> Callable[[ProofOutput], None] | None:
        """What a `Prover` runs for the proof command, unless that is for another folder."""
        return None if self._folder is None else lambda printed: self._prove(commit(), printed)

    def _prove(self, commit: str, printed: ProofOutput) -> None:
        """Run the proof command on a commit, and again with the owner's tests if they differ."""
        context = self._context
        context.amend(failed_before=None)
        cautions.withdraw(context, "tests-changed")
        say("checking the proof in a fresh clone, which has the commits, copy and setup")
        if failed := self._trial.of_the_work(commit, printed):
            if failed.signature == self._failure_of_the_base:
                context.report(Report(failed_before=failed.signature))
                failed.failure.reason = f"{failed.failure.reason}{FAILED_BEFORE}"
            raise failed.failure
        if self._holds_with_the_tests_of(self._base, commit) and self._has_newer_tests():
            self._holds_with_the_tests_of(self._start, commit)

    def _has_newer_tests(self) -> bool:
        """Whether earlier steps have written tests, which this one must not weaken either."""
        return self._start != self._base and bool(self._tests(self._base, self._start).restored)

    def _tests(self, base: str, commit: str) -> Suite:
        where = self._folder or "", self._proof.command or (), self._proof.tests
        return touched(self._objects, base, commit, *where)

    def _holds_with_the_tests_of(self, base: str, commit: str) -> bool:
        if not (tests := self._tests(base, commit)).restored:
            return True
        say("checking the proof again, with the tests as they were")
        for _ in range(_TRIES_IF_ONLY_ADDED if tests.weakens_nothing else 1):
            failed = self._trial.with_the_old_tests(commit, base, tests.restored)
            if not failed or tests.excuses(failed.output):
                return True
            first_failure = failed.first
        text = "the proof fails with the tests as they were"
        files = [test.path for test in tests.restored]
        cautions.note(self._context, "tests-changed", text, files, first_failure)
        return False

    def doubt_the_test_steps(self, steps: Sequence[Launch]) -> None:
        """Note a command step that has passed on changed tests. It may be unsafe to run again."""
        commit = self.tree.snapshot()
        for step in steps:
            where = self._from_the_top(step.action.cwd) or "", step.action.argv, self._proof.tests
            tests = touched(self._objects, self._base, commit, *where)
            if tests.restored and not tests.weakens_nothing:
                text = f"{step.name} passed on changed tests, and no proof.command runs it on yours"
                cautions.note(
                    self._context, "tests-changed", text, [t.path for t in tests.restored]
                )
                return

    def has_changed(self, commit: str) -> bool:
        return bool(changed_paths(self._objects, "diff-tree", "-r", self._start, commit))

    def _note_what_it_holds(self, commits: History, commit: str) -> None:
        context = self._context
        cautions.withdraw(context, "test-aware")
        if found := signs(self._objects, self._base, commit, self._is_a_test):
            files = [*dict.fromkeys(sign.path for sign in found)]
            cautions.note(context, "test-aware", f"new code {found[0].what}", files, found[0].line)
        if large := commits.large_files():
            text = f"it committed over {size_in_words(history.LARGE)} in one file"
            cautions.note(context, "large-file", text, large)

    def _note_an_unpublished_base(self) -> None:
        """Only the run that begins at the owner's commits does, and not a step or an offer."""
        launch = self._context.launch
        if launch.on_branch or (launch.host and launch.host.on.run != self._context.folder.number):
            return
        if count := history.unpublished(self.tree.repository, self._base):
            commits = "1 commit" if count == 1 else f"{count:,} commits"
            text = f"the branch holds {commits} of yours that no remote has"
            cautions.note(self._context, "unpublished-base", text)

    def _check_the_protected(self, commit: str) -> None:
        """A step has no branch of its own, and its `Prover` checks what it has changed."""
        launch, start = self._context.launch, self._context.progress.base
        lists = [(self._folder, self._proof.protect)]
        if on := launch.on_branch:
            lists.append((self._from_the_top(on.cwd), on.protect))
        for folder, protect in lists:
            if start and protect and folder is not None:
                paths = History(self._objects, start, commit).paths
                changes.check([os.path.relpath(p, folder or ".") for p in paths], protect=protect)

    def _is_a_test(self, path: str) -> bool:
        from_cwd = os.path.relpath(path, self._folder or ".")
        return is_a_test(path) or bool(globs.guarded([from_cwd], self._proof.tests))

    def _from_the_top(self, cwd: Path) -> str | None:
        """A folder of the worktree or of the owner's checkout. None if it is in neither."""
        for top in (self.tree.path.resolve(), self.tree.repository):
            if cwd.resolve().is_relative_to(top):
                return "/".join(cwd.resolve().relative_to(top).parts)
        return None
