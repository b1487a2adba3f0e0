"""Real runs from inside the test's own process, which saves starting `runvigil` for each."""

import asyncio

from actions.catalogue.launch import Request, resume_key
from bot.cli import waiting
from bot.settings import loading
from store import outbox
from tests.rig.machine import TIMEOUT


async def start(app, name, *choices, origin="terminal"):
    app.adopt(loading.load(app.settings.file))
    job = app.settings.catalogue.launch(name, choices)
    return (await app.runner.start(job, Request(origin))).run


async def ended(app, run):
    return (await asyncio.wait_for(waiting.until_it_ends(app, run), TIMEOUT)).run


async def finish(app, name, *choices, origin="terminal"):
    return await ended(app, await start(app, name, *choices, origin=origin))


async def pending_kinds(app):
    return [notice.kind for notice in await outbox.pending(app.store.read)]


async def resume(app, earlier):
    app.adopt(loading.load(app.settings.file))
    job, request = app.resumed(earlier), Request("terminal", resume_key(earlier))
    return await ended(app, (await app.runner.start(job, request)).run)
