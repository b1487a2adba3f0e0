"""Whether the service has the port for the metrics, or could have it."""

from collections.abc import AsyncIterator

from actions.base.refusal import Refusal
from actions.catalogue.checks import Diagnosis
from bot.metrics import endpoint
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
    elif context.app and (trouble := await endpoint.trouble(context.app.store.read)):
        raise Refusal(trouble.cause, trouble.remedy)
    yield texts.diagnosis(str(address), context.is_served)
