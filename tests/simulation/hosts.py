"""One installation of the real product, whose service's loops are stepped by hand."""

import asyncio
from dataclasses import dataclass
from math import inf
from types import SimpleNamespace

from actions.base.refusal import Refusal
from actions.catalogue.launch import CronLine, Request
from actions.health.registry import key_of_a_named_line
from actions.jobs import schedules
from actions.jobs.survey import Surveyor
from actions.kinds.command.action import CommandAction, CommandLaunch
from actions.ledger import polling
from actions.runs import recovery
from actions.runs.runner import Runner
from bot.app import App
from bot.delivery.audience import Audience
from bot.delivery.channel import ChannelError
from bot.delivery.delivery import Delivery
from bot.fleet.connection import OutOfReach
from bot.fleet.hub import Hub
from bot.fleet.link import Link
from bot.fleet.reception import HubContext, Reception
from bot.fleet.settings import FleetSettings
from bot.service.judging import Judging
from store import deliveries, fleet
from tests.simulation import keepers, wires
from tests.simulation.model import GRACE
from tests.simulation.scenarios import DAY, HOME
from tests.simulation.stage import StoreInMemory

TRIES = 3
"""On a cut wire. Further tries are left out until there is news, or it is mended."""


@dataclass
class Loop:
    step: object
    wire: wires.Wire | None = None
    due_tick: float = -inf


class Host:
    def __init__(self, name, world):
        self.name, self._world, self._clock = name, world, world.clock
        self.database = world.stage.database(name)
        self.database.empty()
        self.store = StoreInMemory(world.stage.folder / name, self.database)
        self.store.on_commit, self.store.on_wakeup = self._after_a_commit, self.wake_the_judge
        self.loops = {}
        """Those that come first go first. There are none while its service is down."""
        self.receptions = {}
        self.link = self._judging = self._stepping = None
        self.is_doomed = False
        """It is to be killed right after the next commit of its schedules or its judge."""

    async def open(self, *, looks_at_the_store=False):
        """As each verb does, and the service."""
        self.app = App(self._world.settings_of(self.name), self.store)
        if looks_at_the_store:
            await recovery.recover(self.store)
        self.app.runner.launcher = keepers.Launcher(lambda run: self._world.on_start(self, run))
        self.app.reload = _nothing
        await self.app.follow_renames()

    async def start(self):
        await self.open()
        app, world = self.app, self._world
        self._judging, surveyor = Judging(app), Surveyor()
        loops = {"schedules": Loop(self._keep_schedules), "judging": Loop(self._judging.step)}
        if self.name == HOME:
            loops |= await self._as_the_front()
        else:
            loops |= await self._as_a_machine(world.wires[self.name])
        loops["health"] = Loop(lambda: surveyor.step(self.store, app.watched))
        self.loops = loops

    async def stop(self):
        self.loops, self.receptions, self.link, self._judging = {}, {}, None, None
        await self.open()

    async def adopt(self):
        self.app.adopt(self._world.settings_of(self.name))
        await self.app.follow_renames()
        self.wake()

    async def run_a_cron_line(self, plan, now):
        """As `exec --name --expect` does, in a process of its own."""
        catalogue, cron = self.app.settings.catalogue, f"*/{plan.every // 60} * * * *"
        keys = {"timeout": plan.timeout, "alert_after": plan.alert_after, "warn_unusual": False}
        keys |= {"heartbeat": DAY, "stale_after": 100 * DAY, "cwd": self.store.folder}
        action = CommandAction.ad_hoc(catalogue.declared.defaults, command=["true"], **keys)
        line = CronLine(catalogue.taken_names, plan.name, now + plan.every, GRACE, cron, "UTC")
        key = key_of_a_named_line(plan.name)
        runner = Runner(self.store, self.app.settings.limits)
        runner.launcher = self.app.runner.launcher
        await runner.start(
            catalogue.ad_hoc(CommandLaunch, action, job_key=key, line=line), Request("cron")
        )

    def wake(self, *names):
        for name in self.loops.keys() & names if names else self.loops:
            self.loops[name].due_tick = -inf

    def wake_the_judge(self, hint="*"):
        if self._judging:
            self._judging.hints.add(hint)
            self.wake("judging")

    async def turn(self, dice):
        """Step one loop that is due, and return whether there was one."""
        now = self._clock.tick
        if not (due := [name for name, loop in self.loops.items() if loop.due_tick <= now]):
            return False
        self._stepping = name = dice.choice(due) if dice else due[0]
        loop = self.loops[name]
        loop.due_tick = inf
        try:
            rest = await loop.step()
        finally:
            self._stepping = None
        if not (loop.wire and loop.wire.is_cut and loop.wire.failures >= TRIES and rest > 0):
            loop.due_tick = min(loop.due_tick, now + rest)
        if self.app.runner.is_stopping_orphans:  # The real judge looks again within a second.
            self.wake_the_judge()
        await self.app.runner.finish()
        return True

    def _after_a_commit(self):
        self.wake("delivery", "mail", "health", "link")
        is_in_a_step = asyncio.current_task() not in self.app.runner.background.tasks
        if self.is_doomed and self._stepping in ("schedules", "judging") and is_in_a_step:
            self.is_doomed = False
            raise wires.Died("after a commit")

    async def _keep_schedules(self):
        settings, now = self.app.settings, self._clock.at
        return (
            await schedules.step(self.app.runner, settings.catalogue, settings.timetable, now) - now
        )

    async def _as_the_front(self):
        app, wire, loops = self.app, self._world.wires, {}
        audience = Audience(app)
        if app.settings.of(FleetSettings).fleet:
            loops["presence"] = Loop(self._as_a_hub(audience))
        if self._world.has_a_ledger:
            loops["ledger"] = Loop(self._patrol)
        front = Delivery(app, wires.Telegram(app, wire["telegram"], audience))
        loops["delivery"] = Loop(front.step, wire["telegram"])
        if settings := app.settings.notify.get("mail"):
            async with self.store.write() as tx:
                await deliveries.add_channel(tx, "mail")
            loops["mail"] = Loop(
                Delivery(app, wires.Mail(settings, wire["mail"])).step, wire["mail"]
            )
        return loops

    async def _patrol(self):
        await polling.stall_the_overdue(self.store)
        return inf

    def _as_a_hub(self, audience):
        def on_heard(name):
            hub._hear(name)
            self.wake("presence")

        async def probe(subject, packet, answer, within):
            _, name, process = subject.rsplit(".", 2)
            link = self._world.hosts[name].link
            if not (link and link._process == process):
                raise OutOfReach

        async def step():
            known = await fleet.machines(self.store.read)
            await hub._update_presence(known, settings, tick=inf)
            return 5 if any(each.is_missed and not each.is_silent for each in known) else inf

        hub, settings = Hub(self.app, _ignore, _ignore), self.app.settings.of(FleetSettings).fleet
        line = SimpleNamespace(ask=probe)
        context = HubContext(self.app, audience, settings, line, on_heard, _ignore)
        self.receptions = {name: Reception(name, context) for name in self._world.scenario.machines}
        return step

    async def _as_a_machine(self, wire):
        async def connected():
            if not (link._connection and link._connection.is_open):
                await link._hang_up()
                link._connection = self._world.dial(self.name)
            return link._connection

        async def say_hello():
            try:
                await link._say_hello()
            except (ChannelError, Refusal) as error:
                await link._failed(str(error))
                return 1 if wire.failures < TRIES else inf
            return link._said_hello_at + link._again_in - self._clock.tick

        async def deliver():
            rest = await delivery.step()
            if link._has_news.is_set():
                link._has_news.clear()
                self.wake("link")
            return rest

        link = self.link = Link(self.store.folder)
        link._connected = connected
        await link.serving(self.app).__aenter__()
        delivery = Delivery(self.app, link.channel)
        return {"delivery": Loop(deliver, wire), "link": Loop(say_hello, wire)}


async def _nothing():
    return


def _ignore():
    return
