"""Looks for `proof.output` in output as it comes. It needs only the standard library."""

import codecs
import re

from actions.base.masking import readable

_STEP = 1 << 16
"""A line of over twice this length is searched in windows of that size, this far apart."""
_CONTEXT = 1 << 10
_GOES_ON = "\0"
"""Ends a window, so that `$` does not match there. No readable text holds it."""


class Search:
    """Finds the first match within a line, in flat memory, however the output is cut into reads."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = ""
        self._searched = 0
        """How much of the unfinished line is kept only as context."""
        self.match: str | None = None

    def feed(self, output: bytes) -> None:
        """An empty piece ends the output."""
        if self.match is not None:
            return
        text = self._decoder.decode(output or b"\n").replace("\r", "\n")
        *lines, unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            if len(line) > 2 * _STEP:
                line = self._shortened(line)
            self._look(line)
            self._searched = 0
        self._unfinished = self._shortened(unfinished)

    def _shortened(self, line: str) -> str:
        while len(line) > 2 * _STEP:
            self._look(line[: 2 * _STEP], goes_on=True)
            line, self._searched = line[_STEP:], _CONTEXT
        return line

    def _look(self, line: str, goes_on: bool = False) -> None:
        if self.match is not None:
            return
        text = line if line.isprintable() else readable(line)
        start = len(readable(line[: self._searched])) if self._searched else 0
        # A match that begins later may be cut short here, and is left to the next window.
        end = len(readable(line[: _STEP + 2 * _CONTEXT])) if goes_on else len(text)
        for found in self._pattern.finditer(text + _GOES_ON if goes_on else text, start):
            if found[0] and found.start() < end:
                self.match = found[0].removesuffix(_GOES_ON)
                return
