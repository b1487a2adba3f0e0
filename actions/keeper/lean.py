"""`json` and `signal` without their Python halves, which import `re` and `enum`.

Those would be a quarter of each keeper's memory, and half of the time that it takes to start.
"""

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as signal
    from typing import Any
else:
    import _signal as signal  # noqa: F401


class _Defaults:
    """What `json.JSONDecoder` tells the scanner."""

    strict = True
    parse_int = int
    parse_float = parse_constant = float

    def __getattr__(self, hook: str) -> None:
        """No hooks, whichever ones this version of Python asks for."""


def from_json(text: bytes) -> "Any":
    return _json.make_scanner(_Defaults())(text.decode(), 0)[0]  # type: ignore[arg-type]


def to_json(facts: object) -> bytes:
    quote = _json.encode_basestring_ascii
    encode = _json.make_encoder(None, str, quote, None, ": ", ", ", False, False, True)
    return "".join(encode(facts, 0)).encode()
