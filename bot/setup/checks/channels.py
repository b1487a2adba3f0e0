"""The channels beside Telegram: whether each could send, and how its sends have gone."""

from collections.abc import AsyncIterator

from actions.base.refusal import Refusal
from actions.catalogue.checks import Diagnosis
from actions.problems import faults
from bot.metrics import measuring
from bot.notify.notifiers import notifier
from bot.setup.checks.context import CheckContext
from bot.texts import channels as texts


async def each_notifier(context: CheckContext) -> AsyncIterator[Diagnosis]:
    app = context.app
    for name, settings in context.settings.notify.items():
        try:
            await notifier.check({name: settings})
        except Refusal as refusal:
            yield Diagnosis("error", refusal.cause, refusal.remedy)
            continue
        waiting = await measuring.count_waiting(app, name) if app else 0
        if app and (fault := await faults.of(app.store.read, faults.of_a_channel(name))):
            yield texts.failing(name, fault, app.local_time(), waiting)
        else:
            yield texts.ready(name, settings, waiting)
