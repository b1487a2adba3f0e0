"""What the layout promises beyond import-linter's contracts."""

import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = [file for top in ("actions", "bot", "store") for file in (ROOT / top).rglob("*.py")]


def types_in(file):
    for node in ast.parse(file.read_text()).body:
        match node:
            case ast.ClassDef(name=name):
                yield name.lstrip("_")
            case ast.Assign(targets=[ast.Name(id=name)]) if re.match("[A-Z][a-z]", name):
                yield name


def test_no_two_types_have_one_name():
    homes = defaultdict(list)
    for file in SOURCE:
        for name in types_in(file):
            homes[name].append(str(file.relative_to(ROOT)))
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
