"""`runvigil doctor`: holds every check, whatever the ones before it found."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from actions.base.refusal import Refusal
from actions.catalogue.checks import Diagnosis
from actions.kinds.loading import checks
from bot.delivery.api import ApiError
from bot.fleet import checks as fleet
from bot.openclaw import checks as openclaw
from bot.settings import last_good, loading
from bot.settings.copies import Copies
from bot.settings.loading import SettingsError
from bot.setup.checks import files, programs, service, slips, telegram
from bot.setup.checks.context import CheckContext
from store.errors import StoreError

Check = Callable[[CheckContext], AsyncIterator[Diagnosis]]


async def _of_the_kinds(name: str, context: CheckContext) -> AsyncIterator[Diagnosis]:
    own = (check for listed_as, check in checks() if listed_as == name)
    for diagnosis in dict.fromkeys(found for check in own for found in check(context.installation)):
        yield diagnosis


CHECKS: dict[str, Check] = {
    "settings": files.settings,
    "file_modes": files.modes,
    "actions": programs.of_actions,
    "slips": slips.of_actions,
    "limits": programs.of_limits,
    **{name: partial(_of_the_kinds, name) for name in sorted(dict(checks()))},
    "openclaw": openclaw.if_configured,
    "database": files.database,
    "disk": files.disk,
    "schedules": programs.of_schedules,
    "token": telegram.token,
    "updates": telegram.updates,
    "alert_chat": telegram.alert_chat,
    "fleet": fleet.either_end,
    "service": service.polling,
    "delivery": service.delivery,
    "channels": service.each_notifier,
    "metrics": service.metrics_port,
    "unit": service.unit,
}
"""In the order shown. The names appear in the JSON, so they stay as they are."""


async def examine(config: Path | None) -> AsyncIterator[tuple[str, Diagnosis]]:
    try:
        loaded = last_good.load(config)
    except SettingsError as error:
        remedy = "Fix that, then run doctor again for the other checks."
        yield "settings", Diagnosis("error", str(error), remedy)
        return
    settings = loaded.settings
    if slip := loaded.slip:
        file = loading.locate(config)
        forget = f"to forget them, delete {' and '.join(map(str, Copies(file).paths))}"
        remedy = (
            f"Fix that, then run doctor again. Until then the last good settings hold: {forget}"
        )
        yield "settings", Diagnosis("error", f"{file}: {slip.problem}", remedy)
        if slip.written is None:
            return
        settings = slip.written
    if (path := await files.first_to_hang(settings)) is not None:
        remedy = "Check its mount, then run doctor again"
        yield "actions", Diagnosis("error", f"{path} does not answer", remedy)
        return  # Most checks would hang on it too.
    async with AsyncExitStack() as resources:
        context = CheckContext(settings, resources)
        for name, check in CHECKS.items():
            if slip and name == "settings":
                continue
            try:
                async for diagnosis in check(context):
                    yield name, diagnosis
            except Refusal as refusal:
                yield name, Diagnosis("error", refusal.cause, refusal.remedy)
            except ApiError as error:
                remedy = "Check the network, any proxy and telegram.api_url."
                yield name, Diagnosis("error", f"Could not check: {error}", remedy)
            except (StoreError, OSError) as error:
                remedy = "Fix that, then run doctor again."
                yield name, Diagnosis("error", f"Could not look: {error}", remedy)
