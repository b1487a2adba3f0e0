"""Keeps secrets out of all that leaves the machine.

Whoever reads a transcript later does not have the worker's environment, and no secret may be
stored. So a run keeps a fingerprint of each secret: enough to know it again.
"""

import hashlib
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from actions.base import secret_shapes
from actions.base.quoting import QUOTINGS, Stretch

MASK = "•••"
SHORTEST_SECRET = 6

_LONGEST_WORD = 12
_QUOTED_AT_MOST = 2
"""Times over, as when a shell traces a command with JSON in it."""
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|COOKIE|(PASS|KEY|_PWD)$"
    r"|(^|_)(KEY|PASS|AUTH|PAT|DSN)($|_)",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"_(FILE|PATH|DIR|SOCK)$", re.IGNORECASE)

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Fingerprint:
    head: str
    length: int
    salt: str
    digest: str

    def places(self, text: str) -> Iterable[Stretch]:
        start = -1
        while (start := text.find(self.head, start + 1)) >= 0:
            if _digest(self.salt, text[start : start + self.length]) == self.digest:
                yield start, start + self.length


def secret_values(environment: Mapping[str, str]) -> list[str]:
    return [
        value
        for name, value in environment.items()
        if _SECRET_NAME.search(name) and not _NAMES_A_PLACE.search(name)
    ]


def fingerprints(values: Iterable[str]) -> list[Fingerprint]:
    """One for each line, since a tail may show only some lines of a key."""
    salt = secrets.token_hex(8)
    lines = {line.strip() for value in values for line in value.splitlines()}
    lines |= {readable(line) for line in lines}
    return [
        Fingerprint(line[:2], len(line), salt, _digest(salt, line))
        for line in lines
        if len(line) >= SHORTEST_SECRET
    ]


def could_be_a_word(secret: str) -> bool:
    """Such as `local`, which is also found where nobody put the secret."""
    is_like_a_word = secret.isalpha() and secret.islower() and len(secret) <= _LONGEST_WORD
    return is_like_a_word or len(secret) < SHORTEST_SECRET


def standing_alone(word: str) -> re.Pattern[str]:
    """Matches it where it is no part of a longer word, a host's name or a path."""
    return re.compile(rf"(?<![\w/.-]){re.escape(word)}(?![\w/-]|\.\w)")


def mask(text: str, known: Iterable[Fingerprint] = ()) -> str:
    """Mask before cutting a text: half a secret is no longer recognised."""
    places = [*secret_shapes.places(text), *_places(text, list(known), _QUOTED_AT_MOST)]
    pieces, shown_to = [], 0
    for start, end in sorted(places):
        if start >= shown_to:
            pieces += [text[shown_to:start], MASK]
        shown_to = max(shown_to, end)
    return "".join([*pieces, text[shown_to:]])


def readable(text: str) -> str:
    """What a terminal would be left showing: no colour codes, and a progress bar's last state."""
    lines = _ESCAPES.sub("", text).split("\n")
    return _UNPRINTABLE.sub("", "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))


def without_folders(text: str) -> str:
    """In the chat, a file has a name and no folder."""
    return re.sub(r"(?<![^\s'\"])/[^,:'\"]*/", "", text)


def showable(text: str, known: Iterable[Fingerprint] = ()) -> str:
    """In this order, since a colour code in the middle of a secret would hide it from the mask."""
    return mask(readable(text), known)


def _places(text: str, known: Sequence[Fingerprint], quoted: int) -> list[Stretch]:
    """The text is unquoted, since one secret can be quoted in more ways than could be kept."""
    places = [place for fingerprint in known for place in fingerprint.places(text)]
    for quoting in QUOTINGS if known and quoted else ():
        if (plain := quoting.undo(text)) != text:
            places += quoting.locate(text, _places(plain, known, quoted - 1))
    return places


def _digest(salt: str, text: str) -> str:
    return hashlib.blake2s((salt + text).encode(errors="replace"), digest_size=12).hexdigest()
