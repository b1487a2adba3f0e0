"""Claude Code sends no event when its owner interrupts it. Only its transcript shows that."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress

from actions.base.owner_paths import NoAnswer, with_timeout
from store.ledger import Entry

_ITS_END = 1 << 16
_MARK = "[Request interrupted by user"


async def among(entries: Sequence[Entry]) -> set[int]:
    """The numbers of those whose last message is an interruption."""
    paths = {e.number: e.session.transcript for e in entries if e.session and e.session.transcript}
    if paths:
        with suppress(NoAnswer):
            return await with_timeout(lambda: {n for n in paths if _ends_with_one(paths[n])})
    return set()


def _ends_with_one(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _ITS_END))
        for line in reversed(file.readlines()):
            match json.loads(line):
                case {"type": "user", "message": {"content": [*_, {"text": str(text)}]}}:
                    return text.startswith(_MARK)
                case {"type": "user" | "assistant"}:
                    break
    return False
