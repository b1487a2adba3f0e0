"""What the service has written down about itself, and whether anything keeps it running."""

from collections.abc import AsyncIterator

from actions.base import clock
from actions.base.durations import MINUTE
from actions.catalogue.checks import Diagnosis
from actions.runs import alarms, service_health
from bot.setup.checks.context import CheckContext
from bot.texts import alarms as alarm_texts
from bot.texts import doctor as texts
from bot.texts.times import LocalTime
from store import outbox

DEAF_AFTER = 2 * MINUTE
"""Several long polls."""


async def polling(context: CheckContext) -> AsyncIterator[Diagnosis]:
    app, log_command = context.app, context.manager.log_command
    for alarm in alarms.raised(context.settings.state_dir).values():
        yield alarm_texts.diagnosis(alarm, LocalTime(clock.now().at, context.settings.zone))
    polled_at = await service_health.last_good_poll(app.store.read) if app else None
    last_poll = app.local_time().ago(polled_at) if app and polled_at else None
    if not context.is_served:
        yield texts.not_running(last_poll, log_command if context.unit_environment else None)
    elif not app:
        return
    elif context.settings.is_a_machine:
        yield Diagnosis("ok", "running")
    elif fault := (await service_health.faults(app.store.read)).get("polling"):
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
    known = await service_health.faults(app.store.read)
    faults = {part: known[part] for part in ("alert chat", "delivery") if part in known}
    waiting = len(await outbox.pending(app.store.read))
    for part, fault in faults.items():
        yield texts.sending_fails(part, fault, app.local_time(), waiting)
    if not faults:
        yield texts.outbox_holds(waiting, context.is_served)


async def unit(context: CheckContext) -> AsyncIterator[Diagnosis]:
    manager = context.manager
    if context.unit_environment:
        yield texts.unit_installed(manager.name, manager.file, manager.outlives_logout())
    elif context.is_served:
        yield texts.no_unit(manager.name)
