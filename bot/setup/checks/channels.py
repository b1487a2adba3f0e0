"""The channels beside Telegram: whether each could send, and how its sends have gone."""

from collections.abc import AsyncIterator

from actions.base.refusal import Refusal
from actions.catalogue.checks import Diagnosis
from actions.runs import service_health
from bot.notify.notifiers import notifier
from bot.setup.checks.context import CheckContext
from bot.texts import channels as texts
from store import deliveries


async def each_notifier(context: CheckContext) -> AsyncIterator[Diagnosis]:
    app = context.app
    faults = await service_health.faults(app.store.read) if app else {}
    for name, settings in context.settings.notify.items():
        try:
            await notifier.check({name: settings})
        except Refusal as refusal:
            yield Diagnosis("error", refusal.cause, refusal.remedy)
            continue
        waiting = len(await deliveries.waiting(app.store.read, name)) if app else 0
        if app and (fault := faults.get(service_health.of_a_channel(name))):
            yield texts.failing(name, fault, app.local_time(), waiting)
        else:
            yield texts.ready(name, settings, waiting)
