"""Reads transcripts: as readable, masked text for a phone, or byte for byte for a terminal."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from actions.base.fingerprint import Fingerprint
from actions.base.masking import mask, showable
from actions.keeper import files, transcript
from actions.runs.folder import Masks, RunFolder, Spec

TAIL_LINES = 5

_WINDOW = 1 << 16
_CONTEXT = _WINDOW // 4
"""How far before a piece of output a secret's label, or a private key's first line, may be."""
_LONG_LINE = _WINDOW // 8
_GAP = re.compile(re.escape(transcript.GAP).replace(b"%d", rb"(\d+)"))


def tail(folder: RunFolder) -> list[str]:
    """The last few lines of a run's transcript, masked."""
    with _transcript(folder) as (file, secrets):
        before = _skip_to_the_last(file, _WINDOW)
        end = _without_torn_lines(file.read(_WINDOW))
    first, *rest = showable(_text(end), secrets, after=_text(before)).split("\n")
    if before:  # The first line may begin in the middle of a secret.
        first = f"…{first[-80:]}" if len(first) > _LONG_LINE else ""
    return [line.rstrip() for line in (first, *rest) if line.strip()][-TAIL_LINES:]


def of_the_proof(folder: RunFolder) -> str:
    """What a run's proof command printed, if it failed when it was last checked."""
    with suppress(OSError):
        if masks := folder.read(files.SPEC, Masks):
            printed = (folder.path / files.PROOF_OUTPUT).read_text("utf-8", errors="replace")
            return showable(printed, masks.secrets)
    return ""


def end_of(log: Path) -> str:
    """The last whole lines of any log. They are still to be masked."""
    with log.open("rb") as file:
        if file.seek(max(0, file.seek(0, os.SEEK_END) - _WINDOW)):
            file.readline()
        return file.read(_WINDOW).decode("utf-8-sig", errors="replace")


def whole(folder: RunFolder, limit: int) -> bytes:
    """A run's transcript, masked. Beyond `limit` bytes, only its end."""
    content = bytearray()
    with _transcript(folder) as (file, secrets):
        if skipped := _skip_to_the_last(file, limit):
            skipped += file.readline()
        for before, piece in _pieces(file, skipped):
            text = _text(_without_torn_lines(piece))
            content += showable(text, secrets, after=_text(before)).encode()
    return bytes(content[-limit:])


def beginning_of(folder: RunFolder, name: str, limit: int) -> bytes:
    """The start of a run's file, masked and otherwise unchanged, so that a diff still applies."""
    masks, content = folder.read(files.SPEC, Masks), bytearray()
    if masks is None:
        return b""
    with suppress(OSError), (folder.path / name).open("rb") as file:
        for before, piece in _pieces(file):
            if len(content) + len(piece) > limit:
                return bytes(content) + b"\n[The rest is left out: it is too long to send.]\n"
            text = mask(piece.decode(errors="surrogateescape"), masks.secrets, after=_text(before))
            content += text.encode(errors="surrogateescape")
    return bytes(content)


def _pieces(file: BinaryIO, before: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
    """Split a file into pieces, each with the text before it.

    Masking it in one go would hold up other threads.
    """
    piece = b"".join(file.readlines(_WINDOW))
    while piece:
        following = b"".join(file.readlines(_WINDOW))
        if _GAP.search(piece[-100:] + following[:100]):  # It stays with the lines that it tore.
            piece, following = piece + following, b"".join(file.readlines(_WINDOW))
        yield before[-_CONTEXT:], piece
        before, piece = piece, following


@contextmanager
def _transcript(folder: RunFolder) -> Iterator[tuple[BinaryIO, Sequence[Fingerprint]]]:
    """Open a transcript with its fingerprints. If those are missing, it reads as empty."""
    file: BinaryIO = io.BytesIO()
    secrets = []
    with suppress(OSError):
        if masks := folder.read(files.SPEC, Masks):
            secrets, file = masks.secrets, folder.transcript.open("rb")
    with file:
        yield file, secrets


def _skip_to_the_last(file: BinaryIO, size: int) -> bytes:
    """Seek to the last `size` bytes, and return the end of what was skipped."""
    start = max(0, file.seek(0, os.SEEK_END) - size)
    return file.read(start - file.seek(max(0, start - _CONTEXT)))


def _without_torn_lines(output: bytes) -> bytes:
    """Drop the lines that a transcript's gap cuts, since it may split a secret or its label."""
    if not (gap := _GAP.search(output)):
        return output
    head, rest = output[: gap.start()], output[gap.end() :]
    whole_to = max(head.rfind(b"\n"), len(head) - _LONG_LINE, 0)
    torn_to = min(len(rest.partition(b"\n")[0]) + 1, _LONG_LINE)
    return head[:whole_to] + gap[0] + rest[torn_to:]


def _text(output: bytes) -> str:
    return output.decode(errors="replace")


class Follower:
    """Follows a transcript through its cuts, showing no byte twice."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        path = folder.transcript if folder.transcript.is_file() else Path(os.devnull)
        self._file = path.open("rb", buffering=0)
        self.left_out = self._gap()[1] if os.fstat(self._file.fileno()).st_size else 0
        """How many bytes were cut before they could be shown."""

    def news(self) -> Iterator[bytes]:
        while True:
            was_cut = self._was_replaced()
            yield from iter(lambda: self._file.read(_WINDOW), b"")
            if not was_cut:
                return
            yield self._move_to_the_cut_file()

    def close(self) -> None:
        self._file.close()

    def _was_replaced(self) -> bool:
        return os.fstat(self._file.fileno()).st_nlink == 0 and self._folder.transcript.exists()

    def _move_to_the_cut_file(self) -> bytes:
        """Carry on at the same place in the output, or mark what has been cut in the meantime."""
        tail_start, left_out, head = self._gap()
        shown = self._file.tell() - tail_start + head + left_out
        self._file.close()
        self._file = self._folder.transcript.open("rb", buffering=0)
        tail_start, left_out, head = self._gap()
        missed = head + left_out - shown
        self.left_out += max(0, missed)
        self._file.seek(tail_start + max(0, -missed))
        return transcript.GAP % missed if missed > 0 else b""

    def _gap(self) -> tuple[int, int, int]:
        """Where the tail starts in the open file, the bytes left out before it, the head's size."""
        spec = self._folder.read(files.SPEC, Spec)
        head = transcript.head_size(spec.keeper.transcript_limit) if spec else 0
        gap = _GAP.match(os.pread(self._file.fileno(), 100, head))
        return (head + gap.end(), int(gap[1]), head) if gap else (head, 0, head)
