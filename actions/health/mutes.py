"""Muted jobs: their runs go on and are counted, and their alerts wait."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

from actions.health import spans
from actions.health.spans import MUTE, Span, Spans
from store.database import Reader, Writer

EVERYTHING = "*"


@dataclass(frozen=True, slots=True)
class Mutes:
    spans: Spans
    """By what is muted: everything, an action with all its choices, or a job's key."""

    def ends(self, now: float) -> dict[str, float]:
        """For each target that is muted now, when its mute ends."""
        return {t: end for t, own in self.spans.items() if (end := spans.end_of(own, now))}

    def until(self, subject: str, at: float) -> float | None:
        """When the mute that covers a subject at `at` ends, if one does."""
        return spans.end_of(self._of(subject), at) if self.spans else None

    def cover(self, subject: str, start: float, end: float | None) -> bool:
        """Whether a subject was muted from `start` to `end`, by one mute or by several in a row."""
        while end is not None and (start := self.until(subject, start) or 0):
            if start > end:
                return True
        return False

    def last_end(self, now: float, subject: str | None = None) -> float:
        """When the latest past mute ended: that of one subject, or of any."""
        past = self._of(subject) if subject else chain(*self.spans.values())
        return max((end for _, end in past if end <= now), default=0)

    def _of(self, subject: str) -> list[Span]:
        """The mutes of a job, of its action and of everything.

        A job's key begins with its action.
        """
        targets = {EVERYTHING, subject, subject.partition(" ")[0]}
        return [span for target in targets for span in self.spans.get(target, ())]


async def read(db: Reader) -> Mutes:
    return Mutes(await spans.read(db, MUTE))


async def put(tx: Writer, targets: Iterable[str], now: float, until: float) -> None:
    await spans.put(tx, MUTE, await spans.read(tx, MUTE), targets, now, until)


async def rename(tx: Writer, new_names: Mapping[str, str]) -> None:
    targets = {}
    for target in await spans.read(tx, MUTE):
        action, space, choices = target.partition(" ")
        if action in new_names:
            targets[target] = new_names[action] + space + choices
    await spans.move(tx, MUTE, targets, kept={*targets.values()})
