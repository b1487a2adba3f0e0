"""A guest's two disks: a copy of the root that build.sh made, and a home with this checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
BUILT = Path(os.environ.get("VM_DIR") or CHECKOUT / ".vm").absolute()

# Debian's own Python installs the wheels, but in a chroot: under emulation that takes minutes.
INSTALL = """
mount --bind "$2" "$1/home"
exec chroot --userspec=1000:1000 "$1" env -i HOME=/home/owner PATH=/usr/bin sh -ec '
    cd && cp /etc/skel/.profile . && mkdir -p .local/bin
    python3 -m venv .venv
    .venv/bin/pip install -q --no-index --no-cache-dir ../wheels/*.whl
    ln -s ~/.venv/bin/runvigil .local/bin/'
"""


def make_disks(folder):
    root, home, staged = folder / "root.img", folder / "home.img", folder / "home"
    _call("cp", "--reflink=auto", BUILT / "root.img", root)
    (staged / "owner").mkdir(parents=True)
    os.chown(staged / "owner", 1000, 1000)
    shutil.copy(Path(__file__).with_name("agent.py"), staged)
    _gather_wheels(staged / "wheels")
    _call("unshare", "--mount", "sh", "-ec", INSTALL, "sh", BUILT / "root", staged)
    shutil.rmtree(staged / "wheels")
    _call("mke2fs", "-q", "-t", "ext4", "-d", staged, home, "1G")
    shutil.rmtree(staged)
    return root, home


def _gather_wheels(folder):
    pip = (sys.executable, "-m", "pip", "-qq", "--disable-pip-version-check")
    _call(*pip, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
    (wheel,) = folder.iterdir()
    for_the_guest = ("--python-version", "3.11", "--only-binary", ":all:")
    _call(*pip, "download", *for_the_guest, "-c", CHECKOUT / "constraints.txt", "-d", folder, wheel)


def _call(*argv):
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL)
