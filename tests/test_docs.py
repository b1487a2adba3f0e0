"""The docs must name every command and setting, and their examples must work."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest
import typer.main
from pydantic import BaseModel

from bot.chat.commands import TYPED
from bot.cli.main import cli
from bot.settings.model import Settings
from tests.bot.cli.test_verbs import RECORD

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def code_in(*pages):
    text = "\n".join(page.read_text() for page in pages)
    return "\n".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))


def missing(names, code):
    return [name for name in names if not re.search(rf"(?<![\w-]){name}(?![\w-])", code)]


def settings_keys(shape):
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        for name, field in shape.model_fields.items():
            yield name
            yield from settings_keys(field.annotation)
    for inner in get_args(shape):
        yield from settings_keys(inner)


def verbs_and_flags(command):
    yield from (flag for option in command.params for flag in option.opts if flag[:2] == "--")
    for name in command.list_commands(None) if hasattr(command, "commands") else ():
        yield name
        yield from verbs_and_flags(command.commands[name])


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_every_setting_is_documented():
    assert missing(set(settings_keys(Settings)), code_in(ROOT / "docs/reference/settings.md")) == []


def test_every_verb_and_flag_is_documented():
    assert missing(set(verbs_and_flags(typer.main.get_command(cli))), code_in(*PAGES)) == []


def test_every_chat_command_is_documented():
    commands = [f"/{name.replace('-', '_')}" for name in TYPED]
    assert missing(commands, code_in(ROOT / "docs/reference/chat.md")) == []


def test_every_field_of_a_record_is_documented(machine):
    fields = machine.json("self-test").keys()
    assert fields >= RECORD
    assert missing(fields, code_in(ROOT / "docs/reference/terminal.md")) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_examples_load(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()
    for example in examples(page, "toml"):
        assert Settings(**tomllib.loads(example))
