"""How to add an optional extra to this installation."""

import shlex
import sys
from pathlib import Path


def remedy(extra: str) -> str:
    """The command that installs an extra, for pipx, uv or pip.

    It names the extra's own packages, so it needs no clone and leaves other extras in place.
    """
    from importlib.metadata import requires  # Late: it is slow to import.

    declared = (each.replace('"', "'").partition(";") for each in requires("runvigil") or ())
    packages = shlex.join(name.strip() for name, _, when in declared if f"== '{extra}'" in when)
    home = Path(sys.prefix)
    if (home / "pipx_metadata.json").exists():
        return f"Run: pipx inject {shlex.quote(home.name)} {packages}"
    if (home / "uv-receipt.toml").exists():
        return f'Run: uv pip install --python "$(uv tool dir)/{home.name}" {packages}'
    return f"In runvigil's Python environment, run: pip install {packages}"
