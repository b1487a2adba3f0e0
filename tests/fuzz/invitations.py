"""An input is pasted as it is, and also packed with a right checksum, which no fuzzer finds."""

import base64
import zlib

from actions.base.refusal import Refusal
from actions.fleet import invitation
from tests.fuzz.mutation import text_of

WATCHED = ("actions.fleet.invitation",)
_MADE = [
    invitation.Invitation(
        name="web1",
        host=host,
        port=4222,
        fingerprint="f" * 64,
        secret="s3cret",
        until=1_800_000_000,
    )
    for host in ("hub.example", "::1")
]
SEEDS = [form.encode() for made in _MADE for form in (f" '{made}'\n", made.model_dump_json())]


def check(data):
    for text in (text_of(data), _spelt(data), _spelt(zlib.compress(data))):
        try:
            read = invitation.read(text)
        except Refusal:
            continue
        assert invitation.read(str(read)) == read
        # What joining does with it: it dials, logs in and prints the name.
        assert 0 < read.port < 2**16
        assert read.host.encode("idna")
        assert (read.name + read.host + read.secret).isprintable()


def _spelt(packed):
    return "rv1-" + base64.b32encode(packed + zlib.crc32(packed).to_bytes(4)).decode().rstrip("=")
