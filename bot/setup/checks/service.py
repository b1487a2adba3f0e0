"""What the service has written down about itself and its parts, and what keeps it running."""

from collections.abc import AsyncIterator

from actions.base import clock
from actions.base.durations import MINUTE, worded
from actions.base.refusal import Refusal
from actions.problems import faults
from actions.runs import alarms
from bot.delivery import owed
from bot.delivery.notifiers import notifier
from bot.setup.checks.context import INSTALL, CheckContext
from bot.setup.diagnosis import Diagnosis, Level
from bot.texts.message import counted
from bot.texts.times import LocalTime
from store import marks
from store.problems import Problem

DEAF_AFTER = 2 * MINUTE
"""With no good poll for this long, which is several long polls, the service is not listening."""


async def polling(context: CheckContext) -> AsyncIterator[Diagnosis]:
    app, log_command = context.app, context.manager.log_command
    for alarm in alarms.raised(context.settings.state_dir).values():
        since = LocalTime(clock.now().at, context.settings.zone).minute(alarm.since)
        text = f"The service fails at {', '.join(alarm.parts)} since {since}"
        yield Diagnosis("error", text, alarm.why)
    polled_at = await marks.get(app.store.read, *marks.LAST_GOOD_POLL) if app else None
    last_poll = app.local_time().ago(polled_at) if app and polled_at else None
    polled = f"last good poll {last_poll}" if last_poll else "no good poll on record"
    if not context.is_served:
        text = "Not running, so no alerts go out" + (f"; {polled}" if last_poll else "")
        if context.unit_environment:  # A unit, whose log may tell why, should be keeping it up.
            yield Diagnosis("error", text, f"See why with: {log_command}  Then run: {INSTALL}")
        else:
            yield Diagnosis("warning", text, f"Run: {INSTALL}")
    elif not app:
        return
    elif context.settings.front:
        yield Diagnosis("ok", "running")
    elif fault := await faults.of(app.store.read, faults.POLLING):
        text = f"Polling has failed since {app.local_time().minute(fault.since)} ({fault.reason})"
        remedy = "Fix that cause. The service keeps trying, and needs no restart."
        yield Diagnosis(_level(fault), f"{text}; {polled}", remedy)
    elif polled_at is None:
        yield Diagnosis("warning", "Running, with no good poll yet", "Run doctor again shortly.")
    elif app.local_time().now - polled_at > DEAF_AFTER:
        text = f"Running, but not listening; {polled}"
        yield Diagnosis("error", text, "Read its log, then restart it. Its runs will go on.")
    else:
        yield Diagnosis("ok", f"Running; {polled}")


async def delivery(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if not (app := context.app):
        return
    known = [await faults.of(app.store.read, part) for part in (faults.ALERT_CHAT, faults.DELIVERY)]
    waiting = await owed.count_waiting(app.store)
    for fault in filter(None, known):
        remedy = "Fix that cause. Alerts are kept, and this clears when a message gets through."
        yield _broken(fault.name.capitalize(), fault, app.local_time(), waiting, remedy)
    if any(known):
        return
    if waiting and not context.is_served:
        text = f"{counted(waiting, 'message')} waiting for the service"
        yield Diagnosis("warning", text, "Start the service.")
    else:
        yield Diagnosis("ok", f"No failed sends; {counted(waiting, 'message')} waiting")


async def unit(context: CheckContext) -> AsyncIterator[Diagnosis]:
    manager = context.manager
    if context.unit_environment:
        if found := manager.logout_warning():
            trouble, remedy = found
            yield Diagnosis("warning", f"{manager.file} is installed, but {trouble}", remedy)
        else:
            yield Diagnosis("ok", f"{manager.file} is installed, and lingering is on")
    elif context.is_served:
        text = f"Nothing is installed in {manager.name} to bring the service back after a reboot"
        remedy = f"Unless something else does that, stop it and run: {INSTALL}"
        yield Diagnosis("warning", text, remedy)


async def each_notifier(context: CheckContext) -> AsyncIterator[Diagnosis]:
    """Whether each channel beside Telegram could send, and how its sends have gone."""
    app = context.app
    for name, settings in context.settings.notify.items():
        try:
            await notifier.check({name: settings})
        except Refusal as refusal:
            yield Diagnosis("error", refusal.cause, refusal.remedy)
            continue
        waiting = await owed.count_waiting(app.store, name, settings) if app else 0
        if app and (fault := await faults.of(app.store.read, faults.of_a_channel(name))):
            remedy = f"Fix that cause or notify.{name}.url, then run: runvigil failure-test"
            yield _broken(f"Channel {name}", fault, app.local_time(), waiting, remedy)
        else:
            late = f"alerts that wait {worded(settings.after)} for Telegram"
            gets = "every alert" if settings.when == "always" else late
            yield Diagnosis("ok", f"{name} gets {gets}; {counted(waiting, 'message')} waiting")


def _broken(part: str, fault: Problem, view: LocalTime, waiting: int, remedy: str) -> Diagnosis:
    text = f"{part} is broken since {view.minute(fault.since)} ({fault.reason})"
    return Diagnosis(_level(fault), f"{text}; {counted(waiting, 'message')} waiting", remedy)


def _level(fault: Problem) -> Level:
    return "error" if fault.is_lasting else "warning"
