"""Whether each `memory_limit` and `nice` can be enforced, found out by trying."""

import asyncio
import sys
from collections.abc import AsyncIterator

from actions.catalogue.checks import Diagnosis
from actions.keeper.scope import NO_ANSWER
from bot.setup.checks.context import CheckContext
from bot.texts import doctor_limits as texts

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
        obstacle = await _obstacle_to(_TRY_A_SCOPE)
        yield texts.no_memory_limit(limited, obstacle) if obstacle else texts.MEMORY_LIMITS_HOLD
    for nice in sorted({action.nice for action in actions.values() if action.nice is not None}):
        if await _obstacle_to(_TRY_A_PRIORITY, str(nice)):
            yield texts.no_priority([name for name, a in actions.items() if a.nice == nice], nice)


async def _obstacle_to(script: str, *arguments: str) -> str:
    trial = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-E", "-c", script, *arguments),
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    said, _ = await trial.communicate()
    return NO_ANSWER if trial.returncode else said.decode().strip()
