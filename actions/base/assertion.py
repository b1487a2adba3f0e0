"""Picks from a test run's output the few lines that say what failed."""

import re
from itertools import takewhile

_MOST_LINES, _LONGEST_LINE = 4, 100

_FRAME = re.compile(
    r"""at\ .*(:\d+\)?|\(native\)|<anonymous>\)?)(\ \{)?$ | File\ ".*",\ line\ \d | Traceback\ \(
    | \S+\ \(\S+:\d+:\d+\)$ | node:\S+$ | [-~^=_⎯\s]+$ | [{}\]),]+$ | \.\.\.$
    | npm\ (ERR!|error) | make(\[\d+\])?:\ | note:\ run\ with | Node\.js\ v""",
    re.VERBOSE,
)
_TEST = re.compile(
    r"_+ \S.* _+$|(FAIL|ERROR): |not ok \d|[✖✗×●] (?!failing tests)|--- FAIL|---- \S+ stdout"
    r"|FAIL +\S+ >|\d+\) \S"
)
_FAULTS = (
    re.compile(r"E {2,}\S"),
    re.compile(r"error: [|'\"]"),
    re.compile(r"(# )?[\w.]*Assertion\w*\b|expect\(.*\)\.\w|assertion .*failed|\w+_test\.go:\d+: "),
    re.compile(r"(# )?(Uncaught )?[\w.]*(Error|Exception)( \[\w+\])?:|Failure/Error:|panic: "),
    re.compile(r"(?i).*\b(error(\[\w+\]| \w+)?:|assert|expected\b)"),
)
"""Patterns that mark a failure, from the surest to the weakest."""
_AFTERWORD = re.compile(
    r"(code|generatedMessage|stack|name|operator|duration_ms): |Ran \d+ test|FAIL|[ℹ#] |\d+ \|"
    r"|=+ |\S+:\d+: \w+$"
)


def failing_assertion(output: str) -> list[str]:
    """The first failure in the output, under its test's name. Failing that, the last lines."""
    lines = [line for raw in output.splitlines() if (line := raw.strip()[:1000])]
    lines = [line for line in lines if not _FRAME.match(line)]
    places = (place for sign in _FAULTS for place, line in enumerate(lines) if sign.match(line))
    if (start := next(places, None)) is None:
        return [_short(line) for line in lines[-_MOST_LINES:]]
    test = [line.strip("_ ") for line in lines[:start] if _TEST.match(line)][-1:]
    first, *rest = lines[start:]
    if first.startswith("E "):  # pytest's mark.
        marked = takewhile(lambda line: line.split()[0] == "E", [first, *rest])
        found = [line[1:].strip() for line in marked]
    else:
        more = takewhile(lambda line: not (_AFTERWORD.match(line) or _TEST.match(line)), rest)
        found = [first, *more]
    found = [line for line in found if line and not _FRAME.match(line) and line != "error: |-"]
    return [_short(line) for line in (*test, *found)[:_MOST_LINES]]


def _short(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"
