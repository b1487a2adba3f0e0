"""The parts of the settings that only a service can try: the token, the channels and the extras.

One that fails stays as it was. The rest comes into force, as it does for every verb.
"""

from contextlib import suppress

from actions.base.refusal import Refusal
from bot.fleet import extra
from bot.notify.notifiers import notifier
from bot.settings.model import Settings


async def mend(new: Settings, old: Settings | None, *, is_running: bool) -> Refusal | None:
    """Change `new` so that it can be served, and return what was wrong first.

    `old` were served last. Unless they are running, an extra may have gone since.
    """
    refusals = [
        await _mend_the_token(new, old),
        _mend_the_fleet(new),
        *[await _mend_a_channel(name, new, old, is_running) for name in [*new.notify]],
    ]
    return next(filter(None, refusals), None)


async def _mend_the_token(new: Settings, old: Settings | None) -> Refusal | None:
    if new.is_a_machine or not (old and old.telegram.token):
        return None
    if new.telegram.token == old.telegram.token:
        return None
    from bot.service.telegram_front import refuses_the_token  # Late: no machine loads Telegram.

    if not await refuses_the_token(new.telegram):
        return None
    new.telegram = new.telegram.model_copy(update={"token": old.telegram.token})
    return Refusal("telegram.token: Telegram refuses the new one", "Copy it from BotFather again.")


def _mend_the_fleet(new: Settings) -> Refusal | None:
    try:
        if new.fleet:
            extra.check()
    except Refusal as refusal:
        new.fleet = None
        return refusal
    return None


async def _mend_a_channel(
    name: str, new: Settings, old: Settings | None, is_running: bool
) -> Refusal | None:
    was = old.notify.get(name) if old else None
    try:
        if not (is_running and was == new.notify[name]):
            await notifier.check({name: new.notify[name]})
    except Refusal as refusal:
        if new.notify.pop(name) != was and was:
            with suppress(Refusal):
                await notifier.check({name: was})
                new.notify[name] = was
        return refusal
    return None
