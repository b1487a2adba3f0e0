"""An invitation: the hub's address, its certificate's fingerprint, and a one-time secret."""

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
    """Every field is validated, since the checksum catches only typing mistakes."""

    name: _Word
    host: Annotated[str, Field(min_length=1, pattern=rf"^({_LABEL}\.)*({_LABEL})?$")]
    port: Annotated[int, Field(gt=0, lt=2**16)]
    fingerprint: _Word
    secret: _Word
    until: Count

    def __str__(self) -> str:
        """One word that a shell, a chat and a double click leave whole."""
        packed = zlib.compress(self.model_dump_json().encode())
        return _encoded(packed + zlib.crc32(packed).to_bytes(4))


def read(text: str) -> Invitation:
    """Parse a pasted invitation, whose lines may have been wrapped and quotes added."""
    word = "".join(text[:_LONGEST].split()).strip("\ufeff'\"`")
    body = word.removeprefix(_PREFIX)
    with suppress(ValueError, zlib.error):
        packed = base64.b32decode(body + "=" * (-len(body) % 8), casefold=True)[:-4]
        if _encoded(packed + zlib.crc32(packed).to_bytes(4)) == word.lower():
            return Invitation.model_validate_json(zlib.decompress(packed))
    remedy = "Copy all that `runvigil fleet invite NAME` printed on the hub."
    raise Refusal("That is no invitation, or it is mistyped or cut short", remedy)


def _encoded(content: bytes) -> str:
    return _PREFIX + base64.b32encode(content).decode().rstrip("=").lower()
