"""Checks the evidence that is handed in. A claim that can be checked and is false is refused."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from actions.base.errors import GitError
from actions.base.refusal import Refusal
from actions.ledger import content, git_watch, watches
from actions.ledger.context import LedgerContext
from actions.runs import reconciler
from actions.runs.lookup import find_run
from store.ledger import Evidence

MOST_AT_ONCE = 50

_SHA = re.compile(r"[0-9a-fA-F]{4,64}")


async def examine(
    context: LedgerContext, claims: Sequence[str], watched: Iterable[str]
) -> list[Evidence]:
    if len(claims) > MOST_AT_ONCE:
        raise Refusal(f"That is over {MOST_AT_ONCE} pieces of evidence", "Give fewer at a time.")
    repositories = [*map(Path, watches.targets(watched, "git")), Path.cwd()]
    return [await _examine(context, claim, repositories) for claim in claims]


def blocker(text: str) -> Evidence:
    """Evidence of a blocker. Its mark ignores case, spacing and punctuation, to spot a repeat."""
    mark = content.digest(re.sub(r"\W", "", text.casefold()).encode())
    return Evidence(f"blocker:{text}", "blocker", mark=mark, counts_as=["blocker"])


async def _examine(context: LedgerContext, claim: str, repositories: Sequence[Path]) -> Evidence:
    text = context.text(claim, "--evidence")
    match claim.strip().split(":", 1):
        case ["file", path]:
            return _file(text, path.strip())
        case ["commit", sha]:
            return _commit(text, sha.strip(), repositories)
        case ["run", run_id]:
            return await _run(context, text, run_id.strip())
        case ["blocker", what]:
            return blocker(context.text(what, "The blocker"))
    return Evidence(text, "unverified")


def _file(text: str, given: str) -> Evidence:
    path = os.path.abspath(os.path.expanduser(given))
    found = content.of_file(path)
    if found.substance == content.EMPTY.substance:
        cause = "That file is empty" if os.path.isfile(path) else "No such file"
        raise Refusal(cause, "Name a file that holds the work.", given)
    mark = f"{content.digest(os.fsencode(os.path.realpath(path)))}{found.substance} {found.exact}"
    at = max(os.path.getmtime(path), 1)  # Archives and builds set 0, which would mean "unknown".
    return Evidence(text, "checked", mark=mark, counts_as=["deliverable", "file"], at=at)


def _commit(text: str, sha: str, repositories: Sequence[Path]) -> Evidence:
    if not _SHA.fullmatch(sha):
        raise Refusal("Not a commit's hash", "Give what git rev-parse HEAD prints.", sha)
    for folder in repositories:
        if full := git_watch.commit_named(folder, sha):
            try:
                counts_as = git_watch.progress_between(
                    folder, git_watch.commit_named(folder, f"{full}^"), full
                )
                at = git_watch.committed_at(folder, full)
            except GitError:
                remedy = "Fetch what the clone lacks, or give other evidence."
                raise Refusal("git cannot read that commit", remedy, sha) from None
            return Evidence(text, "checked", mark=full, counts_as=counts_as, at=at)
    raise Refusal("No such commit", "Run this in its repository, or watch that with git:DIR.", sha)


async def _run(context: LedgerContext, text: str, run_id: str) -> Evidence:
    run = await find_run(context.store.read, run_id)
    run = (await reconciler.reconcile_one(context.store, run, mark_failed=False)).run
    if run.is_open:
        return Evidence(text, "unverified")
    if run.state != "completed":
        raise Refusal(f"{run.run_id} {run.state}", "Only a completed run is evidence of work.")
    return replace(watches.completed(run), text=text, source="given")
