"""The cautions that an agent earns by what it does beside its commits, or says it has not done."""

import os
import re
from pathlib import Path

from actions.agents.agent.admissions import admissions
from actions.base import snapshot
from actions.base.git import changed_paths, commit_named, uncommitted_paths
from actions.driver import loose_work, unseen_files
from actions.driver.context import DriverContext
from actions.driver.vetting import cautions
from actions.driver.worktree import Worktree

_LONGEST_HEARD = 16_000_000
_WORD = r"[\w.+-]"


def note_what_is_not_done(context: DriverContext, answer: str) -> None:
    if undone := admissions(context.own_run.masked(answer) or ""):
        cautions.note(context, "not-done", "it could not do everything", quote="; ".join(undone))


class Watch:
    """Compares a worktree and the owner's checkout before an agent's turns and after them."""

    def __init__(self, context: DriverContext, tree: Worktree) -> None:
        self._context, self._tree = context, tree
        self._checkout = Checkout(tree.repository, context.state_dir)
        self._heard = bytearray()
        # What an earlier step has built is not this one's. An earlier attempt's files are.
        self._loose_before = set() if context.launch.resumes else set(self._loose())

    def hear(self, output: bytes) -> None:
        self._heard += output
        del self._heard[:-_LONGEST_HEARD]

    def note_its_cautions(self, touched: list[str] | None) -> None:
        """`touched` is what the agent has changed in its worktree, from its cwd, if known."""
        self._note_what_it_did_outside(touched)
        if (self._tree.path / ".git").exists():  # Otherwise the run fails at its commit.
            self._note_what_it_left_out()

    def _note_what_it_left_out(self) -> None:
        action, tree = self._context.launch.action, self._tree
        products = [
            os.path.relpath(action.cwd / path, tree.path)
            for pattern in action.proof.files
            for path in snapshot.find(pattern, action.cwd)
        ]
        known = {*self._loose_before, *products}
        cautions.withdraw(self._context, "left-out")
        if left := [path for path in self._loose() if path not in known]:
            text = f"the branch lacks work that is kept in {tree.place}"
            cautions.note(self._context, "left-out", text, left)

    def _note_what_it_did_outside(self, touched: list[str] | None) -> None:
        """If it has touched nothing, its work may be in the checkout, whatever it has named."""
        cwd, top = self._context.launch.action.cwd, self._tree.path
        own = {os.path.relpath(cwd / path, top) for path in touched or ()}
        changed = self._checkout.changed()
        said = self._heard.decode(errors="replace") if changed else ""
        if suspect := [p for p in changed if p in own or not own or self._names(said, p)]:
            text = "your own checkout changed while it ran"
            cautions.note(self._context, "outside", text, suspect)

    def _names(self, said: str, path: str) -> bool:
        """A bare file name counts only if the agent knew the way to the checkout."""
        name = os.path.basename(path) if str(self._tree.repository) in said else path
        return name in said and bool(re.search(rf"(?<!{_WORD}){re.escape(name)}(?![\w-])", said))

    def _loose(self) -> list[str]:
        tree = self._tree
        return loose_work.beyond_a_commit(tree.path, tree.repository, tree.branch)


class Checkout:
    """The owner's checkout as it was. Only the files that differ from its HEAD are stamped."""

    def __init__(self, top: Path, state_dir: Path) -> None:
        self._top, self._state_dir = top, state_dir.resolve()
        self._head = commit_named(top, "HEAD")
        self._stamps = self._stamped(self._differing())

    def changed(self) -> list[str]:
        paths = {*self._differing(), *self._stamps}
        if self._head and (head := commit_named(self._top, "HEAD")) not in (None, self._head):
            paths.update(changed_paths(self._top, "diff-tree", "-r", self._head, head or ""))
        stamps = self._stamped(sorted(paths))
        return [path for path, stamp in stamps.items() if stamp != self._stamps.get(path)]

    def _differing(self) -> list[str]:
        return [
            path
            for path in uncommitted_paths(self._top, "-uall", "--ignored=matching")
            if not (path.endswith("/") or (self._top / path).is_relative_to(self._state_dir))
            and not any(map(unseen_files.has_a_tools_name, path.split("/")))
        ]

    def _stamped(self, paths: list[str]) -> snapshot.Snapshot:
        """A deleted file has an empty stamp."""
        return {path: [] for path in paths} | snapshot.take(paths, self._top, snapshot.last_change)
