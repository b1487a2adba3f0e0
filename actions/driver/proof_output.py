"""Keeps what a failed proof command printed apart from the rest of the transcript."""

import os
from contextlib import suppress

from actions.driver.transcript import pass_on
from actions.keeper import files

_AT_EACH_END = 1 << 17


class ProofOutput:
    """Its beginning has the first failure, and its end has the summary."""

    def __init__(self, folder: str) -> None:
        self._file = f"{folder}/{files.PROOF_OUTPUT}"
        self._kept = bytearray()
        self._is_cut = False
        with suppress(OSError):
            os.unlink(self._file)

    def hear(self, output: bytes) -> None:
        pass_on(output)
        self._kept += output
        if len(self._kept) > 2 * _AT_EACH_END:
            del self._kept[_AT_EACH_END:-_AT_EACH_END]
            self._is_cut = True

    def keep(self) -> None:
        """Only whole lines, since half a secret is no longer recognised."""
        kept = self._kept
        if self._is_cut:
            head, tail = kept[:_AT_EACH_END], kept[_AT_EACH_END:]
            kept = head.rpartition(b"\n")[0] + b"\n(cut here)\n" + tail.partition(b"\n")[2]
        with suppress(OSError), open(self._file, "wb") as file:
            file.write(kept)
