"""A folder that is followed when it is renamed. The keeper imports this: standard library only."""

import fcntl
import os
import sys


def is_at(file: int, path: str) -> bool:
    """Whether an open file is still the one at `path`."""
    try:
        return os.path.samestat(os.fstat(file), os.stat(path))
    except OSError:
        return False


class PinnedFolder:
    """An open folder, whose current path can be asked for."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)

    @property
    def path(self) -> str:
        """The folder's current path, or its last one if it has been removed."""
        own = self._descriptor
        if not is_at(own, self._path) and is_at(own, moved := self._ask_the_kernel()):
            self._path = moved
        return self._path

    def close(self) -> None:
        os.close(self._descriptor)

    def _ask_the_kernel(self) -> str:
        if sys.platform == "darwin":
            answer = fcntl.fcntl(self._descriptor, fcntl.F_GETPATH, bytes(1024))
            return os.fsdecode(answer.partition(b"\0")[0])
        return os.readlink(f"/proc/self/fd/{self._descriptor}")
