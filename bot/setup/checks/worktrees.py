"""Whether an action could make its worktree and set it up."""

import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path

from actions.base.errors import GitError
from actions.base.git import git
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import setup
from actions.driver.outcome import Failure
from actions.driver.worktree import repository_of, start_of
from actions.kinds.pipeline.action import PipelineAction
from bot.setup.checks.context import CheckContext
from bot.setup.diagnosis import Diagnosis


async def of_pipelines(context: CheckContext) -> AsyncIterator[Diagnosis]:
    for name, action in context.actions(PipelineAction).items():
        for fault in worktree_faults(name, action, context) if action.worktree else ():
            yield fault


def worktree_faults(name: str, keys: WorktreeKeys, context: CheckContext) -> Iterator[Diagnosis]:
    action = keys.with_choices(keys.first_choices)
    remedy = "It needs git, and a cwd with a first commit."
    try:
        repository = repository_of(action.cwd)
        remedy = f"See base and copy in actions.{name}."
        start_of(repository, action)
        setup.to_copy(repository, action)
    except Failure as failure:
        yield Diagnosis("error", f"{name}: {failure.reason}", remedy)
    if action.setup:
        program, path = action.setup[0], context.search_path.of(action)
        if not shutil.which(action.cwd / program if "/" in program else program, path=path.value):
            yield path.lacks(f"{name} (setup)", program)


def proof_faults(name: str, keys: WorktreeKeys) -> Iterator[Diagnosis]:
    """A proof's program that git ignores, so that only `setup` or `copy` could bring it."""
    action = keys.with_choices(keys.first_choices)
    program = (action.proof.command or [""])[0]
    if action.setup or "/" not in program or os.path.isabs(program):
        return
    with suppress(Failure, GitError):
        repository = repository_of(action.cwd)
        git(action.cwd, "check-ignore", "--quiet", "--", program)  # Fails unless it is ignored.
        path = Path(os.path.normpath(action.cwd.resolve() / program))
        copied = setup.to_copy(repository, action)
        if not any(path.is_relative_to(repository / each) for each in copied):
            text = f"{name}: git ignores {program}, so a new worktree lacks it"
            remedy = (
                f"Add a setup that makes it to actions.{name}: see docs/reference/worktrees.md."
            )
            yield Diagnosis("error", text, remedy)
