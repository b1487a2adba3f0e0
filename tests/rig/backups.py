"""The ways in which an owner copies a state folder, and puts it back."""

import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from bot.settings.copies import Copies
from store import watermarks

_RESTIC = "restic -q --no-cache -r repo --password-command 'echo secret'"
_ANEW = "rm -rf state; mkdir -m 700 state"


@dataclass(frozen=True)
class Way:
    name: str
    taking: str | None
    """A shell script, or None for `state save`."""
    putting_back: str
    needs: str = "sh"

    def take(self, machine):
        if not shutil.which(self.needs):
            pytest.skip(f"it needs {self.needs}")
        if self.taking:
            _sh(machine, self.taking)
        else:
            assert machine.run("state", "save", "copy.tgz").returncode == 0

    def put_back(self, machine):
        _sh(machine, self.putting_back)


SAVED = Way("saved", None, f"{_ANEW}; tar -xf copy.tgz -C state")
BY_THE_GUIDE = Way("by the guide", None, f"mv state old; {_ANEW}; tar -xf copy.tgz -C state")
SAVED_OVER = Way("saved, over it", None, "tar -xf copy.tgz -C state")
DATABASE_ALONE = Way(
    "database", None, "rm state/runvigil.db*; tar -xf copy.tgz -C state runvigil.db"
)
DATABASE_LOST = Way("no database", "true", "rm state/runvigil.db*")
COPIED = Way("cp", "cp -a state copy", "rm -rf state; cp -a copy state")
COPIED_OVER = Way("cp, over it", "cp -a state copy", "cp -a copy/. state")
HOME_OVER = Way(
    "the home, over it", "mkdir copy; cp -a state .local copy", "cp -a copy/state copy/.local ."
)
RSYNC = Way("rsync", "rsync -a state/ copy", "rsync -aI --delete copy/ state", "rsync")
RESTIC = Way(
    "restic, over it",
    f"{_RESTIC} init; {_RESTIC} backup state",
    f"find state -type p -delete; {_RESTIC} restore latest --target .",
    "restic",
)


def each_of(*ways):
    return pytest.mark.parametrize("way", ways, ids=[way.name for way in ways])


@contextmanager
def frozen(*processes):
    """So that none of them meets a restore that is half done."""
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        if number == signal.SIGSTOP:
            yield


def forget(machine):
    """Make it a new machine, which knows nothing of any earlier store."""
    shutil.rmtree(machine.home / watermarks.FOLDER, ignore_errors=True)


def forgetting_the_spare_home(machine):
    """Return what removes this machine's watermarks and settings from folders that others share."""
    [(lineage,)] = machine.rows("SELECT value ->> 'lineage' FROM marks WHERE name = 'residence'")

    def forget_them():
        for path in list(Path(watermarks.SPARE_HOME, watermarks.FOLDER).glob(f"*/*{lineage}")):
            shutil.rmtree(path.parent if path.is_symlink() else path)
        for copy in Copies(machine.file).paths:
            copy.unlink()

    return forget_them


def _sh(machine, script):
    subprocess.run(["sh", "-ec", script], cwd=machine.home, env=machine.env, check=True)
