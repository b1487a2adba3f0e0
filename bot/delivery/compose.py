"""Words a notice at the moment of sending, from its facts and from what the store holds then."""

from collections.abc import Awaitable

from actions import features
from bot.app import App
from bot.delivery import problems, runs  # noqa: F401 (for their wordings)
from bot.delivery.draft import Composed, Draft
from bot.delivery.wording import WORDINGS
from store.outbox import StoredNotice
from store.runs import Run

list(features.parts("bot", "notices"))


async def compose(
    app: App, notice: StoredNotice, run: Run | None, is_alert_place: bool
) -> Composed:
    draft = Draft(app, notice, app.local_time(), is_alert_place, run and app.as_shared_now(run))
    wording = WORDINGS[notice.kind]
    said = wording.word(draft, wording.notice.read(notice))
    return await said if isinstance(said, Awaitable) else said
