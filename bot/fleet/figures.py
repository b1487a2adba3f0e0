"""What a hub adds to the metrics: its machines, and their jobs and runs."""

from typing import Any

from actions.base import clock
from actions.fleet import view
from bot.app import App
from bot.fleet.settings import FleetSettings
from store import fleet


async def figures(app: App) -> dict[str, Any]:
    if (settings := app.settings.of(FleetSettings).fleet) is None:
        return {}
    db, now, silent_after = app.store.read, clock.now().at, settings.silent_after
    joined = [machine for machine in await fleet.machines(db) if not machine.invitation]
    stages = [run.stage for run in (await view.of(db, now, silent_after)).runs]
    return {
        "remote_jobs": await view.jobs(db, now, silent_after),
        "remote_runs_going": stages.count("running"),
        "remote_runs_waiting": stages.count("waiting"),
        "machines_online": {
            m.name: view.state_of(m, now, silent_after) == "online" for m in joined
        },
    }
