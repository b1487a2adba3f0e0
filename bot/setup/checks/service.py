"""What the service has written down about itself, and whether anything keeps it running."""

from collections.abc import AsyncIterator

from actions.base import clock
from actions.base.clock import MINUTE
from actions.runs import alarms, service_health
from bot.setup.checks.context import Patient
from bot.texts import alarms as alarm_texts
from bot.texts import doctor as texts
from bot.texts.diagnosis import Diagnosis
from bot.texts.times import Viewpoint
from store import outbox

DEAF_AFTER = 2 * MINUTE
"""Several long polls."""


async def polling(patient: Patient) -> AsyncIterator[Diagnosis]:
    app, log_command = patient.app, patient.manager.log_command
    for alarm in alarms.raised(patient.settings.state_dir).values():
        yield alarm_texts.diagnosis(alarm, Viewpoint(clock.now().at, patient.settings.zone))
    polled_at = await service_health.last_good_poll(app.store.read) if app else None
    last_poll = app.viewpoint().ago(polled_at) if app and polled_at else None
    if not patient.is_served:
        yield texts.not_running(last_poll, log_command if patient.unit_environment else None)
    elif not app:
        return
    elif fault := (await service_health.faults(app.store.read)).get("polling"):
        yield texts.polling_fails(fault, app.viewpoint(), last_poll)
    elif polled_at is None:
        yield texts.NO_POLL_YET
    elif app.viewpoint().now - polled_at > DEAF_AFTER:
        yield texts.deaf(last_poll)
    else:
        yield texts.running(last_poll)


async def delivery(patient: Patient) -> AsyncIterator[Diagnosis]:
    if not (app := patient.app):
        return
    faults = await service_health.faults(app.store.read)
    faults.pop("polling", None)
    waiting = len(await outbox.pending(app.store.read))
    for part, fault in faults.items():
        yield texts.sending_fails(part, fault, app.viewpoint(), waiting)
    if not faults:
        yield texts.outbox_holds(waiting, patient.is_served)


async def unit(patient: Patient) -> AsyncIterator[Diagnosis]:
    manager = patient.manager
    if patient.unit_environment:
        yield texts.unit_installed(manager.name, manager.file, manager.outlives_logout())
    elif patient.is_served:
        yield texts.no_unit(manager.name)
