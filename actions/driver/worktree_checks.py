"""For `doctor`: whether an action could make its worktree and set it up."""

import shutil
from collections.abc import Iterator

from actions.catalogue.checks import Diagnosis, Installation
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import setup
from actions.driver.outcome import Failure
from actions.driver.worktree import repository_of, start_of


def worktree_faults(
    name: str, keys: WorktreeKeys, installation: Installation
) -> Iterator[Diagnosis]:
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
        program, path = action.setup[0], installation.search_path.of(action)
        if not shutil.which(action.cwd / program if "/" in program else program, path=path.value):
            yield path.lacks(f"{name} (setup)", program)
