"""`runvigil doctor`: runs every check, whatever the ones before it found."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path

from actions import features
from actions.base.refusal import Refusal
from bot.delivery.api import ApiError
from bot.settings import last_good, loading
from bot.settings.copies import Copies
from bot.settings.loading import SettingsError
from bot.setup.checks import files, programs, service, shell_habits, telegram
from bot.setup.checks.context import Check, CheckContext
from bot.setup.diagnosis import Diagnosis
from store.errors import StoreError

CHECKS = [
    Check("settings", files.settings),
    Check("file_modes", files.modes),
    Check("actions", programs.of_actions),
    Check("slips", shell_habits.of_actions),
    Check("limits", programs.of_limits),
    Check("cycles", programs.of_pipelines),
    Check("database", files.database),
    Check("disk", files.disk),
    Check("schedules", programs.of_schedules),
    Check("token", telegram.token),
    Check("updates", telegram.updates),
    Check("alert_chat", telegram.alert_chat),
    Check("service", service.polling),
    Check("delivery", service.delivery),
    Check("channels", service.each_notifier),
    Check("unit", service.unit),
]
"""The core's, in the order shown. The names appear in the JSON, so they stay as they are."""


def every_check() -> list[Check]:
    checks = [*CHECKS]
    for part in features.parts("bot", "checks"):
        for check in part.CHECKS:
            follower = next(each for each in CHECKS if each.name == check.before)
            checks.insert(checks.index(follower), check)
    return checks


async def examine(config: Path | None) -> AsyncIterator[tuple[str, Diagnosis]]:
    try:
        loaded = last_good.load(config)
    except SettingsError as error:
        remedy = "Fix that, then run doctor again for the other checks."
        yield "settings", Diagnosis("error", str(error), remedy)
        return
    settings = loaded.settings
    if fault := loaded.fault:
        file = loading.locate(config)
        forget = f"to forget them, delete {' and '.join(map(str, Copies(file).paths))}"
        remedy = (
            f"Fix that, then run doctor again. Until then the last good settings hold: {forget}"
        )
        yield "settings", Diagnosis("error", f"{file}: {fault.problem}", remedy)
        if fault.written is None:
            return
        settings = fault.written
    if (path := await files.first_to_hang(settings)) is not None:
        remedy = "Check its mount, then run doctor again"
        yield "actions", Diagnosis("error", f"{path} does not answer", remedy)
        return  # Most checks would hang on it too.
    async with AsyncExitStack() as resources:
        context = CheckContext(settings, resources)
        for check in every_check():
            if not (fault and check.name == "settings"):
                async for diagnosis in _findings(check, context):
                    yield check.name, diagnosis


async def _findings(check: Check, context: CheckContext) -> AsyncIterator[Diagnosis]:
    """Each diagnosis once. A check that cannot go on ends with an error of its own."""
    seen = set()
    try:
        async for diagnosis in check.run(context):
            if diagnosis not in seen:
                seen.add(diagnosis)
                yield diagnosis
    except Refusal as refusal:
        yield Diagnosis("error", refusal.cause, refusal.remedy)
    except ApiError as error:
        remedy = "Check the network, any proxy and telegram.api_url."
        yield Diagnosis("error", f"Could not check: {error}", remedy)
    except (StoreError, OSError) as error:
        yield Diagnosis("error", f"Could not look: {error}", "Fix that, then run doctor again.")
