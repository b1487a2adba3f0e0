"""Tells our own environment variables, which may hold tokens, from everyone else's."""


def is_ours(name: str) -> bool:
    """In any case, since the settings are read in any case."""
    return name.upper().startswith("RUNVIGIL_")
