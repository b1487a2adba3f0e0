"""Sessions at the keyboard, which report to the ledger through their agent's hooks."""
