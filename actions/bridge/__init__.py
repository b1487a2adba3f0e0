"""Cycles that another program runs, and reports to the ledger."""
