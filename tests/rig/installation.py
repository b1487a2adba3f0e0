"""A copy of runvigil that a test may take away or replace, as an upgrade does."""

import shutil
import site
import subprocess
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PACKAGES = ("actions", "bot", "store")


def from_history(commit, folder):
    """The source of a release, or None where the clone lacks that commit."""
    git = ["git", "-C", CHECKOUT]
    if subprocess.run([*git, "cat-file", "-e", commit], capture_output=True).returncode:
        return None
    folder.mkdir()
    archive = subprocess.check_output([*git, "archive", commit, *PACKAGES])
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


class Installation:
    """An environment of its own, which borrows the tests' libraries. The machine then uses it."""

    def __init__(self, machine, source=CHECKOUT):
        root = machine.home / "installed"
        venv.create(root, symlinks=True)
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(root)}))
        (self.packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
        self.install(source)
        machine.command = [str(root / "bin/python"), "-P", "-m", "bot"]

    def install(self, source):
        for name in PACKAGES:
            shutil.rmtree(self.packages / name, ignore_errors=True)
            shutil.copytree(source / name, self.packages / name)

    @contextmanager
    def taken_away(self):
        for name in PACKAGES:
            (self.packages / name).rename(self.packages / f"~{name}")
        try:
            yield
        finally:
            for name in PACKAGES:
                (self.packages / f"~{name}").rename(self.packages / name)
