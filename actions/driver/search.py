"""Looks for `proof.output` in output as it comes."""

import re

from actions.masking import readable

_LONGEST_LINE = 1 << 16


class Search:
    """Finds the first match in output of any length, in flat memory."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern, re.MULTILINE)
        self._unfinished = b""
        self.match: str | None = None

    def feed(self, output: bytes) -> None:
        if self.match is not None:
            return
        # Only whole lines are searched, or a match could be cut short where a read happens to end.
        lines, _, self._unfinished = (self._unfinished + output).rpartition(b"\n")
        if not output or len(self._unfinished) > 2 * _LONGEST_LINE:
            lines += b"\n" + self._unfinished
            self._unfinished = self._unfinished[-_LONGEST_LINE:]
        text = readable(lines.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))
        self.match = next((found[0] for found in self._pattern.finditer(text) if found[0]), None)
