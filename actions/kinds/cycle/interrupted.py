"""Gives a resumed part the files that its last attempt left."""

from contextlib import suppress

from actions.base.git import commit_named, git
from actions.base.git_error import GitError
from actions.driver.child_runs import ChildRuns
from actions.driver.transcript import say
from actions.driver.worktree import BRANCHES, Worktree
from actions.keeper import files
from actions.kinds.agent.roles import MOST_PARTS
from actions.runs.folder import Spec
from store import steps

BRIEF = (
    "\n\n## Work so far\n\nAn earlier attempt at your part did not finish. What it had done is in "
    "the folder, uncommitted: check it, and go on from there."
)


class InterruptedParts:
    def __init__(self, children: ChildRuns) -> None:
        self._children = children
        self._seen: set[int] = set()

    async def restore(self, part: int, own: Worktree) -> str:
        """Return what its worker must know of them."""
        branch = None if _slot(part) in self._seen else await self._branch_of(part)
        self._seen.add(_slot(part))
        commit = branch and commit_named(own.path, f"refs/heads/{branch}")
        if not commit:
            return ""
        try:
            git(own.path, "merge", "--squash", "--ff", commit, env=own.identity())
        except GitError:
            with suppress(GitError):
                git(own.path, "reset", "--merge")
            say(f"{branch} is left out, since it conflicts with the parts that are done")
            return ""
        return BRIEF if git(own.path, "diff", "--cached", "--name-only") else ""

    async def _branch_of(self, part: int) -> str | None:
        """A run in between may have stopped before it came to this part."""
        context, db = self._children.context, self._children.store.read
        spec: Spec | None = context.spec
        while spec and (resumes := spec.job.get("resumes")):
            for step, child in reversed(await steps.with_children(db, resumes["run"])):
                if _slot(step.position) == _slot(part) and child:
                    is_its_own = (child.branch or "").startswith(BRANCHES)
                    return child.branch if is_its_own else None
            spec = context.folder_of(resumes["run"]).read(files.SPEC, Spec)
        return None


def _slot(number: int) -> int:
    """Repairs are numbered on, and a new one takes over from the last."""
    return min(number, MOST_PARTS + 1)
