"""The `[metrics]` table."""

from pydantic import Field

from actions.base.values import Table
from bot.settings.addresses import OptionalAddress
from bot.settings.model import Settings


class Metrics(Table):
    listen: OptionalAddress = None


class MetricsSettings(Settings):
    metrics: Metrics = Field(default_factory=Metrics)


SETTINGS = MetricsSettings
