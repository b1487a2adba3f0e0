"""The parts of the settings that only a service can try: the token, the channels and the extras.

One that fails stays as it was. The rest comes into force, as it does for every verb.
"""

from contextlib import suppress

from pydantic import SecretStr

from actions.base.refusal import Refusal
from bot.delivery.notifiers import notifier
from bot.service import features
from bot.settings.model import Settings

TOKEN_REFUSED = Refusal(
    "telegram.token: Telegram refuses the new one", "Copy it from BotFather again."
)


class TokenTrial:
    """Holds on to the token that was served until Telegram has accepted another."""

    def __init__(self, served: Settings | None) -> None:
        self._served = served.telegram.token if served else None
        self._refused: SecretStr | None = None
        self.is_open = False
        """A new token is in force, and Telegram has not yet answered whether it is good."""

    async def mend(self, new: Settings) -> Refusal | None:
        token = new.telegram.token
        is_accepted = await self._verdict(new)
        self.is_open = is_accepted is None
        if is_accepted is False:
            self._refused = token
            new.telegram = new.telegram.model_copy(update={"token": self._served})
            return TOKEN_REFUSED
        if is_accepted:
            self._served = token
        return None

    async def _verdict(self, new: Settings) -> bool | None:
        """Whether Telegram accepts the new token. A first one is not tried: there is no other."""
        if new.front or self._served in (None, new.telegram.token):
            return True
        from bot.service.telegram_front import accepts_the_token  # Late: only Telegram needs it.

        verdict = await accepts_the_token(new.telegram)
        return False if verdict is None and new.telegram.token == self._refused else verdict


async def mend(
    new: Settings, old: Settings | None, trial: TokenTrial, *, is_running: bool
) -> Refusal | None:
    """Change `new` so that it can be served, and return what was wrong first.

    `old` were served last. Unless they are running, an extra may have gone since.
    """
    refusals = [
        await trial.mend(new),
        *features.mend(new),
        *[await _mend_a_channel(name, new, old, is_running) for name in [*new.notify]],
    ]
    return next(filter(None, refusals), None)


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
