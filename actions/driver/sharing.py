"""Copies the proved files into the run's folder, from where the service sends them.

So what arrives is what was proved, whatever happens to the originals while Telegram is out of
reach, and the service never opens a path that a worker could have chosen.
"""

import errno
import os
from contextlib import ExitStack, suppress

from actions.base import snapshot
from actions.driver.outcome import some_files
from actions.driver.own_run import OwnRun
from actions.keeper.files import LARGEST_SHARED, MOST_SHARED, SHARED

_PIECE = 1 << 20
_TO_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY


def keep_copies(
    own_run: OwnRun, files: snapshot.Snapshot, cwd: snapshot.Folder
) -> list[dict[str, object]]:
    """With the fields of `runs.folder.SharedFile`. One that cannot be copied fails no run."""
    names = [own_run.masked(os.path.basename(path)) or "file" for path in files]
    entries: list[dict[str, object]] = []
    for position, (path, stamp) in enumerate(list(files.items())[:MOST_SHARED]):
        copy = f"{own_run.folder.path}/{SHARED}/{position}"
        if left_out := _keep(path, os.fspath(cwd), stamp, copy):
            with suppress(OSError):
                os.unlink(copy)
        entries.append({"name": names[position], "size": stamp[0], **left_out})
    if rest := names[MOST_SHARED:]:
        entries.append({"name": some_files(rest), "size": 0, "left_out": "too many"})
    return entries


def _keep(path: str, cwd: str, stamp: list[int], copy: str) -> dict[str, str]:
    """Return why it is left out, if it is."""
    try:
        with open(_open_without_links(path, cwd), "rb") as original:
            if stamp[0] > LARGEST_SHARED:
                return {"left_out": "too large"}
            if snapshot.last_write(original.fileno()) == stamp:
                os.makedirs(os.path.dirname(copy), mode=0o700, exist_ok=True)
                with open(copy, "wb") as kept:
                    while kept.tell() <= stamp[0] and (piece := original.read(_PIECE)):
                        kept.write(piece)
            is_as_proved = snapshot.last_write(original.fileno()) == stamp
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            return {"left_out": "link"}
        return {"left_out": "fault", "fault": error.strerror or "unknown error"}
    return {} if is_as_proved and os.path.exists(copy) else {"left_out": "changed"}


def _open_without_links(path: str, cwd: str) -> int:
    """A name at a time, so that no link can be put in between a check and the opening."""
    top, rest = _trusted_beginning(path, cwd)
    *folders, name = filter(None, rest.split("/"))
    with ExitStack() as opened:
        opened.callback(os.close, at := os.open(top, _TO_PASS_THROUGH))
        for folder in folders:
            at = os.open(folder, _TO_PASS_THROUGH | os.O_NOFOLLOW, dir_fd=at)
            opened.callback(os.close, at)
        return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=at)


def _trusted_beginning(path: str, cwd: str) -> tuple[str, str]:
    """The way to the action's folder, or to the home folder, is the owner's own, links and all."""
    if not os.path.isabs(path):
        return cwd, path
    tops = (os.path.join(top, "") for top in (cwd, os.path.expanduser("~"), "/"))
    top = max((top for top in tops if path.startswith(top)), key=len)
    return top, path.removeprefix(top)
