"""An input is a button's data, forged. Without a stored key it starts and ends nothing."""

from bot.chat.answering import Incoming
from bot.commands import dispatch
from bot.delivery.channel import Place
from bot.delivery.keyboard import KEY
from store import problems
from tests.fuzz import hub
from tests.fuzz.commands import check_effects
from tests.fuzz.mutation import text_of

WATCHED = (
    "bot.chat",
    "bot.commands",
    "bot.texts.paging",
    "actions.runs.lookup",
    "actions.fleet.roster",
)
_PLAIN = {each.name for each in dispatch.declared() if each.plain_button}
SEEDS = [
    text.encode()
    for text in (
        *("dismiss 2 job", "more 1 dismiss 2 job"),
        *(KEY + key for key in hub.TOKENS),
        *(f"{name} job-1" for name in sorted(_PLAIN)),
        *(f"more 1 {name}" for name in sorted(_PLAIN)),
        *("document job-1 diff", "more 20 history job", "status web1", "log web1:job-1", "run job"),
    )
]


def check(data):
    text = text_of(data[:64])  # Telegram's limit.

    async def press(app):
        user = hub.OPERATOR if len(data) % 5 else hub.VIEWER
        known = await problems.still_open(app.store.read)
        replies = await hub.answered(app, Incoming(user, Place(user), 1, text, press="1"))
        has_a_key = text.startswith(KEY) and text.removeprefix(KEY) in hub.TOKENS
        may_act = has_a_key and user == hub.OPERATOR
        check_effects(replies, may_start=may_act)
        assert may_act or await problems.still_open(app.store.read) == known

    hub.run(press)
