"""The Plan → Work → Review cycle: its roles, their answers, and the progress that is told."""
