import asyncio
import json
import os
import shutil
import time
from types import SimpleNamespace

import pytest

from actions.problems.faults import BROKEN_AFTER
from bot.setup import doctor as examination
from bot.setup.checks import service, telegram
from bot.setup.checks.context import Check
from store import marks
from store.database import open_store
from tests.bot.chat.cast import faults_of
from tests.rig.bot_api import GROUP, OPERATOR, TOKEN
from tests.rig.bot_api_rules import Refuse
from tests.rig.machine import wait_for

CONFLICT = Refuse(409, "Conflict: terminated by other getUpdates request")


class Report:
    def __init__(self, done):
        assert TOKEN not in done.stdout + done.stderr
        form = json.loads(done.stdout)
        self.findings = form["findings"]
        self.errors = [finding for finding in self.findings if finding["level"] == "error"]
        assert form["action"] == "doctor"
        assert form["exit_code"] == done.returncode == bool(self.errors)
        for finding in self.findings:
            assert set(finding) == {"level", "check", "text", "remedy"}
            assert (finding["level"] == "ok") == (finding["remedy"] is None)

    def __getitem__(self, check):
        return "\n".join(
            "{level}: {text} → {remedy}".format(**finding)
            for finding in self.findings
            if finding["check"] == check
        )


@pytest.fixture
def doctor(runvigil, machine, monkeypatch):
    monkeypatch.setattr(telegram, "LISTEN_FOR_A_RIVAL", 0)
    return lambda: Report(runvigil("--config", machine.file, "doctor", "--json"))


def script(file, content="#!/bin/sh\n", mode=0o755):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(content.encode())
    file.chmod(mode)


def in_store(machine, change):
    async def write():
        async with open_store(machine.state) as store, store.write() as tx:
            await change(tx)

    asyncio.run(write())


def test_a_sound_set_up_has_no_error_and_is_left_as_it_was(doctor, machine, api):
    machine.action("backup", "touch ran")
    api.say("/run backup")
    report = doctor()

    assert report.errors == []
    assert report["service"].startswith("warning: Not running")
    assert (len(api.unconfirmed), api.messages) == (1, [])
    assert not any({"offset", "allowed_updates"} & set(call.params) for call in api.calls)
    assert not machine.state.exists()
    assert not (machine.home / "ran").exists()


def test_people_get_a_line_for_each_finding_and_its_remedy(runvigil, machine, api):
    api.webhook = "http://127.0.0.1/hook"
    done = runvigil("--config", machine.file, "doctor")
    assert done.returncode == 1
    assert "error    updates     A webhook is set" in done.stdout
    assert "→ Give runvigil a bot of its own" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("1 error and ")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [("[torn", "not valid TOML"), ("kep = 1", "did you mean keep"), (None, "no such file")],
)
def test_broken_settings_are_a_finding(doctor, machine, settings, cause):
    machine.file.write_text(settings) if settings else machine.file.unlink()
    [error] = doctor().errors
    assert error["check"] == "settings"
    assert cause in error["text"]


def test_a_machine_that_was_never_set_up_is_sent_to_init(runvigil):
    report = Report(runvigil("doctor", "--json"))
    assert [error["check"] for error in report.errors] == ["settings"]
    assert "runvigil init" in report.errors[0]["remedy"]


@pytest.mark.parametrize(
    ("name", "mode", "level"),
    [
        (".env", 0o644, "error"),
        ("runvigil.toml", 0o666, "error"),
        ("runvigil.toml", 0o664, "warning"),
        (".", 0o777, "error"),
        ("state", 0o755, "warning"),
        ("job keys", 0o644, "warning"),
    ],
)
def test_a_loose_mode_is_found_and_its_remedy_mends_it(doctor, machine, name, mode, level):
    machine.action("job", "true", 'env_file = "job keys"')
    (machine.home / "job keys").touch(0o600)
    machine.state.mkdir(0o700)
    (machine.home / name).chmod(mode)

    said = doctor()["file_modes"]
    assert said.startswith(level)
    assert os.system(said.partition("→ Run: ")[2]) == 0
    assert doctor()["file_modes"].startswith("ok")


def test_settings_that_hold_the_token_must_be_private(doctor, machine):
    machine.configure(telegram=f'token = "{TOKEN}"')
    machine.file.chmod(0o644)
    assert f"chmod 600 {machine.file}" in doctor()["file_modes"]


def test_it_names_the_actions_that_cannot_start_and_no_others(doctor, machine):
    home = machine.home
    script(home / "bin/tool")
    script(home / "plain.sh", mode=0o644)
    script(home / "bare.sh", "echo hello\n")
    script(home / "windows.sh", "#!/bin/sh\r\n")
    script(home / "orphan.sh", "#!/no/such/shell\n")
    script(home / "node.js", "#!/usr/bin/env no-such-node\n")
    sound = {
        "on-path": 'command = ["true"]',
        "from-cwd": 'command = ["./tool"]\ncwd = "bin"',
        "own-path": 'command = ["tool"]\nenv = { PATH = "bin" }',
        "chosen": 'command = ["bin/{what}"]\nchoices = { what = ["tool"] }',
    }
    broken = {
        "missing": ('command = ["no-such-tool"]', "not on the shell's PATH"),
        "one-word": ('command = ["df -h"]', "no shell"),
        "gone": ('command = ["./gone.sh"]', "no program"),
        "folder": ('command = ["./bin"]', "no program"),
        "plain": ('command = ["./plain.sh"]', "chmod +x"),
        "bare": ('command = ["./bare.sh"]', "no #! line"),
        "windows": ('command = ["./windows.sh"]', "Windows line endings"),
        "orphan": ('command = ["./orphan.sh"]', "needs /no/such/shell"),
        "node": ('command = ["./node.js"]', "no-such-node"),
        "homeless": ('command = ["true"]\ncwd = "gone"', "folder"),
        "keyless": ('command = ["true"]\nenv_file = "gone.env"', "gone.env"),
        "second": ('command = ["{x}"]\nchoices = { x = ["true", "untrue"] }', "untrue"),
        "proved": ('command = ["true"]\nproof = { command = ["./verify"] }', "(proof)"),
    }
    tables = sound | {name: keys for name, (keys, _) in broken.items()}
    machine.configure("".join(f"[actions.{name}]\n{keys}\n" for name, keys in tables.items()))

    lines = doctor()["actions"].splitlines()
    for line, (name, (_, cause)) in zip(lines, broken.items(), strict=True):
        assert line.startswith(f"error: {name}")
        assert cause in line


def test_programs_are_looked_for_where_the_service_would(doctor, machine, runvigil, monkeypatch):
    machine.configure('[actions.job]\ncommand = ["tool"]')
    runvigil("--config", machine.file, "service", "--install")
    script(machine.home / "bin/tool")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{machine.home}/bin")
    assert "tool is not on the installed service's PATH" in doctor()["actions"]

    machine.env["PATH"] = os.environ["PATH"]
    machine.warm = None  # The system shows a fork with its server's environment.
    machine.serve()
    assert "with the running service's PATH" in doctor()["actions"]


def test_a_unit_for_these_settings_should_be_running_and_linger(
    doctor, machine, runvigil, stand_ins
):
    other = shutil.copy(machine.file, machine.home / "other.toml")
    runvigil("--config", other, "service", "--manager", "systemd", "--install")
    assert doctor().errors == []

    runvigil("--config", machine.file, "service", "--install", "--force")
    stand_ins.write("loginctl", "echo Linger=no")
    report = doctor()
    assert report["service"].startswith("error: Not running")
    assert report["unit"].startswith("warning")


@pytest.mark.parametrize("offset", [0, 4096])
def test_a_damaged_database_stops_no_other_check(doctor, machine, offset):
    in_store(machine, lambda tx: marks.put(tx, *marks.LAST_GOOD_POLL, time.time()))
    assert doctor()["database"].startswith("ok")
    with (machine.state / "runvigil.db").open("r+b") as database:
        database.seek(offset)
        database.write(b"\xff" * 8192)

    report = doctor()
    assert [error["check"] for error in report.errors] == ["database"]
    assert "damaged" in report["database"]
    assert report["alert_chat"].startswith("ok")


def test_a_file_in_place_of_the_state_folder_is_named(doctor, machine):
    machine.state.touch()
    report = doctor()
    assert "not a folder" in report["database"]
    assert report["service"].startswith("warning: Not running")


@pytest.mark.parametrize(("free", "level"), [(10**7, "error"), (5 * 10**8, "warning")])
def test_little_space_is_told(doctor, monkeypatch, free, level):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
    assert doctor()["disk"].startswith(f"{level}: {free // 10**6} MB free")


def test_a_revoked_token_is_told_from_a_dead_line(doctor, api):
    api.token = "1234567890:replaced"
    assert "BotFather" in doctor()["token"]
    api.go_down()
    [error] = doctor().errors
    assert "cannot be reached" in error["text"]


def test_a_rival_poller_is_named(doctor, api):
    api.fail("getUpdates", CONFLICT)
    assert doctor()["updates"].startswith("error: Another program polls")


def test_a_blocked_bot_is_found_without_a_message(doctor, api):
    api.closed_chats[OPERATOR] = Refuse(403, "Forbidden: bot was blocked by the user")
    assert doctor()["alert_chat"].startswith("error: The bot cannot write to chat 111")
    assert api.messages == []


def test_a_group_is_checked_where_it_has_moved_to(doctor, machine, api):
    machine.configure(telegram="chat = -5\ntopic = 7")
    api.migrate(-5, GROUP)
    assert f"Set telegram.chat = {GROUP}" in doctor()["alert_chat"]

    in_store(machine, lambda tx: marks.put(tx, "moved chat", "-5", GROUP))
    assert doctor()["alert_chat"].startswith(f"ok: The bot may write to chat {GROUP}")
    knocks = [call for call in api.calls if call.method == "sendChatAction"]
    assert knocks[-1].params["message_thread_id"] == 7


def test_privacy_mode_is_named_only_where_it_holds(doctor, machine, api):
    api.privacy_mode = True
    assert "privacy" not in doctor()["alert_chat"]
    machine.configure(telegram=f"chat = {GROUP}")
    _, warning = doctor()["alert_chat"].splitlines()
    assert warning.startswith("warning: In the group, privacy mode")
    assert f"/status@{api.username}" in warning
    api.admin_in.add(GROUP)
    assert "privacy" not in doctor()["alert_chat"]


def test_a_chat_that_refuses_only_messages_is_found_by_the_service(doctor, machine, api):
    machine.configure(telegram=f"chat = {GROUP}")
    machine.action("job", "exit 3")
    api.fail("sendMessage", Refuse(400, "Bad Request: SOMETHING_NEW"), times=3)
    machine.serve()
    machine.run("run", "job")
    api.wait_message("job-1 failed: exit 3", chat=OPERATOR)
    assert "alert chat is broken" in machine.ask("/status", "1 run failed").text
    assert doctor()["delivery"].startswith("error: Alert chat is broken")


def test_a_running_service_is_read_and_never_disturbed(doctor, machine, api, monkeypatch):
    machine.serve()
    wait_for(lambda: "ok: Running; last good poll" in doctor()["service"])
    assert doctor().errors == []
    assert all("allowed_updates" in c.params for c in api.calls if c.method == "getUpdates")
    assert "Polling failed" not in machine.log

    monkeypatch.setattr(service, "DEAF_AFTER", 0)
    assert doctor()["service"].startswith("error: Running, but not listening; last good poll")

    api.fail("sendMessage", Refuse(500, "Internal Server Error"), times=None)
    api.say("/status")
    api.wait_confirmed()
    api.fail("getUpdates", CONFLICT, times=None)
    wait_for(lambda: [count for count, _ in faults_of(machine).values()] == [BROKEN_AFTER] * 2)
    report = doctor()
    assert report["service"].startswith("error: Polling has failed")
    assert "another program polls" in report["service"]
    assert report["delivery"].startswith("error: Delivery is broken")
    assert "Internal Server Error" in report["delivery"]


def test_a_check_that_cannot_look_stops_no_other(doctor, monkeypatch):
    async def unreadable(patient):
        yield (patient.file.parent / "gone").read_text()

    monkeypatch.setattr(examination, "CHECKS", [Check("new", unreadable), *examination.CHECKS])
    report = doctor()
    assert report["new"].startswith("error: Could not look")
    assert report["token"].startswith("ok")


def test_a_missing_certificate_file_is_named_and_stops_nothing(doctor, machine, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(machine.home / "gone.pem"))
    warning, accepted = doctor()["token"].splitlines()
    assert warning.startswith("warning: SSL_CERT_FILE")
    assert accepted.startswith("ok")
