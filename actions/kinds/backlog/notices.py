"""What a backlog tells before its end."""

from store.outbox import Notice


class TaskFailed(Notice, kind="task_failed"):
    """About the task's run. The backlog goes on."""
