"""/failure_test: holds the drill."""

from dataclasses import replace

from actions.runs import drill
from bot.app import App
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import status
from bot.texts.message import Message
from store.outbox import Notice


class DrillHeld(Notice, kind="drill"):
    runs: list[int]
    alerts: list[int]
    repeat_alerts: int


@Command("failure-test", MenuLine(80, "prove that alerts work"), has_effect=True)
async def _failure_test(app: App, ask: Ask) -> Reply:
    held = await drill.hold(app.store, ask.key)
    return Reply(DrillHeld([run.number for run in held.runs], held.alerts, held.repeat_alerts))


@wording(DrillHeld)
async def _word(d: Draft, held: DrillHeld) -> Message:
    planted = await d.runs(held.runs)
    said = status.drill(drill.Drill(planted, held.alerts, held.repeat_alerts), d.view)
    return replace(said, urgent=True)
