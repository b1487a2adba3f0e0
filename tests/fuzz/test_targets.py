"""Fuzzing is no part of CI, so this keeps its targets in step with the source."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TARGETS = sorted(file.stem for file in HERE.glob("[a-z]*.py") if "\nSEEDS" in file.read_text())


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds_for_its_own_seeds(name, tmp_path):
    program = f"""
import os, traceback
try:
    from tests.fuzz.{name} import SEEDS, check
    for seed in SEEDS:
        check(seed)
except BaseException:
    traceback.print_exc()
else:
    os._exit(not SEEDS)
os._exit(1)  # The store's threads would keep the process.
"""
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=HERE.parents[1],
        env={"HOME": str(tmp_path), "PATH": os.environ["PATH"], "TZ": "UTC"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
