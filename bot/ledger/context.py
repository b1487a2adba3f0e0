"""Gives the ledger's operations their part of the `App`."""

from actions.ledger.context import LedgerContext
from bot.app import App
from bot.ledger.settings import WorkSettings


def ledger_context(app: App) -> LedgerContext:
    return LedgerContext(app.runner, app.settings.catalogue, app.settings.of(WorkSettings).work)
