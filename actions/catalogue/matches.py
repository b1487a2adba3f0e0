"""A part of a name means nothing by itself. What it matches is only offered."""

from collections.abc import Iterable, Sequence

from actions.base.phrases import first_few
from actions.base.refusal import Refusal


class PartOfAName(Refusal):
    """Each of `matches` could take the place of the words that were `given`."""

    def __init__(self, cause: str, given: Sequence[str], matches: list[list[str]]) -> None:
        names = [" ".join(match) for match in matches]
        super().__init__(cause, f"Did you mean {first_few(names, 8)}?", " ".join(given))
        self.given, self.matches = given, matches


def offer(cause: str, given: Sequence[str], names: Iterable[Sequence[str]]) -> None:
    """Raise if some names hold every word that was given."""
    parts = " ".join(given).casefold().split()
    matches = [[*name] for name in names if all(p in " ".join(name).casefold() for p in parts)]
    if parts and matches:
        raise PartOfAName(cause, given, matches)
