"""`json`, `signal` and `ctypes` without their Python halves.

With the `re` and `enum` that they import, those would be over a quarter of each keeper's memory.
The C halves are CPython's own affair, so run the keeper's tests on each new version of Python.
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


def call_c(name: str, *arguments: int) -> None:
    """Call a function of the C library."""
    import _ctypes

    class Function(_ctypes.CFuncPtr):
        _flags_ = _ctypes.FUNCFLAG_CDECL

    this_program = _ctypes.dlopen(None)  # type: ignore[arg-type]
    Function(_ctypes.dlsym(this_program, name))(*arguments)
