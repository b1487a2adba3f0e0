"""The allowlist: an action, its choices, and making it ready to run. It imports no kind."""
