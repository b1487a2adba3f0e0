"""Real runs from inside the test's own process, which saves starting `runvigil` for each."""

import asyncio

from actions.catalogue.launch import Request, resume_key
from actions.runs.waiting import following, look
from bot.cli import waiting
from bot.settings import loading
from store import outbox, runs
from tests.rig.machine import TIMEOUT


async def start(app, name, *choices, origin="terminal"):
    app.adopt(loading.load(app.settings.file))
    job = app.settings.catalogue.launch(name, choices)
    return (await app.runner.start(job, Request(origin))).run


async def ended(app, run):
    return (await asyncio.wait_for(waiting.until_it_ends(app, run), TIMEOUT)).run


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


async def pending_kinds(app):
    return [notice.kind for notice in await outbox.pending(app.store.read)]


async def resume(app, earlier):
    app.adopt(loading.load(app.settings.file))
    job, request = app.resumed(earlier), Request("terminal", resume_key(earlier))
    return await ended(app, (await app.runner.start(job, request)).run)
