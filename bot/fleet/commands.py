"""/machines, the Stop button of a roll-out, and the buttons that lead back to a machine."""

from dataclasses import dataclass

from actions.base.refusal import Refusal
from actions.fleet import packets
from bot.app import App
from bot.commands.contract import Command, MenuLine, Request
from bot.commands.results import Live, Result, remark
from bot.fleet import relayed_texts, routing, texts
from bot.fleet.settings import FleetSettings
from bot.fleet.views import fleet_of
from bot.texts.message import Message
from store import fleet


@dataclass
class MachineList(Live):
    skip: int

    async def message(self, app: App) -> Message:
        known = await fleet.machines(app.store.read)
        return texts.listing(known, await fleet_of(app), app.local_time(), self.skip)


def _is_a_hub(app: App) -> bool:
    return app.settings.of(FleetSettings).fleet is not None


@Command("machines", (), MenuLine(18, "the fleet", _is_a_hub), only_looks=True, plain_button=True)
async def machines(app: App, request: Request) -> Result:
    if not _is_a_hub(app):
        raise Refusal("This is no hub", "A [fleet] table in the settings makes it one.")
    return MachineList(request.skip, label="machines")


@Command("halt", can_be_typed=False)
async def halt(app: App, request: Request) -> Result:
    async with app.store.write() as tx:
        await fleet.stop_rollout(tx, request.words[1])
    return remark("halted")


async def _press(app: App, request: Request) -> Result:
    """The machine spends its own one-time keys."""
    name, machine, number, data, born_at = request.words
    if await fleet.get_machine(app.store.read, machine) is None:
        raise Refusal(f"{machine} is no longer in the fleet", "Its buttons do nothing now.")
    press = packets.Request(press=data, pressed_under=int(number), born_at=float(born_at))
    return await routing.pass_on(app, request, machine, press, name == relayed_texts.LOOK)


look_on = Command(relayed_texts.LOOK, only_looks=True, can_be_typed=False)(_press)
act_on = Command(relayed_texts.ACT, can_be_typed=False, keeps_its_button=True)(_press)
