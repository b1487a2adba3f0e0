"""The driver's run folder, which is followed if the state folder is moved."""

from pathlib import Path

from actions.driver.retrying import keep_trying
from actions.runs.folder import RunFolder
from store.pinned import PinnedFolder


class OwnFolder(RunFolder):
    def __init__(self, pinned: PinnedFolder) -> None:
        self._pinned = pinned

    @property
    def path(self) -> Path:
        return Path(self._pinned.path)

    def leave_answer(self, text: str) -> None:
        keep_trying(super().leave_answer, text)
