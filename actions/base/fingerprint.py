"""Fingerprints, by which a secret can be recognised without being stored.

Whoever reads a transcript later does not have the worker's environment, and no secret may be
stored. So a run keeps a fingerprint of each.
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from actions.base.masking import SHORTEST_SECRET, digest, readable


@dataclass(frozen=True, slots=True)
class Fingerprint:
    head: str
    length: int
    salt: str
    digest: str


def fingerprints(values: Iterable[str]) -> list[Fingerprint]:
    """Fingerprint each line of each secret, since a tail may show only some lines of a key."""
    salt = secrets.token_hex(8)
    lines = {line.strip() for value in values for line in value.splitlines()}
    lines |= {readable(line) for line in lines}
    return [
        Fingerprint(line[:2], len(line), salt, digest(salt, line))
        for line in lines
        if len(line) >= SHORTEST_SECRET
    ]
