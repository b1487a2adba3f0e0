"""Two small projects whose tests need a set-up, each with an `add` for the agents to work on."""

import json
import subprocess
import sys
from dataclasses import dataclass

from tests.rig.repository import Repository

_BACKEND = """\
import os, zipfile

def build_editable(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("calc.pth", os.path.abspath("src"))
        metadata = "Metadata-Version: 2.1\\nName: calc\\nVersion: 1"
        wheel.writestr("calc-1.dist-info/METADATA", metadata)
        wheel.writestr("calc-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("calc-1.dist-info/RECORD", "")
    return "calc-1-py3-none-any.whl"
"""
"""In the project itself, so that pip needs no network for it."""
_PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
_UNITTEST = """\
import unittest
from calc import add

class Calc(unittest.TestCase):
    def test_adds(self):
        self.assertTrue(open(".env").read())
        self.assertEqual(add(1, 2), 3)
"""
_NODE_TEST = """\
require("node:test")("adds", () => {
  require("node:fs").accessSync(".env");
  require("node:assert").strictEqual(require("./calc")(1, require("two")), 3);
});
"""


@dataclass(frozen=True)
class Project:
    repository: Repository
    source: str
    keys: str
    assertion: str
    """What its test says of an `add` that multiplies."""


def in_node(path, env):
    scripts = {"test": "node --test"}
    package = {"name": "calc", "scripts": scripts, "dependencies": {"two": "file:vendor/two"}}
    files = {
        ".gitignore": ".env\n",
        "package.json": json.dumps(package),
        "vendor/two/package.json": json.dumps({"name": "two", "version": "1.0.0"}),
        "vendor/two/index.js": "module.exports = 2;\n",
        "calc.js": "module.exports = (a, b) => a + b;\n",
        "calc.test.js": _NODE_TEST,
    }
    repository, offline = Repository(path, files), ["--offline", "--no-audit"]
    subprocess.run(
        ["npm", "install", "--package-lock-only", *offline], cwd=path, env=env, check=True
    )
    repository.commit("Lock")
    keys = f"setup = {['npm', 'ci', *offline]}\nproof.command = ['npm', 'test']"
    return Project(repository, "calc.js", keys, "2 !== 3")


def in_python(path, env):
    """The owner has it installed in a .venv of their own."""
    files = {
        ".gitignore": ".env\n.venv\n__pycache__\n",
        "pyproject.toml": _PYPROJECT,
        "backend.py": _BACKEND,
        "src/calc.py": "def add(a, b):\n    return a + b\n",
        "test_calc.py": _UNITTEST,
    }
    repository, install = Repository(path, files), "install -q --no-index --no-build-isolation -e ."
    owners = f"{sys.executable} -m venv .venv; .venv/bin/pip {install}"
    subprocess.run(["sh", "-ec", owners], cwd=path, env=env, check=True)
    own = f"{sys.executable} -m venv --without-pip .venv"
    setup = ["sh", "-ec", f"{own}; {path}/.venv/bin/pip --python .venv/bin/python {install}"]
    keys = f"setup = {setup}\nproof.command = ['.venv/bin/python', '-m', 'unittest']"
    return Project(repository, "src/calc.py", keys, "2 != 3")
