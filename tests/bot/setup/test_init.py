import os
import pty
import re
import select
import stat
import tomllib

import pytest

from bot.settings import loading
from bot.settings.tables import TOKEN_VARIABLE
from bot.setup.first_settings import SettingsFolder
from tests.rig.bot_api import OPERATOR, STRANGER, TOKEN
from tests.rig.bot_api_rules import Refuse
from tests.rig.machine import TIMEOUT, wait_for

AS_OPERATOR = ("--operator", OPERATOR)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "new" / "runvigil.toml"


@pytest.fixture
def init(runvigil, api, file):
    def run(*flags, token=f"{TOKEN}\n", file=file):
        given = ["--token-stdin"] if token is not None else []
        arguments = ["--config", file, "init", "--api-url", api.url, *given, *flags]
        done = runvigil(*arguments, stdin=token or "")
        assert TOKEN not in done.stdout + done.stderr
        return done

    return run


class Terminal:
    def __init__(self):
        self._ours, self.device = pty.openpty()
        self.screen = ""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self._ours)
        os.close(self.device)

    def expect(self, pattern):
        def shown():
            while select.select([self._ours], [], [], 0)[0]:
                self.screen += os.read(self._ours, 4096).decode(errors="replace")
            return re.search(pattern, self.screen, re.DOTALL)

        return wait_for(shown)

    def answer(self, question, answer):
        self.expect(question)
        os.write(self._ours, f"{answer}\n".encode())


def test_a_new_owner_gets_from_a_token_to_a_bot_that_answers(machine, api):
    del machine.env["RUNVIGIL_CONFIG"]
    with Terminal() as terminal:
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.device)
        process = machine.spawn("init", "--api-url", api.url, start_new_session=True, **streams)
        terminal.answer("BotFather.*hidden.: ", "12:mistyped")
        terminal.answer("does not accept.*hidden.: ", TOKEN)
        code = terminal.expect(r"https://t\.me/vigil_bot\?start=(\w+)\s")[1]
        api.say("/start", user=STRANGER)
        api.say(f"/start {code}")
        terminal.answer("user id 111.*carry output", "y")
        terminal.expect("runvigil doctor")
        assert process.wait(TIMEOUT) == 0

    assert TOKEN not in terminal.screen
    assert "mistyped" not in terminal.screen
    assert [message.chat for message in api.messages] == [OPERATOR]
    file = loading.locate(None)
    assert loading.load(file).defaults.share_output == "tail"

    # The example in the file works, if one does as its comment says.
    before, example = file.read_text().split("# [actions.")
    before = before.replace('share_output = "tail"', 'share_output = "none"')
    file.write_text(f"{before}[actions.{re.sub('(?m)^# ', '', example)}")
    machine.serve()
    api.say("/run disk", user=STRANGER)
    assert machine.ask("/run disk", "disk-1", "completed", "Filesystem").chat == OPERATOR


@pytest.mark.parametrize("token", [TOKEN, f"\ufeff{TOKEN}\r\n", f"  {TOKEN} \n\n"])
def test_flags_answer_for_a_script(init, api, file, token):
    assert init(*AS_OPERATOR, "--operator", 222, token=token).returncode == 0

    settings = loading.load(file)
    settings.check_can_serve()
    assert settings.telegram.token.get_secret_value() == TOKEN
    assert settings.telegram.operators == [OPERATOR, 222]
    assert settings.status_push.cron == "0 9 * * *"
    assert settings.defaults.share_output == "none"
    assert set(tomllib.loads(file.read_text())) == {
        "state_dir",
        "telegram",
        "status_push",
        "defaults",
    }
    assert TOKEN not in file.read_text()
    assert stat.S_IMODE(file.with_name(".env").stat().st_mode) == 0o600
    assert "getUpdates" not in [call.method for call in api.calls]


def test_the_token_may_come_from_the_environment(init, file, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    done = init(*AS_OPERATOR, "--share-output", "file", token=None)
    monkeypatch.delenv(TOKEN_VARIABLE)

    assert f"runvigil --config {file} doctor" in done.stdout
    settings = loading.load(file)
    assert (settings.secrets, settings.defaults.share_output) == ([TOKEN], "file")


@pytest.mark.parametrize(
    ("flags", "token", "cause"),
    [
        (AS_OPERATOR, None, "--token-stdin"),
        (AS_OPERATOR, "", "not a bot token"),
        (AS_OPERATOR, "AAMadeUp", "not a bot token"),
        (AS_OPERATOR, "12:revoked", "does not accept"),
        (("--operator", "-5"), TOKEN, "--operator"),
        (("--operator", "@me"), TOKEN, "--operator"),
        (("--operator", "777000"), TOKEN, "anonymous"),
        ((*AS_OPERATOR, "--api-url", "localhost"), TOKEN, "--api-url"),
        ((*AS_OPERATOR, "--share-output", "all"), TOKEN, "tail"),
        (("--timeout", "0.2"), TOKEN, "did not arrive"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(init, file, flags, token, cause):
    done = init(*flags, token=token)
    assert (done.returncode, list(file.parent.glob("*"))) == (2, [])
    assert cause in done.stderr


def test_telegram_out_of_reach_is_not_taken_for_a_bad_token(init, api, file):
    api.go_down()
    assert "cannot be reached" in init(*AS_OPERATOR).stderr
    assert not file.exists()


def test_a_bot_that_another_program_uses_is_left_to_it(init, api, file):
    api.fail("getUpdates", Refuse(409, "Conflict: terminated by other getUpdates request"))
    assert "another program polls" in init().stderr
    api.webhook = "http://127.0.0.1/hook"
    assert "webhook" in init().stderr
    assert not file.exists()


def test_an_operator_who_never_started_the_bot_is_told_to(init, api):
    api.closed_chats[OPERATOR] = Refuse(400, "Bad Request: chat not found")
    done = init(*AS_OPERATOR)
    assert done.returncode == 0
    assert "press Start" in done.stdout


def test_old_settings_go_only_by_force_and_nothing_is_lost(init, machine):
    machine.action("backup", "true")
    old = machine.file.read_text()

    assert "--force" in init("--operator", 222, file=machine.file).stderr
    assert machine.file.read_text() == old

    for _ in range(2):
        assert init("--operator", 222, "--force", file=machine.file, token=None).returncode == 0
    settings = loading.load(machine.file)
    assert (settings.telegram.operators, settings.state_dir) == ([222], machine.state)
    assert (machine.home / "runvigil.toml.old").read_text() == old


def test_another_token_goes_only_by_force_and_its_neighbours_stay(init, file):
    dotenv = file.with_name(".env")
    file.parent.mkdir()
    dotenv.write_bytes(old := f"\ufeff{TOKEN_VARIABLE}=1:old\r\n# mine\r\nKEY='a b'".encode())

    assert "--force" in init(*AS_OPERATOR).stderr
    assert (dotenv.read_bytes(), file.exists()) == (old, False)

    assert init(*AS_OPERATOR, "--force").returncode == 0
    assert dotenv.read_text().splitlines() == [f"{TOKEN_VARIABLE}={TOKEN}", "# mine", "KEY='a b'"]
    assert stat.S_IMODE(dotenv.stat().st_mode) == 0o600


def test_a_variable_that_would_override_the_operator_is_pointed_out(init, monkeypatch):
    monkeypatch.setenv("RUNVIGIL_TELEGRAM__OPERATORS", str(STRANGER))
    assert "RUNVIGIL_TELEGRAM__OPERATORS is set" in init(*AS_OPERATOR).stdout


def test_pairing_leaves_a_running_service_alone_even_under_broken_settings(init, machine):
    machine.serve()
    for damage in ("", "[torn"):
        machine.file.write_text(machine.file.read_text() + damage)
        done = init("--force", "--timeout", "1", file=machine.file)
        assert done.returncode == 2
        assert "serve is running" in done.stderr
    assert "Polling failed" not in machine.log


def test_the_state_folder_is_written_down_for_cron_to_find(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    folder = SettingsFolder(tmp_path / "new/runvigil.toml")
    folder.make()
    folder.write("1:token", [1], "none", "http://127.0.0.1:1")
    monkeypatch.delenv("XDG_STATE_HOME")
    assert loading.load(folder.file).state_dir == tmp_path / "elsewhere/runvigil"
