"""Runs the core's tests in a scratch copy that lacks a feature, and the features that need it.

`python -m tests.without FEATURE [ARGUMENT…]`. The arguments are pytest's.
"""

import ast
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

from actions.features import FEATURES
from tests.rig.installation import CHECKOUT, PACKAGES
from tests.rig.machine import RUNVIGIL

CORE = "tests/actions tests/bot tests/store tests/rig"
"""Less the features' folders in them. The rest of tests/ is of the whole product."""


def with_its_dependants(name):
    gone = {name}
    for feature in FEATURES.values():  # Each comes after those that it needs.
        if gone.intersection(feature.needs):
            gone.add(feature.name)
    return gone


def copy_the_checkout(copy):
    """With the changes that are not committed, and with the history, which has the releases."""
    subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", CHECKOUT, copy], check=True)
    for folder in (*PACKAGES, "tests", "docs"):
        shutil.copytree(CHECKOUT / folder, copy / folder)
    for file in (*CHECKOUT.glob("*.md"), CHECKOUT / "pyproject.toml"):
        shutil.copy(file, copy)


def delete(copy, name):
    for parent in ("actions", "bot", "tests/actions", "tests/bot"):
        shutil.rmtree(copy / parent / name, ignore_errors=True)
    (copy / "store" / f"{name}.py").unlink(missing_ok=True)
    table = copy / "actions/features.py"
    lines = table.read_text().splitlines(keepends=True)
    [entry] = [
        node
        for node in ast.walk(ast.parse("".join(lines)))
        if isinstance(node, ast.Call) and ast.unparse(node).startswith(f"Feature({name!r}")
    ]
    del lines[entry.lineno - 1 : entry.end_lineno]
    table.write_text("".join(lines))


def install(copy):
    """Return a Python that has our libraries, and finds the copy wherever it is started."""
    root = copy / ".venv"
    venv.create(root, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(root)}))
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if library.suffix != ".pth":  # One of those leads to the checkout.
            (packages / library.name).symlink_to(library)
    (packages / "copy.pth").write_text(str(copy))
    python, command = root / "bin/python", root / "bin/runvigil"
    command.write_text(f"#!{python}\n" + Path(RUNVIGIL).read_text().partition("\n")[2])
    command.chmod(0o755)
    return python


def main(name="", *arguments):
    if name not in FEATURES:
        return f"Name one of the features: {', '.join(FEATURES)}."
    with tempfile.TemporaryDirectory() as scratch:
        copy_the_checkout(copy := Path(scratch).resolve() / "runvigil")
        for each in (gone := with_its_dependants(name)):
            delete(copy, each)
        print(f"Without {', '.join(sorted(gone))}:", flush=True)
        others = [
            f"--ignore=tests/{side}/{each}" for side in ("actions", "bot") for each in FEATURES
        ]
        pytest = [install(copy), "-m", "pytest", "-o", f"testpaths={CORE}", *others, *arguments]
        return subprocess.run(pytest, cwd=copy).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
