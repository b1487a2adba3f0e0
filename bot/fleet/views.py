"""What a hub's machines add to status, check, jobs, the list of actions and the metrics."""

from collections import Counter

from actions.base import clock
from actions.base.refusal import Refusal
from actions.fleet import roster, view
from actions.fleet.view import FleetView, RemoteRun
from actions.jobs.listing import JobStatus
from bot.app import App
from bot.fleet import texts
from bot.fleet.settings import FleetSettings
from bot.records import Record
from bot.texts import status
from bot.texts.message import counted
from bot.texts.overview import OutsideRun, Section
from bot.texts.times import LocalTime, rfc3339
from bot.views import Gauge, View
from store import fleet

_MOST_ACTIONS = 100


async def fleet_of(app: App, only: str | None = None) -> FleetView | None:
    """None unless this is a hub."""
    if (settings := app.settings.of(FleetSettings).fleet) is None:
        return None
    return await view.of(app.store.read, clock.now().at, settings.silent_after, only)


class HubView(View):
    async def section(self) -> Section:
        seen = await fleet_of(self.app)
        return _section(seen, self.app.local_time()) if seen else Section()

    async def jobs(self, most: int) -> tuple[list[JobStatus], Counter[str]]:
        if (settings := self.app.settings.of(FleetSettings).fleet) is None:
            return [], Counter()
        db, now = self.app.store.read, clock.now().at
        return await view.first_jobs(db, now, settings.silent_after, most)

    async def actions(self) -> tuple[list[str], int]:
        offers = await fleet.reports(self.app.store.read, "offer") if self._is_a_hub else []
        whole = (offer for offer in offers if not offer.facts.get("is_a_step"))
        offered = sorted(f"{offer.machine}:{offer.facts['name']}" for offer in whole)
        return offered[:_MOST_ACTIONS], len(offered[_MOST_ACTIONS:])

    async def record(self, verb: str, shared: bool) -> Record:
        if verb != "status" or (seen := await fleet_of(self.app)) is None:
            return {}
        silent = [machine.name for machine in seen.silent]
        return {"fleet": {"silent": silent, "records": [*map(run_record, seen.runs)]}}

    async def gauges(self) -> list[Gauge]:
        if (settings := self.app.settings.of(FleetSettings).fleet) is None:
            return []
        known, now = await fleet.machines(self.app.store.read), clock.now().at
        states = {each.name: view.state_of(each, now, settings.silent_after) for each in known}
        online = {name: state == "online" for name, state in states.items() if state != "invited"}
        return [Gauge("machine_online", "0 if it is silent, else 1.", online)] if online else []

    async def explain(self, refusal: Refusal) -> Refusal:
        if not self._is_a_hub:
            return refusal
        taken = self.app.settings.catalogue.taken_names
        return await roster.with_a_pointer(self.app.store.read, refusal, taken)

    @property
    def _is_a_hub(self) -> bool:
        return self.app.settings.of(FleetSettings).fleet is not None


VIEW = HubView


def run_record(run: RemoteRun) -> Record:
    effective = "unknown" if run.last_seen_at else "failed" if run.is_overdue else run.state
    return {
        "run_id": f"{run.machine}:{run.run_id}",
        "machine": run.machine,
        "state": run.state,
        "effective_state": effective,
        "heartbeat_at": rfc3339(run.heartbeat_at),
        "stale_since": rfc3339(run.last_seen_at),
    }


def _section(seen: FleetView, time: LocalTime) -> Section:
    asleep = sum(machine.sleeps for machine in seen.unseen)
    return Section(
        problems=seen.problems,
        buttons=[status.JOBS, texts.MACHINES] if seen.size else [status.JOBS],
        reach=texts.summary(seen),
        unseen=f"{counted(asleep, 'machine')} asleep" if asleep else None,
        runs=[_outside(run, time) for run in seen.runs],
        latest=_outside(seen.latest, time) if seen.latest else None,
        wrong_jobs=seen.wrong,
        calm_jobs=seen.calm,
        muted=[*seen.held("muted")],
        paused=seen.held("paused"),
    )


def _outside(run: RemoteRun, time: LocalTime) -> OutsideRun:
    entry, name = texts.run_entry(run, time), f"{run.machine}:{run.run_id}"
    times = run.heartbeat_at, run.completed_at
    return OutsideRun(name, run.state, run.stage, *entry, run.is_overdue, *times, run.passed_with)
