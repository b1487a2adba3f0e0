"""`runvigil doctor`: holds every check, whatever the ones before it found."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from actions.base.refusal import Refusal
from actions.catalogue.checks import Diagnosis
from actions.kinds.loading import checks
from bot.notify.api import ApiError
from bot.settings import last_good, loading
from bot.settings.copies import Copies
from bot.settings.loading import SettingsError
from bot.setup.checks import (
    channels,
    files,
    fleet,
    limits,
    metrics,
    openclaw,
    programs,
    schedules,
    service,
    slips,
    telegram,
)
from bot.setup.checks.context import CheckContext
from bot.texts import doctor as texts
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
    "limits": limits.enforced,
    **{name: partial(_of_the_kinds, name) for name in sorted(dict(checks()))},
    "openclaw": openclaw.if_configured,
    "database": files.database,
    "disk": files.disk,
    "schedules": schedules.in_words,
    "token": telegram.token,
    "updates": telegram.updates,
    "alert_chat": telegram.alert_chat,
    "fleet": fleet.either_end,
    "service": service.polling,
    "delivery": service.delivery,
    "channels": channels.each_notifier,
    "metrics": metrics.port,
    "unit": service.unit,
}
"""In the order shown. The names appear in the JSON, so they stay as they are."""


async def examine(config: Path | None) -> AsyncIterator[tuple[str, Diagnosis]]:
    try:
        loaded = last_good.load(config)
    except SettingsError as error:
        yield "settings", texts.settings_broken(str(error))
        return
    settings = loaded.settings
    if slip := loaded.slip:
        file = loading.locate(config)
        yield "settings", texts.settings_slipped(file, slip.problem, Copies(file).paths)
        if slip.written is None:
            return
        settings = slip.written
    if (path := await files.first_to_hang(settings)) is not None:
        yield "actions", texts.does_not_answer(path)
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
                yield name, texts.telegram_failed(str(error))
            except (StoreError, OSError) as error:
                yield name, texts.could_not_look(str(error))
