"""Whether each `memory_limit` and `nice` can be enforced, found out by trying."""

import asyncio
import sys
from collections.abc import AsyncIterator

from actions.base.listing import first_few
from actions.catalogue.checks import Diagnosis
from actions.keeper import scope, systemd
from bot.setup.checks.context import CheckContext

_NAMED = 3
_SEE_THE_MANAGER = "See: systemctl --user status, or as root: systemctl status"
_OBSTACLES = {
    systemd.NO_SYSTEMD: (
        "systemd does not run this machine",
        "Remove the key, or limit the program with an option of its own.",
    ),
    systemd.NO_LINGERING: (
        "your systemd does not outlast a logout, so runs from a terminal or cron stay out of it",
        "Run: loginctl enable-linger",
    ),
    systemd.NO_BUS: (
        "systemd cannot be reached over D-Bus",
        "Install D-Bus with its user session (on Debian: dbus-user-session), and reboot.",
    ),
    scope.NO_ANSWER: ("systemd does not answer", _SEE_THE_MANAGER),
    scope.REFUSED: ("systemd refused a scope", _SEE_THE_MANAGER),
    scope.NO_CONTROLLER: (
        "cgroup v2's memory controller is not available",
        "Boot with: systemd.unified_cgroup_hierarchy=1 cgroup_enable=memory",
    ),
}
# Each in a process of its own, since neither can be undone.
_TRY_A_SCOPE = """
from actions.keeper.scope import UnitScope
scope = UnitScope("doctor")
scope.enter(stop_within=1, nice=None, patience=4)
scope.after_a_start()
scope.stop_asking()
print(scope.obstacle or "")
"""
_TRY_A_PRIORITY = """
import sys
from actions.keeper.spawning import take_priority
print("" if take_priority(int(sys.argv[1])) else "refused")
"""


async def enforced(context: CheckContext) -> AsyncIterator[Diagnosis]:
    declared = context.settings.catalogue.declared
    actions = {**declared.actions, "[defaults]": declared.defaults}
    if limited := [name for name, action in actions.items() if action.memory_limit]:
        if obstacle := await _obstacle_to(_TRY_A_SCOPE):
            why, remedy = _OBSTACLES[obstacle]
            text = f"{first_few(limited, _NAMED)}: memory_limit cannot be enforced: {why}"
            yield Diagnosis("warning", text, remedy)
        else:
            yield Diagnosis("ok", "memory_limit is enforced, in a systemd scope for each run")
    for nice in sorted({action.nice for action in actions.values() if action.nice is not None}):
        if await _obstacle_to(_TRY_A_PRIORITY, str(nice)):
            names = first_few([name for name, a in actions.items() if a.nice == nice], _NAMED)
            text = f"{names}: nice = {nice} cannot be enforced: it would raise the priority"
            yield Diagnosis("warning", text, "Only root may do that. Write a higher number.")


async def _obstacle_to(script: str, *arguments: str) -> str:
    trial = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-E", "-c", script, *arguments),
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    said, _ = await trial.communicate()
    return scope.NO_ANSWER if trial.returncode else said.decode().strip()
