"""Masks secrets in any text that leaves the machine.

Every driver loads this before its worker starts, so its patterns and OpenSSL wait until used.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from actions.base import harmless_values, secret_arguments, secret_labels, secret_shapes
from actions.base.quoting import QUOTINGS, Stretch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    Finder = Callable[[str], Iterable[Stretch]]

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
_LONGEST_PIECE = 32
_QUOTED_AT_MOST = 2
"""How many layers of quoting are undone. A shell that traces a command with JSON in it adds two."""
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
    """Whether a secret, such as `local`, could also appear in a text as an ordinary word."""
    is_like_a_word = secret.isalpha() and secret.islower() and len(secret) <= _LONGEST_WORD
    return is_like_a_word or len(secret) < SHORTEST_SECRET


def standing_alone(word: str) -> re.Pattern[str]:
    """A pattern for `word` where it is not part of a longer word, a host name or a path."""
    return re.compile(rf"(?<![\w/.-]){re.escape(word)}(?![\w/-]|\.\w)")


def mask(text: str, known: Iterable[Known] = (), *, after: str = "") -> str:
    """Replace the secrets in a text. Mask before cutting: half a secret is not recognised.

    If the text had to be cut first, `after` is what came before it, which may hold a secret's
    label.
    """
    text = after + text
    finders = (secret_shapes, secret_labels, secret_arguments)
    places = [place for finder in finders for place in finder.places(text)]
    if found := _pieces_of({text[start:end] for start, end in places}):
        places += _however_quoted(text, _finder_of(found))
    if fingerprints := list(known):
        places += _however_quoted(text, lambda plain: _places_of(fingerprints, plain))
    pieces, shown_to = [], len(after)
    for start, end in sorted(places):
        if start >= shown_to:
            pieces += [text[shown_to:start], MASK]
        shown_to = max(shown_to, end)
    return "".join([*pieces, text[shown_to:]])


def known_in(text: str, known: Sequence[Known], *, also_quoted: bool) -> set[str]:
    """The known secrets in a text, as they are written there."""
    layers = _QUOTED_AT_MOST if also_quoted else 0
    places = _however_quoted(text, lambda plain: _places_of(known, plain), layers)
    return {text[start:end] for start, end in places}


def readable(text: str) -> str:
    """What a terminal would show of output: no colour codes, and a progress bar's last state."""
    lines = re.sub(_ESCAPES, "", text).split("\n")
    shown = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return re.sub(_UNPRINTABLE, "", shown)


def without_folders(text: str) -> str:
    """Strip the folders from the paths in a text, since the chat shows only file names."""
    return re.sub(r"(?<![^\s'\"])/[^,:'\"]*/", "", text)


def showable(text: str, known: Iterable[Known] = (), *, after: str = "") -> str:
    """Make a text readable and then mask it.

    A colour code within a secret would defeat the mask.
    """
    return mask(readable(text), known, after=readable(after))


def _however_quoted(text: str, find: Finder, quoted: int = _QUOTED_AT_MOST) -> list[Stretch]:
    """Search the text and its unquoted forms: a secret can be quoted in too many ways to list."""
    places = list(find(text))
    for quoting in QUOTINGS if quoted else ():
        if (plain := quoting.undo(text)) != text:
            places += quoting.locate(text, _however_quoted(plain, find, quoted - 1))
    return places


def _places_of(fingerprints: Sequence[Known], text: str) -> Iterator[Stretch]:
    for known in fingerprints:
        start = -1
        while (start := text.find(known.head, start + 1)) >= 0:
            if digest(known.salt, text[start : start + known.length]) == known.digest:
                yield start, start + known.length


def _pieces_of(values: set[str]) -> set[str]:
    """The strings that would reveal these secrets. A long one is cut into overlapping pieces."""
    values |= {quoting.undo(value) for value in values for quoting in QUOTINGS}
    lines = {line.strip() for value in values for line in value.splitlines()}
    # A value may have been read with the words after it, or with its user's name.
    lines |= {part for line in lines for part in (line.partition(" ")[0], line.partition(":")[2])}
    return {
        line[max(0, min(end, len(line)) - _LONGEST_PIECE) : end]
        for line in lines
        if not _is_ordinary(line)
        for end in range(_LONGEST_PIECE, len(line) + _LONGEST_PIECE, _LONGEST_PIECE // 2)
    }


def _is_ordinary(value: str) -> bool:
    word = value.lower() if value.istitle() or value.isupper() else value
    return could_be_a_word(word) or harmless_values.is_common(word) or MASK in word


def _finder_of(pieces: set[str]) -> Finder:
    """Build a search that reads a text once, however many pieces there are."""
    lengths = {len(piece) for piece in pieces}
    characters = ("".join({piece[at] for piece in pieces}) for at in range(SHORTEST_SECRET))
    may_begin_one = re.compile("".join(f"[{re.escape(each)}]" for each in characters)).search

    def find(text: str) -> Iterator[Stretch]:
        start = -1
        while found := may_begin_one(text, start + 1):
            start = found.start()
            candidates = {text[start : start + length] for length in lengths}
            yield from ((start, start + len(piece)) for piece in candidates & pieces)

    return find


def digest(salt: str, text: str) -> str:
    import hashlib

    return hashlib.blake2s((salt + text).encode(errors="replace"), digest_size=12).hexdigest()
