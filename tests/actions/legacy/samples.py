"""A folder as the older runner wrote it, with a run of each kind."""

import json
from pathlib import Path

SAMPLES = Path(__file__).with_name("codex-runs")


def sample(name, **changes):
    return json.loads((SAMPLES / f"{name}.json").read_text()) | changes


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}
