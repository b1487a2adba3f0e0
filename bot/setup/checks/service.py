"""What the service has written down about itself, and whether anything keeps it running."""

from collections.abc import AsyncIterator

from actions.base import clock
from actions.base.durations import MINUTE
from actions.catalogue.checks import Diagnosis
from actions.problems import faults
from actions.runs import alarms
from bot.metrics import measuring
from bot.setup.checks.context import CheckContext
from bot.texts import alarms as alarm_texts
from bot.texts import doctor as texts
from bot.texts.times import LocalTime
from store import marks

DEAF_AFTER = 2 * MINUTE
"""Several long polls."""


async def polling(context: CheckContext) -> AsyncIterator[Diagnosis]:
    app, log_command = context.app, context.manager.log_command
    for alarm in alarms.raised(context.settings.state_dir).values():
        yield alarm_texts.diagnosis(alarm, LocalTime(clock.now().at, context.settings.zone))
    polled_at = await marks.get(app.store.read, *marks.LAST_GOOD_POLL) if app else None
    last_poll = app.local_time().ago(polled_at) if app and polled_at else None
    if not context.is_served:
        yield texts.not_running(last_poll, log_command if context.unit_environment else None)
    elif not app:
        return
    elif context.settings.is_a_machine:
        yield Diagnosis("ok", "running")
    elif fault := await faults.of(app.store.read, faults.POLLING):
        yield texts.polling_fails(fault, app.local_time(), last_poll)
    elif polled_at is None:
        yield texts.NO_POLL_YET
    elif app.local_time().now - polled_at > DEAF_AFTER:
        yield texts.deaf(last_poll)
    else:
        yield texts.running(last_poll)


async def delivery(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if not (app := context.app):
        return
    known = [await faults.of(app.store.read, part) for part in (faults.ALERT_CHAT, faults.DELIVERY)]
    waiting = await measuring.count_waiting(app)
    for fault in filter(None, known):
        yield texts.sending_fails(fault.name, fault, app.local_time(), waiting)
    if not any(known):
        yield texts.outbox_holds(waiting, context.is_served)


async def unit(context: CheckContext) -> AsyncIterator[Diagnosis]:
    manager = context.manager
    if context.unit_environment:
        yield texts.unit_installed(manager.name, manager.file, manager.outlives_logout())
    elif context.is_served:
        yield texts.no_unit(manager.name)
