"""The docs must name every command and setting, and their examples must work."""

import re
import tomllib
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import get_args

import pytest
import typer.main
from markdown_it import MarkdownIt
from pydantic import BaseModel, ValidationError

from bot.commands import dispatch
from bot.settings.model import TOP_KEYS, model_with
from bot.terminal.main import cli
from tests.bot.terminal.test_verbs import RECORD

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
INDEX = ROOT / "docs/README.md"
LANGUAGES = {"crontab", "json", "python", "sh", "text", "toml", "yaml"}
A_KEY = r"[a-z_][\w.]* = "
A_TABLE = rf"\[({'|'.join(TOP_KEYS)})(\.[\w-]+)*\]"
TABLES = [
    "",
    "[metrics]",
    "[routing]",
    "[status_push]",
    "[telegram]",
    "[actions.it]\ncommand = ['true']\nproof.files = ['out']",
    "[actions.it]\nagent = 'codex'\nprompt = 'task.md'\ncwd = '.'",
    "[actions.it]\nagent = 'codex'\ncycle = 'task.md'\ncwd = '.'",
]
"""Where a key that a sentence quotes may belong."""

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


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


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def parts(page, *types):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    return [token for token in tokens_of(page) + inline if token.type in types]


def links(page):
    """The file and the anchor of each link or picture that stays in the repository."""
    targets = [token.attrs["href"] for token in parts(page, "link_open")]
    targets += [token.attrs["src"] for token in parts(page, "image")]
    for token in parts(page, "html_block", "html_inline"):
        targets += re.findall(r'(?:src|href)="(.*?)"', token.content)
    for target in targets:
        if not re.match("https?:", target):
            file, _, anchor = target.partition("#")
            yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    """As GitHub makes them of headings."""
    for opening, heading in pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            yield re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")


def loads(text):
    try:
        model_with()(**tomllib.loads(text))
    except (tomllib.TOMLDecodeError, ValidationError):
        return False
    return True


def test_every_setting_is_documented():
    assert (
        missing(set(settings_keys(model_with())), code_in(ROOT / "docs/reference/settings.md"))
        == []
    )


def test_every_verb_and_flag_is_documented():
    assert missing(set(verbs_and_flags(typer.main.get_command(cli))), code_in(*PAGES)) == []


def test_every_chat_command_is_documented():
    commands = [f"/{c.name.replace('-', '_')}" for c in dispatch.declared() if c.can_be_typed]
    assert missing(commands, code_in(ROOT / "docs/reference/chat.md")) == []


def test_every_field_of_a_record_is_documented(machine):
    fields = machine.json("self-test").keys()
    assert fields >= RECORD
    assert missing(fields, code_in(ROOT / "docs/reference/terminal.md")) == []


@each_page
def test_links_lead_to_real_files_and_headings(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    pages = {page for page in INDEX.parent.rglob("*.md") if page.parent.name != "prompts"}
    assert pages - {INDEX} - {file for file, _ in links(INDEX)} == set()


def test_the_readme_stays_short():
    assert len((ROOT / "README.md").read_text().splitlines()) <= 120


@each_page
def test_settings_examples_load(page):
    for block in parts(page, "fence"):
        if block.info == "toml":
            model_with()(**tomllib.loads(block.content))


@each_page
def test_no_settings_example_hides_in_another_kind_of_block(page):
    for block in parts(page, "fence", "code_block"):
        assert block.info in LANGUAGES, block.content
        if block.info not in ("toml", "python"):
            assert not re.search(rf"^\s*({A_KEY}|{A_TABLE})", block.content, re.MULTILINE)


@each_page
def test_settings_that_a_sentence_quotes_load(page):
    quoted = {span.content for span in parts(page, "code_inline") if re.match(A_KEY, span.content)}
    assert {key for key in quoted if not any(loads(f"{at}\n{key}") for at in TABLES)} == set()


def test_example_files_load():
    files = list(INDEX.parent.rglob("*.toml"))
    assert files
    for file in files:
        model_with()(**tomllib.loads(file.read_text()))
