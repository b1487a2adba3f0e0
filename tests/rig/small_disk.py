"""A state folder on a disk that can really be filled: a tmpfs that only one process tree sees."""

import errno
import functools
import itertools
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

from tests.rig.bot_api import BotApi
from tests.rig.installation import CHECKOUT
from tests.rig.machine import Machine


def mounting(folder, megabytes=4, inodes=200):
    """The words to put before a command, or None where private mounts are not permitted."""
    folder.mkdir(exist_ok=True)
    options = f"size={megabytes}m,nr_inodes={inodes},mode=700"
    words = ["unshare", "-Urm", "sh", "-c", f'mount -t tmpfs -o {options} tmpfs "$0" && exec "$@"']
    is_permitted = not subprocess.run(
        ["env", *words, folder, "true"], capture_output=True
    ).returncode
    return [*words, str(folder)] if is_permitted else None


def on_a_small_disk(scenario):
    """Make a test of a function of a machine and the words of the test's parameters."""

    def test(tmp_path, case):
        import pytest

        if (words := mounting(tmp_path / "state")) is None:
            pytest.skip("private mounts are not permitted here")
        named = [scenario.__module__, scenario.__name__, tmp_path.resolve(), case]
        subprocess.run([*words, sys.executable, "-m", __name__, *named], cwd=CHECKOUT, check=True)

    functools.update_wrapper(test, scenario, ("__name__", "__module__"))
    test.scenario = vars(test).pop("__wrapped__")
    return test


@contextmanager
def filled(folder, lacking="blocks"):
    fillers = []
    try:
        try:
            for number in itertools.count():
                with open(folder / f"filler-{number}", "wb", buffering=0) as filler:
                    fillers.append(filler.name)
                    while lacking == "blocks":
                        filler.write(bytes(1 << 16))
        except OSError as error:
            assert error.errno == errno.ENOSPC  # noqa: PT017
        yield
    finally:
        for filler in fillers:
            os.unlink(filler)


if __name__ == "__main__":
    module, name, home, case = sys.argv[1:]
    with BotApi() as api, closing(Machine(Path(home), api)) as machine:
        getattr(import_module(module), name).scenario(machine, case)
