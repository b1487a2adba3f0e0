"""The chat commands. Every file here is loaded, and so declares its commands.

After a crash the same update comes again, so every effect must be safe to repeat under its key.
"""

import pkgutil
from importlib import import_module

from actions import features
from bot.chat.registry import COMMANDS, menu, obey, only_looks

__all__ = ["PLAIN_BUTTONS", "TYPED", "menu", "obey", "only_looks"]

for module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")

list(features.parts("bot", "commands"))

TYPED = {name for name, (command, _) in COMMANDS.items() if command.can_be_typed}
PLAIN_BUTTONS = {name for name, (command, _) in COMMANDS.items() if command.plain_button}
