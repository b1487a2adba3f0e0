"""Whether each backlog has tasks that can be run. The rest is checked as for any cycle."""

from collections.abc import Iterator
from contextlib import suppress

from actions.agents.backlog import tasks
from actions.agents.backlog.action import BacklogAction
from actions.base.owner_files import UnreadableFile
from actions.catalogue.checks import RELATIVE_PATHS, Diagnosis, Installation


def _have_their_tasks(installation: Installation) -> Iterator[Diagnosis]:
    for name, action in installation.actions(BacklogAction).items():
        with suppress(UnreadableFile):  # The check of the agents reports that.
            found = [*map(tasks.read, tasks.find(action.tasks))]
            for task in found:
                if task.fault:
                    yield Diagnosis("error", f"{name}: {task.fault}", "Its other tasks can run.")
            if not found:
                remedy = f"Write one, or fix actions.{name}.tasks. {RELATIVE_PATHS}"
                yield Diagnosis("warning", f"{name}: no file matches {action.tasks.name}", remedy)


CHECKS = {"cycles": _have_their_tasks}
