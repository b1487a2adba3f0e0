import re
import shlex
import sys
import tomllib

import pytest

from actions.base import extras
from tests.rig.installation import CHECKOUT

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("extra", ["charts", "notify", "fleet"])
@pytest.mark.parametrize(
    ("receipt", "command"),
    [
        ("pipx_metadata.json", "pipx inject runvigil"),
        ("uv-receipt.toml", 'uv pip install --python "$(uv tool dir)/runvigil"'),
        ("pyvenv.cfg", "pip install"),
    ],
)
def test_the_remedy_is_for_the_tool_that_installed_us(
    tmp_path, monkeypatch, extra, receipt, command
):
    (home := tmp_path / "runvigil").mkdir()
    (home / receipt).touch()
    monkeypatch.setattr(sys, "prefix", str(home))
    packages = shlex.join(PROJECT["optional-dependencies"][extra])
    assert re.split("[Rr]un: ", extras.remedy(extra))[1] == f"{command} {packages}"
