"""/machines, and the buttons under a machine's messages, which only ever lead back to it."""

from actions.base.refusal import Refusal
from actions.fleet.packets import Request
from bot.app import App
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply
from bot.delivery.compose import Draft, reader
from bot.fleet import relayed_texts, routing, texts
from bot.fleet.settings import FleetSettings
from bot.texts.message import Message
from store import fleet
from store.outbox import Notice


class MachineList(Notice, kind="machines"):
    skip: int = 0


async def _is_a_hub(app: App) -> bool:
    return app.settings.of(FleetSettings).fleet is not None


@Command("machines", MenuLine(18, "the fleet", _is_a_hub), plain_button=True, only_looks=True)
async def _machines(app: App, ask: Ask) -> Reply:
    if app.settings.of(FleetSettings).fleet is None:
        raise Refusal("This is no hub", "A [fleet] table in the settings makes it one.")
    return Reply(MachineList(ask.skip))


@Command(relayed_texts.LOOK, most_words=4, can_be_typed=False, only_looks=True)
@Command(relayed_texts.ACT, most_words=4, can_be_typed=False, keeps_its_button=True)
async def _press(app: App, ask: Ask) -> Reply:
    """The machine spends its own one-time keys."""
    name, machine, number, data, *born_at = ask.words  # A button of 0.2.0 has no time.
    if await fleet.get_machine(app.store.read, machine) is None:
        raise Refusal(f"{machine} is no longer in the fleet", "Its buttons do nothing now.")
    wish = Request(press=data, pressed_under=int(number), born_at=next(map(float, born_at), None))
    return await routing.pass_on(app, ask, machine, wish, only_looks=name == relayed_texts.LOOK)


@reader(MachineList)
async def _word(d: Draft, asked: MachineList) -> Message:
    known = await fleet.machines(d.app.store.read)
    return texts.listing(known, await d.app.fleet(), d.time, asked.skip)
