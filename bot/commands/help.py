"""/help, and Telegram's own /start."""

from actions.base.refusal import Refusal
from bot.app import App
from bot.commands import dispatch
from bot.commands.contract import Argument, Command, MenuLine, Request
from bot.commands.results import Answer, Result
from bot.commands.rights import is_an_operator
from bot.texts import replies


@Command(
    "help",
    [Argument("all")],
    MenuLine(100, "the commands", comes_first=True),
    only_looks=True,
    plain_button=True,
)
async def show_help(app: App, request: Request) -> Result:
    if request.subject is not None and request.subject.lower() != "all":
        remedy = "help takes only the word all after it."
        raise Refusal("Unexpected word", remedy, request.subject)
    return await _usage(app, request, whole=request.subject is not None)


@Command("start", [Argument("WORD")], only_looks=True)  # A link to the bot may carry a word.
async def start(app: App, request: Request) -> Result:
    return await _usage(app, request, whole=False)


async def _usage(app: App, request: Request, whole: bool) -> Result:
    for_a_viewer = not is_an_operator(app, request)
    listed = await dispatch.menu(app, for_a_viewer, whole)
    del listed["help"]
    return Answer(replies.usage(listed, for_a_viewer, whole), label="help")
