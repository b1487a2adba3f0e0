"""An input is a text in the chat. It is answered, and starts nothing but what is declared."""

from actions.base.refusal import Refusal
from actions.catalogue.catalogue import BUILT_IN
from bot.chat import parsing
from bot.chat.answering import Incoming
from bot.commands import dispatch
from bot.delivery.channel import Place
from tests.fuzz import hub
from tests.fuzz.mutation import text_of

WATCHED = (
    "bot.chat",
    "bot.commands",
    "actions.jobs.scope",
    "actions.runs.lookup",
    "actions.fleet.roster",
)
_TYPED = {each.name for each in dispatch.declared() if each.can_be_typed}
SEEDS = [
    text.encode()
    for text in (
        *(f"/{name} {word}" for name in sorted(_TYPED) for word in ("", "job", "job-1")),
        *("/Self_test@our_bot", "run deploy a", "/mute job 2h", "/mute 1h30m", "/pause job 1d"),
        *("/status web1", "/run web1:job a", "/run all:job", "/log 1", "/check —dry-run"),
    )
]
_OURS = {name.replace("-", "_") for name in _TYPED}
_DECLARED = [("job", []), ("deploy", ["a"]), ("deploy", ["b"]), *((name, []) for name in BUILT_IN)]


def check(data):
    text = text_of(data)[:4096]  # Telegram's limit.
    for is_private in (False, True):
        try:
            words = parsing.words_of(text, "our_bot", is_private)
        except Refusal:
            words = []
        if words:
            assert len(text) <= parsing.LONGEST
            assert words[0] in _TYPED
            assert words[1:] == text.split()[1:]

    async def answer(app):
        user = hub.OPERATOR if len(data) % 5 else hub.VIEWER
        replies = await hub.answered(app, Incoming(user, Place(user), 1, text))
        assert words is not None or not replies
        assert words != [] or replies
        check_effects(replies, may_start=user == hub.OPERATOR)

    hub.run(answer)


def check_effects(replies, may_start):
    for reply in replies:
        assert hub.live_commands(reply) <= _OURS
    for launch in hub.launched:
        assert may_start
        assert (launch.name, [*launch.choices]) in _DECLARED
