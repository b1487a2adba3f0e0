"""An invitation: where the hub is, how to know it, and a secret that is good once."""

import base64
import zlib
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from actions.base.refusal import Refusal
from actions.fleet.packets import Count, WireModel

_PREFIX = "rv1-"
_LONGEST = 2000
_LABEL = "[A-Za-z0-9_:%-]{1,63}"
_Word = Annotated[str, Field(pattern="^[!-~]{1,200}$")]


class Invitation(WireModel):
    """A checksum is no signature, so only what can be dialled, sent and shown is let in."""

    name: _Word
    host: Annotated[str, Field(min_length=1, pattern=rf"^({_LABEL}\.)*({_LABEL})?$")]
    port: Annotated[int, Field(gt=0, lt=2**16)]
    fingerprint: _Word
    secret: _Word
    until: Count

    def __str__(self) -> str:
        """One word that a shell, a chat and a double click leave whole."""
        packed = zlib.compress(self.model_dump_json().encode())
        return _spelt(packed + zlib.crc32(packed).to_bytes(4))


def read(text: str) -> Invitation:
    """As it was pasted: lines may have been wrapped, and quotes added."""
    word = "".join(text[:_LONGEST].split()).strip("\ufeff'\"`")
    body = word.removeprefix(_PREFIX)
    with suppress(ValueError, zlib.error):
        packed = base64.b32decode(body + "=" * (-len(body) % 8), casefold=True)[:-4]
        if _spelt(packed + zlib.crc32(packed).to_bytes(4)) == word.lower():
            return Invitation.model_validate_json(zlib.decompress(packed))
    remedy = "Copy all that `runvigil fleet invite NAME` printed on the hub."
    raise Refusal("That is no invitation, or it is mistyped or cut short", remedy)


def _spelt(content: bytes) -> str:
    return _PREFIX + base64.b32encode(content).decode().rstrip("=").lower()
