"""A state folder on a disk that can really be filled: a tmpfs that only one process tree sees."""

import errno
import functools
import itertools
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

from tests.rig.bot_api import BotApi
from tests.rig.installation import CHECKOUT
from tests.rig.machine import Machine
from tests.rig.warm import warm_starts


def mounting(folder, megabytes=16, inodes=1000):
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
    """Room that is freed meanwhile is taken too, as by a program that goes on writing."""
    names, over = (folder / f"filler-{number}" for number in itertools.count()), threading.Event()

    def take_inodes():
        next(names).touch()

    def take_blocks():
        with open(folder / "filler-0", "ab", buffering=0) as filler:
            filler.write(bytes(1 << 20))

    def fill():
        try:
            while True:
                take_blocks() if lacking == "blocks" else take_inodes()
        except OSError as error:
            assert error.errno == errno.ENOSPC  # noqa: PT017

    def keep_full():
        while not over.wait(0.02):
            fill()

    fill()
    (filling := threading.Thread(target=keep_full)).start()
    try:
        yield
    finally:
        over.set()
        filling.join()
        for filler in folder.glob("filler-*"):
            filler.unlink()


if __name__ == "__main__":
    module, name, home, case = sys.argv[1:]
    with BotApi() as api, warm_starts() as warm, closing(Machine(Path(home), api, warm)) as machine:
        getattr(import_module(module), name).scenario(machine, case)
