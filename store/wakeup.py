"""A named pipe with which one process wakes another.

A wakeup carries no news, only a hint of where to look. It may be lost, so every listener also looks
on a timer. The keeper imports this module: keep it to the standard library.
"""

import os
import stat

SERVICE_WAKEUP = "wake"


def listen(path: str) -> int:
    """Return a descriptor that becomes readable at a wakeup."""
    if os.path.exists(path) and not stat.S_ISFIFO(os.stat(path).st_mode):
        os.unlink(path)  # Restoring a backup can turn a pipe into a plain file.
    if not os.path.exists(path):
        os.mkfifo(path, 0o600)
    # Holding the writing end too keeps the pipe from reading as closed between wakeups.
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


def wake(path: str, hint: str = "*") -> None:
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, f"{hint}\n".encode())
        finally:
            os.close(pipe)
    except OSError:
        pass  # Nobody listens, or the listener has wakeups enough waiting.


def hints(pipe: int) -> set[str]:
    return set(os.read(pipe, 1 << 16).decode(errors="replace").split())
