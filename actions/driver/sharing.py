"""Copies the proved files into the run's folder, from where the service sends them.

So what arrives is what was proved, whatever happens to the originals while Telegram is out of
reach, and the service never opens a path that a worker could have chosen.
"""

import errno
import os
import stat
from contextlib import ExitStack, suppress

from actions.base import snapshot
from actions.driver.outcome import some_files
from actions.driver.own_run import OwnRun
from actions.keeper.files import LARGEST_SHARED, MOST_SHARED, SHARED, SPEC

_PIECE = 1 << 20
_MOST_LINKS = 40
_TO_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY


def keep_copies(
    own_run: OwnRun, files: snapshot.Snapshot, cwd: snapshot.Folder
) -> list[dict[str, object]]:
    """Copy the files, and return the fields of `runs.folder.SharedFile` for each.

    A file that cannot be copied does not fail the run.
    """
    names = [own_run.masked(os.path.basename(path)) or "file" for path in files]
    entries: list[dict[str, object]] = []
    for position, (path, stamp) in enumerate(list(files.items())[:MOST_SHARED]):
        copy = f"{own_run.folder.path}/{SHARED}/{position}"
        if left_out := _keep(own_run, path, os.fspath(cwd), stamp, copy):
            with suppress(OSError):
                os.unlink(copy)
        entries.append({"name": names[position], "size": stamp[0], **left_out})
    if rest := names[MOST_SHARED:]:
        entries.append({"name": some_files(rest), "size": 0, "left_out": "too many"})
    return entries


def _keep(own_run: OwnRun, path: str, cwd: str, stamp: list[int], copy: str) -> dict[str, str]:
    """Copy one file. Return why it is left out, if it is."""
    try:
        began_at = os.path.getmtime(f"{own_run.folder.path}/{SPEC}")
        with open(_open_without_links(path, cwd, began_at), "rb") as original:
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


def _open_without_links(path: str, cwd: str, began_at: float) -> int:
    """Open a path name by name, so that no link can be put in after a check."""
    top, rest = _trusted_beginning(path, cwd)
    names, place, links = _names(rest.lstrip("/")), os.path.realpath(top), 0
    with ExitStack() as opened:
        opened.callback(os.close, at := os.open(top, _TO_PASS_THROUGH))
        while names and links <= _MOST_LINKS:
            name = names.pop(0)
            if _may_hold_roots_links(place, cwd) and (target := _roots_link(at, name, began_at)):
                names, links = _names(target) + names, links + 1
            elif names:
                at = os.open(name, _TO_PASS_THROUGH | os.O_NOFOLLOW, dir_fd=at)
                opened.callback(os.close, at)
                place = os.path.normpath(os.path.join(place, name))
            else:
                return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=at)
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def _names(path: str) -> list[str]:
    """A path's parts, with "/" first if absolute. pathlib would slow every driver's start."""
    return ["/"] * os.path.isabs(path) + [name for name in path.split("/") if name]


def _roots_link(folder: int, name: str, began_at: float) -> str | None:
    """A link's target, if root made the link before the run, like /tmp and /var on macOS."""
    with suppress(OSError):
        target = os.readlink(name, dir_fd=folder)  # First: a link that is swapped in is new.
        link = os.lstat(name, dir_fd=folder)
        if stat.S_ISLNK(link.st_mode) and link.st_uid == 0 and link.st_ctime < began_at:
            return target
    return None


def _may_hold_roots_links(place: str, cwd: str) -> bool:
    """If the workers are root too, a link in their folder may be an earlier run's."""
    is_in_cwd = place != "/" and f"{place}/".startswith(os.path.join(os.path.realpath(cwd), ""))
    return not (is_in_cwd and os.geteuid() == 0)


def _trusted_beginning(path: str, cwd: str) -> tuple[str, str]:
    """Split a path after cwd or the home folder. Links up to there are the owner's own."""
    if not os.path.isabs(path):
        return cwd, path
    tops = (os.path.join(top, "") for top in (cwd, os.path.expanduser("~"), "/"))
    top = max((top for top in tops if path.startswith(top)), key=len)
    return top, path.removeprefix(top)
