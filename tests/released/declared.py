"""Prints the verbs, flags, settings and chat commands of the runvigil that this Python imports.

It is run by the Python of any release, and so imports nothing of the tests.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Literal, get_args, get_origin

import typer.main
from pydantic import BaseModel

import bot.settings

ANY = "*"


def declared():
    is_a_package = hasattr(bot.settings, "__path__")  # In 0.1.0 it is one file.
    model = import_module("bot.settings.model") if is_a_package else bot.settings
    cli = import_module("bot.terminal.main" if find_spec("bot.terminal") else "bot.cli.main").cli
    yield from _verbs(typer.main.get_command(cli), "runvigil")
    yield from _settings(model.model_with() if hasattr(model, "model_with") else model.Settings, ())
    yield from (f"chat /{name}" for name in _typed())


def _typed():
    if not find_spec("bot.commands"):
        return import_module("bot.chat.commands").TYPED
    commands = import_module("bot.commands.dispatch").declared()
    return [each.name for each in commands if each.can_be_typed]


def _verbs(command, path):
    yield f"verb {path}"
    for option in command.params:
        for flag in (*option.opts, *option.secondary_opts) if option.opts[0][0] == "-" else ():
            if option.is_flag:
                yield f"flag {path} {flag}"
            else:
                values = _words(option.type_descriptor.annotation) or [ANY]
                yield from (f"flag {path} {flag} = {value}" for value in values)
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from _verbs(command.commands[name], f"{path} {name}")


def _words(shape):
    if get_origin(shape) is Literal:
        return get_args(shape)
    return [word for each in get_args(shape) for word in _words(each)]


def _settings(shape, path):
    inner = get_args(shape)
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        for name, field in shape.model_fields.items():
            yield f"setting {'.'.join((*path, name))}"
            yield from _settings(field.annotation, (*path, name))
    elif get_origin(shape) is dict:
        for name in get_args(inner[0]) if get_origin(inner[0]) is Literal else ["NAME"]:
            yield f"setting {'.'.join((*path, name))}"
            yield from _settings(inner[1], (*path, name))
    elif get_origin(shape) is Literal or shape is str:
        yield from (f"setting {'.'.join(path)} = {value}" for value in inner or [ANY])
    else:
        for each in inner:
            yield from _settings(each, path)


if __name__ == "__main__":
    print(*declared(), sep="\n")
