import json
from pathlib import Path
from zoneinfo import ZoneInfo

import platformdirs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actions.base.owner_files import SIZE_LIMIT
from actions.base.refusal import Refusal
from actions.base.values import parse_duration
from actions.catalogue.action import Proof
from bot.settings import loading
from bot.settings.loading import SettingsError
from bot.settings.model import model_with
from bot.settings.tables import TOKEN_VARIABLE, Telegram

Settings = model_with()
ActionKeys = Settings.model_fields["defaults"].annotation
SECRET = "hunter2" * 5
TOKEN = f"1234567:{SECRET}"
JOB = '[actions.job]\ncommand = ["./job.sh"]\n'
WHOLE = """\
# Für den Server
state_dir = "state"
timezone = "Europe/Berlin"

[telegram]
operators = [11, 22]

[defaults]
timeout = "1h30m"
env = { LEVEL = "full", RETRIES = 3 }
proof = { timeout = 60 }

[actions.Backup]
command = ["~/bin/backup", "{target}", "a~b"]
choices = { target = ["db", "uploads"] }
env = { LEVEL = "quick" }
env_file = "backup.env"
proof.files = ["out/*.tar"]

[actions.deploy]
command = ["./deploy.sh"]
cwd = "~/site"
timeout = 90
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "conf").mkdir()
    return tmp_path / "conf"


@pytest.fixture
def load(folder):
    def load(toml="", dotenv=""):
        for name, content in (("runvigil.toml", toml), (".env", dotenv)):
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return loading.load(folder / "runvigil.toml")

    return load


@pytest.fixture
def problem(load, folder):
    def problem(toml="", dotenv=""):
        with pytest.raises(SettingsError) as raised:
            load(toml, dotenv)
        said = raised.value.problem
        assert "hunter2" not in str(raised.value)
        assert "\n" not in said
        assert str(folder) not in said
        return said

    return problem


def test_the_option_comes_before_the_variable_and_that_before_the_config_folder(
    tmp_path, monkeypatch
):
    usual = platformdirs.user_config_path("runvigil", ensure_exists=True) / "runvigil.toml"
    for number, file in enumerate([usual, tmp_path / "named", tmp_path / "given"], start=1):
        file.write_text(f"max_running = {number}")
    assert loading.load(None).max_running == 1
    monkeypatch.setenv("RUNVIGIL_CONFIG", "~/named")
    assert loading.load(None).max_running == 2
    assert loading.load(tmp_path / "given").max_running == 3


def test_the_current_folder_is_never_read_and_no_file_is_needed(load, folder, monkeypatch):
    load(JOB, f"{TOKEN_VARIABLE}={TOKEN}")
    monkeypatch.chdir(folder)
    found = loading.load(None)
    assert (found.file, found.actions, found.telegram.token) == (None, {}, None)
    assert found.state_dir == platformdirs.user_state_path("runvigil")
    assert found.defaults.cwd == Path.cwd()


def test_a_file_that_was_named_or_linked_must_be_there(folder):
    with pytest.raises(SettingsError, match="no such file: check the path"):
        loading.load(folder / "gone.toml")
    with pytest.raises(SettingsError, match="cannot read conf: Is a directory"):
        loading.load(folder)
    usual = platformdirs.user_config_path("runvigil", ensure_exists=True) / "runvigil.toml"
    usual.symlink_to(folder / "gone.toml")
    with pytest.raises(SettingsError, match=r"cannot read runvigil\.toml"):
        loading.load(None)


def test_paths_start_at_the_file_and_home_expands(load, folder, tmp_path):
    found = load(WHOLE)
    backup, deploy = found.actions.values()
    assert (found.state_dir, found.zone) == (folder / "state", ZoneInfo("Europe/Berlin"))
    assert (backup.cwd, backup.env_file) == (folder, folder / "backup.env")
    assert backup.command == [f"{tmp_path}/bin/backup", "{target}", "a~b"]
    assert (deploy.cwd, deploy.command) == (tmp_path / "site", ["./deploy.sh"])


def test_defaults_fill_in_what_an_action_leaves_out(load):
    backup, deploy = load(WHOLE).actions.values()
    assert (backup.timeout, deploy.timeout, deploy.heartbeat) == (5400, 90, 10)
    assert backup.env == {"LEVEL": "quick", "RETRIES": "3"}
    assert (backup.proof.files, backup.proof.timeout) == (["out/*.tar"], 60)


def test_a_variable_overrides_the_dotenv_and_that_the_file(load, monkeypatch):
    monkeypatch.setenv("RUNVIGIL_TELEGRAM__CHAT", "-3")
    monkeypatch.setenv("RUNVIGIL_TELEGRAM__TOPIC", "")
    monkeypatch.setenv("RUNVIGIL_RUN_ID", "of-the-run-that-calls-us")
    dotenv = "OTHER=1\nRUNVIGIL_TELEGRAM__CHAT=-2\nRUNVIGIL_TELEGRAM__OPERATORS=5, 6"
    telegram = load("[telegram]\noperators = [1]\nchat = -1\ntopic = 7", dotenv).telegram
    assert (telegram.chat, telegram.operators, telegram.topic) == (-3, [5, 6], 7)


def test_a_variable_reaches_keys_that_have_capitals(load, monkeypatch):
    monkeypatch.setenv("RUNVIGIL_DEFAULTS__TIMEOUT", "5m")
    monkeypatch.setenv("RUNVIGIL_ACTIONS__BACKUP__ENV__LEVEL", "none")
    backup = load(WHOLE, "RUNVIGIL_ACTIONS__BACKUP__ENV__VERSION=1.10").actions["Backup"]
    assert backup.env == {"LEVEL": "none", "RETRIES": "3", "VERSION": "1.10"}
    assert backup.timeout == 300


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("statedir = 1", "statedir: unknown key: did you mean state_dir?"),
        ("Keep = 1", "Keep: unknown key: did you mean keep?"),
        ("_env_file = 1", "_env_file: unknown key: use one of state_dir, timezone"),
        ("[action.job]", "action: unknown key: did you mean actions?"),
        ("[telegram]\noperator = 1", "telegram.operator: unknown key: did you mean operators?"),
        ("[status_push]\nevry = 1", "status_push.evry: unknown key: did you mean every?"),
        (f"[defaults]\ntimout = 1\n{JOB}", "defaults.timout: unknown key: did you mean timeout?"),
        (
            f"{JOB}envfile = 1",
            "actions.job.envfile: unknown key: did you mean env_file?",
        ),
        (
            f"{JOB}proof.file = 1",
            "actions.job.proof.file: unknown key: did you mean files?",
        ),
        (
            f"{JOB}max_running = 1",
            "actions.job.max_running: unknown key here: it belongs above the first",
        ),
        (f"{JOB}every = '1h'", "actions.job.every: unknown key: use schedule, as in"),
        (f"{JOB}cron = '@daily'", "actions.job.cron: unknown key: use schedule, as in"),
        (f"{JOB}after = ['a']", "actions.job.after: unknown key: put the actions in order in a"),
        (f"{JOB}depends = ['a']", "actions.job.depends: unknown key: put the actions in order"),
        (f"{JOB}retry = 2", "actions.job.retry: unknown key: use retries, as in"),
        (f"{JOB}WorkingDirectory = '/'", "actions.job.WorkingDirectory: unknown key: use cwd"),
        ("[status_push]\ninterval = 1", "status_push.interval: unknown key: use one of cron"),
        (f'token = "{TOKEN}"', "token: unknown key here: it belongs under [telegram]"),
        (f'"{TOKEN}" = 1', "•••: unknown key"),
        ('"a\\nb" = 1', "'a\\nb': unknown key"),
    ],
)
def test_an_unknown_key_is_named_with_the_nearest(problem, toml, said):
    assert problem(toml).startswith(said)


@pytest.mark.parametrize(
    ("toml", "key", "remedy"),
    [
        ('timezone = "Berlin"', "timezone = 'Berlin'", '"Europe/Berlin"'),
        ("max_running = true", "max_running", "write a whole number"),
        ("max_running = 0", "max_running = 0", "greater than 0"),
        ('transcript_limit = "big"', "transcript_limit", '"32 MB"'),
        ("keep = 90", "keep", 'write "90d"'),
        (f'keep = "{TOKEN}"', "keep", '"15m"'),
        ('state_dir = ""', "state_dir", "write a path"),
        ('state_dir = "$HOME/state"', "state_dir", "write ~/"),
        (f'heartbeat_url = "hc.example/{SECRET}"', "heartbeat_url", "https://"),
        (f'telegram = "{SECRET}"', "telegram", "write a table"),
        (f'telegram.token = "{SECRET}"', "telegram.token", "BotFather"),
        (f'telegram.chat = "{TOKEN}"', "telegram.chat", "write a whole number"),
        ('telegram.operators = ["@me"]', "telegram.operators = '@me'", "write a whole number"),
        ("telegram.operators = [true]", "telegram.operators", "write a whole number"),
        ("telegram.operators = [1087968824]", "telegram.operators", "your own user id"),
        ('telegram.api_url = "http://localhost:port"', "telegram.api_url", "https://"),
        ("[status_push]", "status_push", "either cron or every"),
        ('status_push.cron = "0 0 30 2 *"', "status_push.cron", '"0 2 * * *"'),
        ("[actions.job]", "actions.job.command", '["./job.sh"]'),
        (
            f'actions.job.command = "login {SECRET}"',
            "actions.job.command",
            "write a list",
        ),
        (
            "actions.job.command = []",
            "actions.job.command",
            "at least one",
        ),
        ('actions.job.command = [""]', "actions.job.command", "name it first"),
        ('actions.job.command = ["tag", 1.10]', "actions.job.command", "in quotes"),
        ('actions.job.command = ["a\\u0000"]', "actions.job.command", "NUL"),
        ('actions."my job".command = ["x"]', "actions.my job", "letters, digits"),
        ('actions.Self_Test.command = ["x"]', "actions.Self_Test", "choose another"),
        (f'{JOB}env = "KEY={SECRET}"', "actions.job.env", "write a table"),
        (f'{JOB}env = {{ "KEY={SECRET}" = "" }}', "actions.job.env", 'NAME = "value"'),
        (f"{JOB}env.DEBUG = true", "actions.job.env.DEBUG", "in quotes"),
        (f'{JOB}choices.target = "db"', "actions.job.choices.target", "write a list"),
        (
            f'{JOB}share_output = "all"',
            "actions.job.share_output",
            "'none', 'tail' or 'file'",
        ),
        (f'{JOB}confirm = "maybe"', "actions.job.confirm", "true or false"),
        (f'{JOB}confirm = true\nschedule = "0 2 * * *"', "actions.job", "remove one"),
        (f'{JOB}heartbeat = "10m"', "actions.job", "stale_after must be longer"),
        (
            f"{JOB}operators = [5]",
            "actions.job.operators",
            "add 5 to telegram.operators",
        ),
        (
            f'{JOB}proof.output = "saved ("',
            "actions.job.proof.output",
            "escape what is literal",
        ),
        (f'{JOB}proof.output = "a{{{10**20}}}"', "actions.job.proof.output", "escape"),
        (f'{JOB}proof.output = ""', "actions.job.proof.output", "write a pattern"),
        ('keep =\xa0"1d"', "not valid TOML", "retype any no-break space"),
        ("[actions.a]\n[actions.a]", "not valid TOML", "rename one of the two"),
        ("keep = 1\nkeep = 2", "not valid TOML", "line 2"),
        (f"telegram.token = {TOKEN}", "not valid TOML", "line 1"),
        pytest.param(f"keep = {'9' * 5000}", "not valid TOML", "fix", id="a huge number"),
        pytest.param(f"keep = {'[' * 5000}", "not valid TOML", "fix", id="deep nesting"),
    ],
)
def test_a_wrong_value_is_named_with_its_remedy(problem, toml, key, remedy):
    said = problem(toml)
    assert said.startswith(key)
    assert remedy in said


@pytest.mark.parametrize(
    ("dotenv", "said"),
    [
        (f"RUNVIGIL_TELEGRAM_TOKEN={TOKEN}", f"unknown variable: did you mean {TOKEN_VARIABLE}?"),
        (f"RUNVIGIL_TELEGRAM__TOKN={TOKEN}", "(from RUNVIGIL_TELEGRAM__TOKN): unknown key"),
        (f"{TOKEN_VARIABLE}=“{TOKEN}”", f"(from {TOKEN_VARIABLE}): not a bot token"),
        (f"RUNVIGIL_TELEGRAM={TOKEN}", "write that RUNVIGIL_ variable as JSON"),
        (f"# the bot\n\n{TOKEN}", ".env, line 3: write it as NAME=value"),
        (f'{TOKEN_VARIABLE}="{TOKEN}', ".env, line 1: write it as NAME=value"),
    ],
)
def test_a_wrong_dotenv_is_named_and_not_shown(problem, dotenv, said):
    assert said in problem(dotenv=dotenv)


KEYS = [
    f"{table}{key}"
    for table, shape in {
        "": Settings,
        "telegram.": Telegram,
        "defaults.": ActionKeys,
        "actions.job.": ActionKeys,
        "actions.job.proof.": Proof,
    }.items()
    for key in shape.model_fields
]
PLAIN = (
    st.sampled_from(["true", "nan", "-inf", "1e300", "1979-05-27", "07:32:00", '"~\\u0000"'])
    | st.integers().map(str)
    | st.text(st.characters(max_codepoint=0x2FF), max_size=8).map(json.dumps)
)


@settings(max_examples=200)
@given(key=st.sampled_from(KEYS), value=PLAIN, form=st.sampled_from(["%s", "[%s]", "{a = %s}"]))
def test_any_value_for_any_key_loads_or_is_explained(load, key, value, form):
    try:
        load(f"{key} = {form % value}")
    except SettingsError as error:
        said = error.problem
    else:
        return
    assert said.startswith((key.partition(".")[0], "not valid TOML"))


@pytest.mark.parametrize(
    ("written", "seconds"),
    {
        15: 15,
        0.5: 0.5,
        "15": 15,
        "90s": 90,
        "500ms": 0.5,
        "5 min": 300,
        "5 MIN": 300,
        "1.5h": 5400,
        "1h30m": 5400,
        "1 h, 30 min": 5400,
        "1:30:00": 5400,
        "1mo": 30 * 86400,
    }.items(),
)
def test_a_duration_is_read_as_it_was_meant(written, seconds):
    assert parse_duration(written) == seconds


@pytest.mark.parametrize(
    "written",
    [
        *("1:30", "1M", "1h30", "1,5h", "1h 1.2.3m", "1h .m", "", "soon", "-5m", "nan", "inf"),
        *(0, -5, True, float("nan"), float("inf"), 1e22),
        pytest.param(f"1h{' ' * 10_000}x", id="a long gap"),
    ],
)
def test_a_duration_in_doubt_is_refused(written):
    with pytest.raises(ValueError, match="not a clear duration above zero: write"):
        parse_duration(written)


@pytest.mark.filterwarnings("error")
def test_files_saved_on_windows_load_as_clean_ones_do(load, folder):
    def windows(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    dotenv = f"{TOKEN_VARIABLE}={TOKEN}\n"
    found = load(windows(WHOLE), windows(dotenv))
    assert found.model_dump() == load(WHOLE, dotenv).model_dump()
    assert found.secrets == [TOKEN]
    (folder / "backup.env").write_bytes(windows('export A = "x\ny" # note\nB=${A}#1\n'))
    environment = found.catalogue.launch("Backup", ["db"]).read().environment
    assert (environment["A"], environment["B"]) == ("x\ny", "${A}#1")


@pytest.mark.parametrize(
    ("written", "read"),
    {
        r"a\\b\n 'c' # note": r"a\\b\n 'c'",
        r"'a\\b'": r"a\b",
        r"'a\b\n\'c # d'": r"a\b\n'c # d",
        r'"a\\b\n\t\"c\d"': 'a\\b\n\t"c\\d',
        '"$HOME ${HOME} ~ $(id)"': "$HOME ${HOME} ~ $(id)",
    }.items(),
)
def test_quotes_and_backslashes_in_an_env_file_are_read_as_the_manual_says(
    load, folder, written, read
):
    (folder / "backup.env").write_text(f"V={written}\n")
    assert load(WHOLE).catalogue.launch("Backup", ["db"]).read().environment["V"] == read


def test_topic_1_is_the_general_topic_which_takes_no_id(load):
    assert load("telegram.topic = 1").telegram.topic is None
    assert load(dotenv="RUNVIGIL_TELEGRAM__TOPIC=1").telegram.topic is None


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_refused_by_name(load, problem, folder, encoding):
    assert problem(JOB.encode(encoding)) == "runvigil.toml is not UTF-8 text: save it as UTF-8"
    assert problem(dotenv="A=1".encode(encoding)) == ".env is not UTF-8 text: save it as UTF-8"
    (folder / "backup.env").write_text("A=1", encoding)
    job = load(WHOLE).catalogue.launch("Backup", ["db"]).read()
    assert job.launch_error == "env_file: backup.env is not UTF-8 text: save it as UTF-8"


def test_a_file_may_be_as_large_as_the_limit_and_no_larger(load, problem):
    assert list(load(JOB.ljust(SIZE_LIMIT, "#")).actions) == ["job"]
    assert "runvigil.toml is over the limit of 1 MB" in problem(JOB.ljust(SIZE_LIMIT + 1, "#"))
    assert ".env is over the limit of 1 MB" in problem(dotenv="#" * (SIZE_LIMIT + 1))


def test_serving_needs_a_token_and_an_operator(load):
    dotenv = f"{TOKEN_VARIABLE}={TOKEN}"
    with pytest.raises(Refusal, match=f"token is missing. Set {TOKEN_VARIABLE}"):
        load(WHOLE, f"{TOKEN_VARIABLE}=").check_can_serve()
    with pytest.raises(Refusal, match=r"telegram\.operators is empty\. List your numeric"):
        load("telegram.operators = []", dotenv).check_can_serve()
    complete = load(WHOLE, dotenv)
    complete.check_can_serve()
    assert SECRET not in repr(complete)


def test_wrong_settings_get_exit_2_and_one_line_and_start_nothing(machine):
    machine.action("job", "touch ran", "timout = 5")
    done = machine.run("run", "job")
    said = f"runvigil: {machine.file}: actions.job.timout: unknown key: did you mean timeout?\n"
    assert (done.returncode, done.stdout, done.stderr) == (2, "", said)
    assert not machine.state.exists()


def test_a_channel_with_a_dash_takes_its_url_from_a_variable(load):
    loaded = load("[notify.my-hook]", "RUNVIGIL_NOTIFY__MY_HOOK__URL=json://localhost")
    assert loaded.notify["my-hook"].url.get_secret_value() == "json://localhost"
