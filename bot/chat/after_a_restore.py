"""Refuses a text or a button from before a restore, if it could repeat or mean another run."""

from collections.abc import Sequence

from actions.base import clock
from actions.base.refusal import Refusal
from actions.base.values import as_number
from bot.chat.registry import COMMANDS
from store import lineage, runs
from store.database import Reader


async def check_the_text(db: Reader, words: Sequence[str], sent_at: float | None) -> None:
    """Telegram sends an update again if the lost database took it and never confirmed it."""
    if COMMANDS[words[0]][0].has_effect and await is_from_before(db, sent_at):
        cause = "That was sent before the database was restored, and may have been done"
        raise Refusal(cause, "Nothing was done now. Send it again if you still want it.")


async def check_the_button(db: Reader, words: Sequence[str], shown_at: float | None) -> None:
    """A new machine cannot know which ids the old one has given out since the copy."""
    number = as_number(words[1]) if words[1:] and words[0] != "work" else None
    if number and _is_before(shown_at, restored_at := await _restored_at(db)):
        run = await runs.by_number(db, number)
        first = run and (await runs.by_number(db, run.first_attempt or 0) or run)
        if first and (await runs.root_of(db, first)).triggered_at > restored_at:
            cause = "That button is from before a restore, and its number is another run's now"
            raise Refusal(cause, "Send the command again.")


async def is_from_before(db: Reader, shown_at: float | None) -> bool:
    return _is_before(shown_at, await _restored_at(db))


async def _restored_at(db: Reader) -> float:
    return await lineage.restored_at(db, clock.now().at)


def _is_before(date: float | None, restored_at: float) -> bool:
    """Telegram's dates are whole seconds, and 0 for a message that it no longer has."""
    return date is not None and 0 < date < int(restored_at)
