"""A run's cautions. Their kinds and files may always be sent, and a quote only if it is shared."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.texts.message import ESSENTIAL, Line, code, file_names, inert, joined, line
from store.report import Caution
from store.runs import Run

ICON = "⚠️"

_COUNT = re.compile(r"and ([\d,]+) more")
_ROOM_FOR_FILES = 70
_WORTHS = (ESSENTIAL, 98), (97, 92), (93, 47), (46, 45)
"""Of the first caution and its quote, of the second, of the third, and of all others."""


def shared(run: Run) -> list[Caution]:
    """The run's cautions, without the quotes that a chat may not see."""
    is_closed = run.share_output == "none"
    return [
        replace(each, quote=None) if is_closed or each.quote_withheld else each
        for each in run.report.cautions or []
    ]


def named(kinds: Sequence[str]) -> Line:
    """Each kind is a span of its own, too short ever to be cut."""
    return line(*joined(", ", [inert(kind, 20) for kind in kinds]))


def in_brackets(kinds: Sequence[str]) -> Line | None:
    return line(" (", named(kinds), ")") if kinds else None


def summary(kinds: Sequence[str]) -> Line:
    return replace(line(f"{ICON} caution{'s' * (len(kinds) > 1)}: ", named(kinds)), is_first=True)


def lines(cautions: Sequence[Caution], *, are_named: bool = False) -> list[Line]:
    """The lines under a headline. Every kind outlasts any cut, and so does the first caution.

    `are_named` says that the headline has the kinds.
    """
    firsts = {each.kind: each for each in reversed(cautions)}
    in_order = sorted(cautions, key=lambda each: firsts[each.kind] is not each)
    kinds = [each.kind for each in in_order[: len(firsts)]]
    found = [summary(kinds)] if len(kinds) > 1 and not are_named else []
    icon = None if found or are_named else f"{ICON} "
    for place, each in enumerate(in_order):
        worth, of_its_quote = _WORTHS[min(place, len(_WORTHS) - 1)]
        found.append(line(icon, _without_its_quote(each), worth=worth))
        if each.quote:
            found.append(line(code(each.quote, 100), worth=of_its_quote))
    return [replace(each, is_first=True) for each in found]


def repeats(output: str, run: Run) -> bool:
    """Whether a line of the transcript is the driver's note of a caution, or that one's quote."""
    return any(
        output == each.quote or output.startswith(f"caution {each.kind}: ")
        for each in run.report.cautions or []
    )


def files_of(caution: Caution, room: int = _ROOM_FOR_FILES) -> Line | None:
    names, more = _names_and_more(caution.files)
    return file_names(names, len(names) + more, room)


def in_full(caution: Caution) -> str:
    """For a record: its step, words, files and quote."""
    names, more = _names_and_more(caution.files)
    files = f" ({', '.join(names)}{f' and {more} more' if more else ''})" if names else ""
    return ": ".join(filter(None, [caution.step, caution.text + files, caution.quote]))


def _without_its_quote(caution: Caution) -> Line:
    step = line(" in ", inert(caution.step, 30)) if caution.step else None
    files = files_of(caution)
    return line(caution.kind, step, ": ", inert(caution.text, 100), files and " · ", files)


def _names_and_more(files: list[str]) -> tuple[list[str], int]:
    count = _COUNT.fullmatch(files[-1]) if files[1:] else None
    return (files[:-1], int(count[1].replace(",", ""))) if count else (files, 0)
