"""Whether the service has the port for the metrics, or could have it."""

from collections.abc import AsyncIterator

from actions.base.refusal import Refusal
from actions.catalogue.checks import Diagnosis
from actions.problems import faults
from bot.setup.checks.context import CheckContext
from bot.texts import metrics as texts


async def port(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if not (address := context.settings.metrics.listen):
        return
    if not context.is_served:
        try:
            address.listen().close()
        except OSError as error:
            raise Refusal(*texts.cause_and_remedy(str(address), error)) from None
    elif context.app and (trouble := await faults.of(context.app.store.read, faults.METRICS)):
        raise Refusal(trouble.reason or "", trouble.facts["advice"])
    yield texts.diagnosis(str(address), context.is_served)
