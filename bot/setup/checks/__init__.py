"""A check takes the `Patient` and yields diagnoses. `bot.setup.doctor.CHECKS` lists them all."""
