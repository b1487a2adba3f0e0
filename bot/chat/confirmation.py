"""Asks before an action with `confirm`, or a guarded step, starts. A yes holds for it as it was."""

from actions.base import clock
from actions.base.durations import DAY, MINUTE
from actions.base.owner_paths import with_timeout
from actions.base.refusal import Refusal
from bot.app import App
from bot.chat.replies import REPLY, Ask, Reply
from bot.delivery.compose import Composed, Draft, reader
from bot.texts import replies
from store import button_tokens, outbox
from store.outbox import Notice

CONFIRM_WITHIN = 5 * MINUTE
_JITTER = 5


class Confirm(Notice, kind="confirm"):
    words: list[str]
    about: str | None
    digest: str | None
    step_of: list[str] | None = None


@reader(Confirm)
def _word(d: Draft, asked: Confirm) -> Composed:
    if d.notice.revision == 1:
        step_of = asked.step_of or []
        return replies.confirm(asked.words, asked.about, asked.digest, CONFIRM_WITHIN, step_of)
    return replies.unconfirmed(asked.words) if d.notice.message_id else None


def time_left(asked_at: float, now: float) -> float:
    """None at all once the clock has been set back to before the question: its age is unknown."""
    return max(0, asked_at + CONFIRM_WITHIN - now) if asked_at <= now + _JITTER else 0


async def withdraw_the_expired(app: App) -> float:
    """Return how long to wait: one that is asked meanwhile cannot expire sooner."""
    now = clock.now().at
    asked = await button_tokens.unanswered(app.store.read, REPLY, Confirm.kind, now - DAY)
    left = {episode: time_left(at, now) for episode, at in asked.items()}
    if expired := [episode for episode, seconds in left.items() if seconds <= 0]:
        async with app.store.write() as tx:
            for episode in expired:
                await outbox.revise(tx, REPLY, Confirm, episode)
    return min((seconds for seconds in left.values() if seconds > 0), default=CONFIRM_WITHIN)


async def request(app: App, name: str, words: list[str], step_of: list[str]) -> Reply:
    about, digest = app.settings.actions[name].description, await _digest(app, name)
    return Reply(Confirm(words, about, digest, step_of or None))


async def check(app: App, ask: Ask, name: str) -> None:
    if ask.approves and ask.approves != await _digest(app, name):
        raise Refusal(f"{name} has changed since I asked", "That confirmation is void. Ask again.")


async def _digest(app: App, name: str) -> str | None:
    return await with_timeout(app.settings.catalogue.declared.digest, name)
