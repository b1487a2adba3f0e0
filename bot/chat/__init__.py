"""Updates in: polling, intake, buttons and commands."""
