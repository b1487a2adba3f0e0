"""How to add an extra to this installation, which needs no clone and no package of ours."""

import shlex
import sys
from pathlib import Path


def remedy(extra: str) -> str:
    """It names the extra's packages, which leaves other extras in place. It names no folder."""
    from importlib.metadata import requires  # Late: it is slow to import.

    declared = (each.replace('"', "'").partition(";") for each in requires("runvigil") or ())
    packages = shlex.join(name.strip() for name, _, when in declared if f"== '{extra}'" in when)
    home = Path(sys.prefix)
    if (home / "pipx_metadata.json").exists():
        return f"Run: pipx inject {shlex.quote(home.name)} {packages}"
    if (home / "uv-receipt.toml").exists():
        return f'Run: uv pip install --python "$(uv tool dir)/{home.name}" {packages}'
    return f"In runvigil's Python environment, run: pip install {packages}"
