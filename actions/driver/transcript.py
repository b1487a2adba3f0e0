"""A driver's stdout is its run's transcript."""

import sys


def pass_on(output: bytes) -> None:
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()


def say(text: str) -> bytes:
    """Write a line, and return it as it was written."""
    pass_on(line := f"{text.rstrip()}\n".encode(errors="replace") if text.strip() else b"")
    return line
