import asyncio
from types import SimpleNamespace

from actions.fleet import packets, roster
from actions.fleet.packets import Hello, OfferReport, RunReport, Welcome
from bot.delivery.channel import Place
from bot.fleet.reception import HubContext, Reception
from bot.fleet.settings import Fleet
from store import fleet


async def test_a_hello_behind_many_others_is_welcomed_at_once_and_recorded_in_its_turn(app):
    async with app.store.write() as tx:
        await roster.invite(tx, "web1", False, (), 1)
        await fleet.redeem(tx, "web1", "password", 2)
    audience, settings = SimpleNamespace(alert_place=Place(1)), Fleet(listen="127.0.0.1:1")
    hub = HubContext(app, audience, settings, None, lambda name: None, lambda: None)
    reception = Reception("web1", hub)
    run = {"run_id": "job-1", "state": "started"}
    async with hub.recording, asyncio.timeout(30):
        for news in ({"offers": [OfferReport(name="job")]}, {"runs": [RunReport(**run)]}):
            hello = Hello(process="ab", version="1", now=1, **news)
            assert isinstance(await reception.hear(packets.encode(hello)), Welcome)
    await asyncio.wait(app.runner.background.tasks)
    for part, facts in {"offer": {"name": "job"}, "run": run}.items():
        assert [each.facts for each in await fleet.reports(app.store.read, part)] == [facts]
