"""The driver does whatever is smarter than a plain command.

It runs as the keeper's worker, so it goes on with the bot dead, and leaves a verdict in the run's
folder. It imports all that it needs at its start, so that an upgrade cannot pull it apart.

The entry point and the `Prover` hold up every command with a proof, so they and what
they import do without dataclasses, pathlib and typing. Other kinds get typed records in `context`.
"""
