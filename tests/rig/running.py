"""Real runs from inside the test's own process, which saves starting `runvigil` for each."""

import asyncio
from itertools import count

from actions.catalogue.launch import Request, resume_key
from actions.jobs import survey
from actions.runs.waiting import following, look
from bot.delivery.compose import compose
from bot.delivery.owed import NewsNotice, Owed
from bot.settings import loading
from bot.terminal import waiting
from store import runs
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import TIMEOUT

_MESSAGE_IDS = count(1_000_000)


async def start(app, name, *choices, origin="terminal"):
    app.adopt(loading.load(app.settings.file))
    job = app.settings.catalogue.launch(name, choices)
    return (await app.runner.start(job, Request(origin))).run


async def ended(app, run):
    """A cycle starts half a dozen runs, one after the other."""
    return (await asyncio.wait_for(waiting.until_it_ends(app, run), 6 * TIMEOUT)).run


async def retried(app, run):
    """Wait until it has failed, and return its next attempt."""
    async with asyncio.timeout(TIMEOUT):
        async for attempt in following(app.runner, run):
            if attempt.number != run.number:
                return attempt
    raise AssertionError(f"{run.run_id} was not retried")


async def latest(app, run):
    """After one look, in which it is judged, and started if its turn has come."""
    return await look(app.runner, await runs.by_number(app.store.read, run.number))


async def finish(app, name, *choices, origin="terminal"):
    return await ended(app, await start(app, name, *choices, origin=origin))


async def owed(store):
    """What Telegram has yet to be sent: the news of the problems, and the outbox's messages."""
    return (await Owed(store).read()).to_send


def kind_of(notice):
    """An alert goes by the kind of its problem, and other news by "edit" or "all-clear"."""
    if not isinstance(notice, NewsNotice):
        return notice.kind
    return notice.news.lead.kind if notice.news.says == "alert" else notice.news.says


async def pending_kinds(app):
    return [kind_of(notice) for notice in await owed(app.store)]


async def text_of(app, notice):
    run = await runs.by_number(app.store.read, notice.run or 0)
    said = await compose(app, notice, run, is_alert_place=True)
    return said.fitted().text


async def deliver(app):
    """Record all that Telegram is owed as sent, with no service. Return it as it would read."""
    notices, record = await owed(app.store), Owed(app.store)
    texts = [await text_of(app, notice) for notice in notices]
    async with app.store.write() as tx:
        for notice in notices:
            await record.note_sent(tx, notice, OPERATOR, notice.message_id or next(_MESSAGE_IDS))
    return texts


async def problems_at(app, now):
    """As a view would find them then."""
    return await survey.current(app.store.read, app.watched, now)


async def resume(app, earlier):
    app.adopt(loading.load(app.settings.file))
    job, request = app.resumed(earlier), Request("terminal", resume_key(earlier))
    return await ended(app, (await app.runner.start(job, request)).run)
