"""The `[metrics]` table."""

from actions.base.values import Table
from bot.settings.addresses import OptionalAddress


class Metrics(Table):
    listen: OptionalAddress = None
