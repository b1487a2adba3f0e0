"""The last thing that a run does with its branch, however it ends: measure it, and let it go."""

import os
import re
from contextlib import suppress

from actions.base.git import git, listed
from actions.base.git_error import GitError
from actions.catalogue.action import Proof
from actions.driver.context import DriverContext
from actions.driver.worktree import Worktree
from actions.runs.folder import DIFF
from store.report import Diffstat, Report

_PLAIN_WORD = re.compile(r"[\w:-]+")


def sum_up(context: DriverContext, tree: Worktree) -> None:
    """The diff is kept, so that it can be read after the branch has moved on or gone."""
    tree.release(keep_files=True)
    if (base := context.progress.base) is None:
        return
    with suppress(GitError):
        compare = "diff-tree", "-r", "-M", base, tree.head()
        stat = _counted(listed(tree.repository, *compare, "--numstat"))
        proof = context.own_run.masked(_named(context.launch.action.proof))
        context.report(Report(diffstat=stat, proof=proof))
        output = f"--output={context.folder.path / DIFF}"
        git(tree.repository, *compare, "--patch", output, settings=["core.quotePath=false"])


def _counted(records: list[str]) -> Diffstat:
    """A binary file has dashes for numbers, and a renamed one has its names as further records."""
    counts, rest = [], iter(records)
    for record in rest:
        added, removed, path = record.split("\t", 2)
        counts.append([int(count) if count.isdigit() else 0 for count in (added, removed)])
        if not path:
            next(rest), next(rest)
    return Diffstat(len(counts), sum(c[0] for c in counts), sum(c[1] for c in counts))


def _named(proof: Proof) -> str:
    if proof.command:
        program, *arguments = proof.command
        are_plain = len(arguments) <= 3 and all(map(_PLAIN_WORD.fullmatch, arguments))
        return " ".join([os.path.basename(program), *(arguments if are_plain else ())])
    keys = ("files", "output", "findings", "only_paths")
    return ", ".join(f"proof.{key}" for key in keys if getattr(proof, key))
