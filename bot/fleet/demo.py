"""`runvigil demo --fleet`: three machines on loopback, each a real service."""

import asyncio
import os
import signal
import site
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from actions.base.refusal import Refusal
from bot.app import App
from bot.demo.tour import LOOK_EVERY, Stage
from bot.fleet import server
from bot.fleet.settings import Fleet, FleetSettings, check_extra
from store import fleet, lineage

MACHINES = ("web1", "web2", "nas")
GOES_SILENT = "nas"

TOUR = {
    "/machines": "Three machines have joined. Each has a service and settings of its own.",
    "/self_test web1": "The four commands work for each of them.",
    "/run web2:deploy": "A machine runs only what its own settings offer. Its alert has its name.",
    "/run all:upgrade": "Many at once, after a confirmation that names them.",
}
QUIET_LOOKS = 20

_SETTINGS = """
state_dir = "state"
[defaults]
remote = true
share_output = "tail"
[actions.upgrade]
command = ["sh", "-c", "sleep 1; echo upgraded"]
[actions.deploy]
command = ["sh", "-c", "echo 'error: the release is locked'; exit 3"]
"""


async def set_up(folder: Path) -> str:
    """Return the settings to add."""
    check_extra()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        listen = f"127.0.0.1:{probe.getsockname()[1]}"
    await server.find(Fleet.model_validate({"listen": listen}))
    return f'\n[fleet]\nlisten = "{listen}"\nsilent_after = "9s"\n'


class _FleetStage(Stage):
    async def is_busy(self) -> bool:
        db = self.app.store.read
        asked = await fleet.open_requests(db) or await fleet.open_rollouts(db)
        running = await fleet.reports(db, "run", states=("triggered", "started"))
        return bool(asked or running) or await super().is_busy()

    async def until_all_is_said(self) -> None:
        """What another machine does shows here a moment later, so it must be quiet for a while."""
        quiet_looks = 0
        while quiet_looks < QUIET_LOOKS:
            quiet_looks = 0 if await self.is_busy() else quiet_looks + 1
            await asyncio.sleep(LOOK_EVERY)


async def tour(stage: Stage) -> None:
    stage, db = _FleetStage(**vars(stage)), stage.app.store.read
    silence = await stage.on_close.enter_async_context(_three_machines(stage.app, stage.folder))
    await stage.until_all_is_said()
    await stage.show(TOUR)
    stage.screen.echo("Yes, run it")
    stage.telegram.press(*stage.screen.buttons[-2])
    await stage.until_all_is_said()
    stage.screen.narrate(f"Now {GOES_SILENT} freezes. Within seconds that is one alert.")
    silence()
    while not ((known := await fleet.get_machine(db, GOES_SILENT)) and known.is_missed):
        await asyncio.sleep(0.1)
    await stage.until_all_is_said()
    await stage.show({"/status": "It covers the fleet, and says what is not known."})


@asynccontextmanager
async def _three_machines(hub: App, folder: Path) -> AsyncIterator[Callable[[], None]]:
    """Yield what makes one of them go silent."""
    from bot.fleet import joining  # Late: it is the extra.

    table = hub.settings.of(FleetSettings).fleet
    assert table is not None
    services = {}
    # Their copies of the settings go there. A package under the real home must still be found.
    throwaway_home = {"HOME": str(folder), "PYTHONUSERBASE": site.getuserbase()}
    async with AsyncExitStack() as stack:
        for name in MACHINES:
            (state := folder / name / "state").mkdir(mode=0o700, parents=True)
            await lineage.begin(state, home=folder)
            (file := state.with_name("runvigil.toml")).write_text(_SETTINGS)
            invitation = await joining.invite(hub, table, name, sleeps=False)
            await joining.until_it_is_in_force(hub)
            await joining.join(state, invitation)
            services[name] = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", "bot", "--config", str(file), "serve"],
                    env=os.environ | throwaway_home,
                    stdin=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
            )
            stack.callback(services[name].kill)
        while not all(machine.version for machine in await fleet.machines(hub.store.read)):
            if any(service.poll() is not None for service in services.values()):
                raise Refusal("A machine of the demo did not start", "Try: runvigil doctor")
            await asyncio.sleep(0.1)
        yield lambda: services[GOES_SILENT].send_signal(signal.SIGSTOP)
