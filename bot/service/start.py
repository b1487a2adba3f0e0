"""The settings that a service starts on, which may be the last good ones."""

from contextlib import suppress
from pathlib import Path

from actions.base import clock, owner_paths
from actions.base.refusal import Refusal
from actions.runs import alarms, service_lock
from actions.runs.alarms import Alarm
from bot.service import usable
from bot.service.reload import SettingsBroken, Startup, version_of
from bot.service.wiring import sound_without_a_service
from bot.settings import last_good, loading, salvage
from bot.settings.loading import SettingsError
from bot.settings.model import Settings


async def prepare(given: Path | None) -> tuple[Settings, Startup]:
    """Raises if there are no settings that can be served, and never were."""
    version = None
    with suppress(owner_paths.NoAnswer):
        version = await owner_paths.with_timeout(version_of, loading.locate(given))
    try:
        loaded = last_good.load(given, is_the_service=True)
    except SettingsError as error:
        await _tell_of_broken_settings(salvage.of(error).settings, error.problem)
        raise
    settings = loaded.settings
    settings.check_can_serve()
    served = last_good.last_served(given)
    trial = usable.TokenTrial(served)
    refusal = await usable.mend(settings, served, trial, is_running=False)
    if refusal and not service_lock.was_ever_served(settings.state_dir):
        raise refusal
    complaint = SettingsBroken.of(loaded.slip, refusal, at_a_start=True)
    return settings, Startup(version, trial, complaint)


async def _tell_of_broken_settings(readable: Settings, problem: str) -> None:
    """Alert if a service has run here before and none runs now, since it would be missed."""
    folder = readable.state_dir
    is_missed = service_lock.was_ever_served(folder) and not service_lock.is_served(folder)
    if is_missed and not readable.obstacles_to_serving:
        why = f"The settings file is broken: {problem}"
        with suppress(Refusal):
            await sound_without_a_service(
                readable, Alarm("settings", [alarms.STARTING], why, clock.now().at)
            )
