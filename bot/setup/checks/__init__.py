"""The core's checks. `bot.setup.doctor.CHECKS` lists them, and `context` says what a check is."""
