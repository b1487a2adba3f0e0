import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from pydantic import ValidationError

from bot.settings.model import model_with
from bot.settings.schema import of_the_settings
from bot.setup.first_settings import SETTINGS
from tests.test_docs import PAGES, ROOT, examples

Settings = model_with()
ActionKeys = Settings.model_fields["defaults"].annotation
JOB = '[actions.job]\ncommand = ["true"]\n'
VALUES = [
    *("90s", "1h30m", "1 hour, 5 min", "1.5H", "2 weeks", "1:30:00", "Never", "500ms", 45, 7200.5),
    *("2 GiB", "1.5gb", "500 k", "2Mi", "0 2 * * *", "@Daily", "@reboot", "15 30 2 * * mon#2"),
    *("23:00-07:00", "9:00 – 17:00", "127.0.0.1:9464", "[::1]:9464", ":9464", "sigint", "UTC"),
    *("text", "https://example.com", 9, 10**7, ["a", 1], [0, 24], ["@reboot", "@daily"], {"A": 1}),
]


@pytest.fixture(scope="module")
def schema():
    return of_the_settings()


@pytest.fixture(scope="module")
def faults(schema):
    validator = Draft7Validator(schema)
    return lambda settings: [fault.message for fault in validator.iter_errors(settings)]


def test_it_is_printed_whatever_the_settings_are_and_holds_nothing_of_the_machine(machine, schema):
    Draft7Validator.check_schema(schema)
    machine.file.write_text("[broken")
    broken = machine.run("schema")
    del machine.env["RUNVIGIL_CONFIG"]
    for done in (broken, machine.run("schema")):
        assert (done.returncode, done.stderr, json.loads(done.stdout)) == (0, "", schema)
        for path in (machine.home, Path.home(), ROOT):
            assert str(path) not in done.stdout


def test_every_example_passes(faults):
    first = SETTINGS.format(state_dir="", operators=[1], api_url="", sharing="none")
    files = [
        file for part in ("bot", "docs", "tests/released") for file in (ROOT / part).rglob("*.toml")
    ]
    written = [example for page in PAGES for example in examples(page, "toml")]
    assert files
    assert written
    for text in (first, *written, *(file.read_text() for file in files)):
        assert faults(tomllib.loads(text)) == [], text


@pytest.mark.parametrize(
    "table", ["", "defaults", "defaults.proof", "metrics", "work", "telegram", "status_push"]
)
def test_no_value_that_a_key_takes_is_refused(faults, table):
    shape = Settings
    for name in filter(None, table.split(".")):
        annotation = shape.model_fields[name].annotation
        shape = getattr(annotation, "__args__", [annotation])[0]
    taken = 0
    for key in shape.model_fields:
        for value in VALUES:
            if key in ("operators", "viewers") and isinstance(value, str):
                continue  # That form is for variables.
            try:
                shape.model_validate(settings := {key: value})
            except ValidationError:
                continue
            for name in filter(None, reversed(table.split("."))):
                settings = {name: settings}
            assert faults(settings) == [], settings
            taken += 1
    assert taken


@pytest.mark.parametrize(
    "text",
    [
        '[notify.mail]\nwhen = "always"  # Its url is in the .env.',
        '[defaults]\nagent = "codex"\nlock = "one"\n[actions.audit]\nprompt = "a.md"\nlock = false',
        '[fleet]\nlisten = 4650\naddress = "hub.example.com:4650"\nsilent_after = "5m"',
    ],
)
def test_what_leans_on_another_place_passes(faults, text):
    assert faults(tomllib.loads(text)) == []


@pytest.mark.parametrize(
    "slip",
    [
        "statedir = 'state'",
        "quiet_hours = '23-7'",
        "transcript_limit = 'large'",
        "telegram.operator = [1]",
        "telegram.operators = ['@me']",
        "status_push = { cron = '0 9 * * *', every = '1h' }",
        "status_push.cron = '@reboot'",
        "notify.url = 'ntfy://topic'",
        "notify.mail = { url = 'ntfy://topic', when = 'never' }",
        "fleet.listen = 'hub.example.com'",
        "defaults.timout = '1h'",
        "models.quick.agent = 'codex'",
        "actions.'my job'.command = ['true']",
        "actions.job.command = 'make backup'",
        "actions.job.command = []",
        "actions.job.command = ['sleep', 1.5]",
        f"{JOB}timeout = 'soon'",
        f"{JOB}timeout = 0",
        f"{JOB}heartbeat = 'never'",
        f"{JOB}schedule = '0 2 * *'",
        f"{JOB}schedule = ['@nightly']",
        f"{JOB}memory_limit = '1,5 GB'",
        f"{JOB}share_output = true",
        f"{JOB}stop_signal = 'STOP'",
        f"{JOB}ok_exit_codes = [256]",
        f"{JOB}lock = true",
        f"{JOB}retries = -1",
        f"{JOB}alert_after = 0",
        f"{JOB}proof.file = ['a']",
        f"{JOB}steps = ['job']",
        f"{JOB}prompt = 'a.md'",
    ],
)
def test_a_slip_is_refused_by_the_schema_as_by_loading(faults, slip):
    settings = tomllib.loads(slip)
    assert faults(settings)
    with pytest.raises(ValidationError):
        Settings(**settings)


def test_an_editor_is_offered_every_key(schema):
    assert schema["properties"].keys() == Settings.model_fields.keys()
    assert (
        schema["definitions"]["ActionKeys"]["properties"].keys() == ActionKeys.model_fields.keys()
    )
