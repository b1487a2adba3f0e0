"""An invitation: where the hub is, how to know it, and a secret that is good once."""

import base64
import zlib

from pydantic import ValidationError

from actions.base.durations import HOUR
from actions.base.refusal import Refusal
from actions.fleet.packets import Wired

GOOD_FOR = HOUR

_PREFIX = "rv1-"
_LONGEST = 2000


class Invitation(Wired):
    name: str
    host: str
    port: int
    fingerprint: str
    secret: str
    until: int

    def __str__(self) -> str:
        """One word that a shell, a chat and a double click leave whole."""
        body = zlib.compress(self.model_dump_json().encode())  # Which also gives it a checksum.
        return _PREFIX + base64.b32encode(body).decode().rstrip("=").lower()


def read(text: str) -> Invitation:
    """As it was pasted: lines may have been wrapped, and quotes added."""
    word = "".join(text[:_LONGEST].split()).strip("\ufeff'\"`")
    body = word.removeprefix(_PREFIX)
    try:
        packed = base64.b32decode(body + "=" * (-len(body) % 8), casefold=True)
        invitation = Invitation.model_validate_json(zlib.decompress(packed))
        if word.startswith(_PREFIX) and base64.b32encode(packed).decode().startswith(body.upper()):
            return invitation
    except (ValueError, zlib.error, ValidationError):
        pass
    remedy = "Copy all that `runvigil fleet invite NAME` printed on the hub."
    raise Refusal("That is no invitation, or it is mistyped or cut short", remedy)
