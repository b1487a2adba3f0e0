"""Whether each pipeline with a worktree has a repository."""

from collections.abc import Iterator

from actions.catalogue.checks import Diagnosis, Installation
from actions.driver.worktree_checks import worktree_faults
from actions.kinds.pipeline.action import PipelineAction


def _have_repositories(installation: Installation) -> Iterator[Diagnosis]:
    for name, action in installation.actions(PipelineAction).items():
        if action.worktree:
            yield from worktree_faults(name, action, installation)


CHECKS = {"cycles": _have_repositories}
"""Under the name that 0.1.0 gave it in the JSON."""
