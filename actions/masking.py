"""Keeps secrets out of all that leaves the machine.

Whoever reads a transcript later does not have the worker's environment, and no secret may be
stored. So a run keeps a fingerprint of each secret: enough to know it again.
"""

import hashlib
import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

MASK = "•••"
SHORTEST_SECRET = 6

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|COOKIE|(PASS|KEY|_PWD)$"
    r"|(^|_)(KEY|PASS|AUTH|PAT|DSN)($|_)",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"_(FILE|PATH|DIR|SOCK)$", re.IGNORECASE)
_SHAPES = re.compile(
    r"""
      (?<!\d) \d{5,16} (?: : | %3A ) [\w-]{30,}                       # Telegram
    | \b (?: gh[pousr]_ | github_pat_ | glpat- | npm_ | hf_ | pypi- ) [\w-]{20,}
    | \b (?: sk- | [sr]k_live_ | [sr]k_test_ | xox[a-z]- ) [\w-]{16,}
    | \b (?: AKIA | ASIA ) [A-Z0-9]{16} | \b AIza [\w-]{30,}
    | (?<![\w-]) eyJ [\w-]{8,} \. [\w-]{8,} \. [\w-]*                 # JSON web token
    | (?: (?<=[Bb]earer\ ) | (?<=Authorization:\ Basic\ ) ) [\w.~+/=-]{12,}
    | (?<=://) [^\s/:@]{0,200} : (?!\d{1,5}/) [^\s@]{1,200} (?=@)     # a login in a URL
    | -----BEGIN\ [A-Z\ ]{0,20}PRIVATE\ KEY .*? (?: -----END\ [A-Z\ ]+----- | \Z )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Fingerprint:
    head: str
    length: int
    salt: str
    digest: str

    def places(self, text: str) -> Iterable[tuple[int, int]]:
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
    return [
        Fingerprint(line[:2], len(line), salt, _digest(salt, line))
        for line in lines
        if len(line) >= SHORTEST_SECRET
    ]


def mask(text: str, known: Iterable[Fingerprint] = ()) -> str:
    """Mask before cutting a text: half a secret is no longer recognised."""
    places = [found.span() for found in _SHAPES.finditer(text)]
    places += [place for fingerprint in known for place in fingerprint.places(text)]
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


def showable(text: str, known: Iterable[Fingerprint] = ()) -> str:
    """In this order, since a colour code in the middle of a secret would hide it from the mask."""
    return mask(readable(text), known)


def _digest(salt: str, text: str) -> str:
    return hashlib.blake2s((salt + text).encode(errors="replace"), digest_size=12).hexdigest()
