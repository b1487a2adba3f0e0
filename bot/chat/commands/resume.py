"""/resume, and the Resume button: goes on from where a run ended."""

from actions.base.owner_paths import with_timeout
from actions.catalogue.launch import resume_key
from actions.runs.notices import Card
from bot.app import App
from bot.chat import confirmation
from bot.chat.control import controlled_run, start
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.chat.rights import guarding_pipelines
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import replies
from bot.texts.message import Message, line, message
from store import runs
from store.outbox import Notice
from store.runs import Run

_RUNS_SEARCHED = 200


class WhichToResume(Notice, kind="which_to_resume"):
    skip: int


async def _has_more_than_commands(app: App) -> bool:
    return any(not action.argv for action in app.settings.actions.values())


_MENU = MenuLine(45, "continue a run", _has_more_than_commands)


@Command("resume", _MENU, most_words=1, has_effect=True)
async def _resume(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        return Reply(WhichToResume(ask.skip))
    earlier = await controlled_run(app, ask)
    if resumed := await runs.by_request(app.store.read, resume_key(earlier)):
        return Reply(Card("resumed"), resumed)
    if earlier.is_open:
        return Reply(Card("overlap"), earlier)
    launch = await with_timeout(app.resumed, earlier)
    await confirmation.check(app, ask, launch.name)
    step_of = guarding_pipelines(app, ask, launch.name)
    if (launch.action.confirm or step_of) and ask.approves is None:
        return await confirmation.request(app, launch.name, ["resume", earlier.run_id], step_of)
    return await start(app, ask, launch, resume_key(earlier))


@wording(WhichToResume)
async def _word(d: Draft, which: WhichToResume) -> Message:
    if stopped := await _resumable(d.app):
        return replies.which_run(stopped, "resume", which.skip)
    return message(line("No run can be resumed."))


async def _resumable(app: App) -> list[Run]:
    db = app.store.read
    return [
        run
        for run in await runs.latest_ended(db, _RUNS_SEARCHED)
        if run.can_be_resumed and not await runs.by_request(db, resume_key(run))
    ]
