"""Keeps our own environment variables, which may hold tokens, from the programs that we call."""

import os


def is_ours(name: str) -> bool:
    """In any case, since the settings are read in any case."""
    return name.upper().startswith("RUNVIGIL_")


def without_ours() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not is_ours(name)}
