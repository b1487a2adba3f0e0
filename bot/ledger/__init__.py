"""The ledger's commands, messages and loops."""
