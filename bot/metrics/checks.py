"""Whether the service has the metrics' port, or could have it."""

from collections.abc import AsyncIterator

from actions.base.refusal import Refusal
from actions.problems import faults
from bot.metrics.service import METRICS, cause_and_remedy
from bot.metrics.settings import MetricsSettings
from bot.setup.checks.context import Check, CheckContext
from bot.setup.diagnosis import Diagnosis


async def _port(context: CheckContext) -> AsyncIterator[Diagnosis]:
    if not (address := context.settings.of(MetricsSettings).metrics.listen):
        return
    if not context.is_served:
        try:
            address.listen().close()
        except OSError as error:
            raise Refusal(*cause_and_remedy(str(address), error)) from None
    elif context.app and (trouble := await faults.of(context.app.store.read, METRICS)):
        raise Refusal(trouble.reason or "", trouble.facts["advice"])
    state = "served" if context.is_served else "free"
    yield Diagnosis("ok", f"metrics.listen: {address} is {state}")


CHECKS = [Check("metrics", _port)]
