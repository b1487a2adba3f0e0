"""Keeps secrets out of all that leaves the machine.

Every driver loads this before its worker starts, so its patterns and OpenSSL wait until used.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from actions.base import secret_arguments, secret_labels, secret_shapes
from actions.base.quoting import QUOTINGS, Stretch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class Known(Protocol):
        """A `Fingerprint`, which a driver holds as plain data."""

        @property
        def head(self) -> str: ...
        @property
        def length(self) -> int: ...
        @property
        def salt(self) -> str: ...
        @property
        def digest(self) -> str: ...


MASK = "•••"
SHORTEST_SECRET = 6

_LONGEST_WORD = 12
_QUOTED_AT_MOST = 2
"""Times over, as when a shell traces a command with JSON in it."""
_SECRET_NAME = (
    r"(?i)TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|COOKIE|(PASS|KEY|_PWD)$"
    r"|(^|_)(KEY|PASS|AUTH|PAT|DSN)($|_)"
)
_NAMES_A_PLACE = r"(?i)_(FILE|PATH|DIR|SOCK)$"

_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def secret_values(environment: Mapping[str, str]) -> list[str]:
    return [
        value
        for name, value in environment.items()
        if re.search(_SECRET_NAME, name) and not re.search(_NAMES_A_PLACE, name)
    ]


def could_be_a_word(secret: str) -> bool:
    """Such as `local`, which is also found where nobody put the secret."""
    is_like_a_word = secret.isalpha() and secret.islower() and len(secret) <= _LONGEST_WORD
    return is_like_a_word or len(secret) < SHORTEST_SECRET


def standing_alone(word: str) -> re.Pattern[str]:
    """Matches it where it is no part of a longer word, a host's name or a path."""
    return re.compile(rf"(?<![\w/.-]){re.escape(word)}(?![\w/-]|\.\w)")


def mask(text: str, known: Iterable[Known] = (), *, after: str = "") -> str:
    """Mask before cutting a text: half a secret is no longer recognised.

    A text that had to be cut comes with what it stood `after`, which may hold a secret's label.
    """
    text = after + text
    places = _places(text, list(known), _QUOTED_AT_MOST)
    for finder in (secret_shapes, secret_labels, secret_arguments):
        places += finder.places(text)
    pieces, shown_to = [], len(after)
    for start, end in sorted(places):
        if start >= shown_to:
            pieces += [text[shown_to:start], MASK]
        shown_to = max(shown_to, end)
    return "".join([*pieces, text[shown_to:]])


def readable(text: str) -> str:
    """What a terminal would be left showing: no colour codes, and a progress bar's last state."""
    lines = re.sub(_ESCAPES, "", text).split("\n")
    shown = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return re.sub(_UNPRINTABLE, "", shown)


def without_folders(text: str) -> str:
    """In the chat, a file has a name and no folder."""
    return re.sub(r"(?<![^\s'\"])/[^,:'\"]*/", "", text)


def showable(text: str, known: Iterable[Known] = (), *, after: str = "") -> str:
    """In this order, since a colour code in the middle of a secret would hide it from the mask."""
    return mask(readable(text), known, after=readable(after))


def _places(text: str, known: Sequence[Known], quoted: int) -> list[Stretch]:
    """The text is unquoted, since one secret can be quoted in more ways than could be kept."""
    places = [place for fingerprint in known for place in _places_of(fingerprint, text)]
    for quoting in QUOTINGS if known and quoted else ():
        if (plain := quoting.undo(text)) != text:
            places += quoting.locate(text, _places(plain, known, quoted - 1))
    return places


def _places_of(known: Known, text: str) -> Iterator[Stretch]:
    start = -1
    while (start := text.find(known.head, start + 1)) >= 0:
        if digest(known.salt, text[start : start + known.length]) == known.digest:
            yield start, start + known.length


def digest(salt: str, text: str) -> str:
    import hashlib

    return hashlib.blake2s((salt + text).encode(errors="replace"), digest_size=12).hexdigest()
