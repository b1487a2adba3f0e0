"""/self_test, which starts the built-in action, and /failure_test, which holds the drill."""

from dataclasses import replace

from actions.catalogue.catalogue import SELF_TEST
from actions.runs import drill
from bot.app import App
from bot.chat.control import start
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.chat.rights import permitted
from bot.delivery import drills
from bot.delivery.compose import Composed, Draft, NotYet, reader
from bot.texts import status
from store.outbox import Notice


@Command("self-test", MenuLine(1, "test a run", comes_first=True), has_effect=True)
async def _self_test(app: App, ask: Ask) -> Reply:
    launch = app.settings.catalogue.launch(permitted(app, ask, SELF_TEST))
    return await start(app, ask, launch, ask.key)


class DrillHeld(Notice, kind="drill"):
    runs: list[int]
    alerts: list[int]
    repeat_alerts: int


@Command("failure-test", MenuLine(2, "test the alerts", comes_first=True), has_effect=True)
async def _failure_test(app: App, ask: Ask) -> Reply:
    held = await drill.hold(app.store, ask.key)
    return Reply(DrillHeld([run.number for run in held.runs], held.alerts, held.repeat_alerts))


@reader(DrillHeld)
async def _word(d: Draft, held: DrillHeld) -> Composed:
    planted = drill.Drill(await d.runs(held.runs), held.alerts, held.repeat_alerts)
    taken = await drills.taken(d.app, planted, abs(d.time.now - d.notice.created_at))
    known = {name: outcome for name, outcome in taken.items() if outcome}
    if known != taken:
        return NotYet(drills.LOOK_EVERY)
    return replace(status.drill(planted, d.time, known), urgent=True)
