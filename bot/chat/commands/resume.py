"""The Resume button: goes on from where a run ended."""

from actions.base.owner_paths import with_timeout
from actions.catalogue.launch import resume_key
from actions.runs.notices import Card
from bot.app import App
from bot.chat import confirmation
from bot.chat.control import controlled_run, start
from bot.chat.registry import Command
from bot.chat.replies import Ask, Reply
from store import runs


@Command("resume", most_words=1, can_be_typed=False)
async def _resume(app: App, ask: Ask) -> Reply:
    earlier = await controlled_run(app, ask)
    if resumed := await runs.by_request(app.store.read, resume_key(earlier)):
        return Reply(Card("resumed"), resumed)
    launch = await with_timeout(app.resumed, earlier)
    await confirmation.check(app, ask, launch.name)
    if launch.action.confirm and ask.approves is None:
        return await confirmation.request(app, launch.name, ["resume", earlier.run_id])
    return await start(app, ask, launch, resume_key(earlier))
