import configparser
import os
import plistlib
import shlex
import shutil
import signal
import socket
import stat
import subprocess
import tempfile

import pytest

from bot.settings.tables import TOKEN_VARIABLE
from bot.setup import managers
from tests.rig.machine import RUNVIGIL, TIMEOUT, until, wait_for

AWKWARD = """/opt/my tools/100%h/$HOME/"é"/it's\\bin"""


@pytest.fixture
def service(runvigil, machine):
    def run(*flags, manager="systemd"):
        done = runvigil("--config", machine.file, "service", "--manager", manager, *flags)
        assert machine.api.token not in done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def unit(tmp_path):
    return tmp_path / ".config/systemd/user/runvigil.service"


def keys_of(text):
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read_string(text)
    return {**parser["Unit"], **parser["Service"]}


def test_printing_changes_nothing(service, stand_ins, unit):
    keys = keys_of(service().stdout)
    assert (keys["killmode"], keys["oompolicy"]) == ("process", "continue")
    assert (keys["restart"], keys["startlimitintervalsec"]) == ("always", "0")
    assert (stand_ins.calls, unit.exists()) == ([], False)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit_and_reads_an_awkward_path_as_it_is(
    service, monkeypatch, tmp_path
):
    def verify(text, level="info"):
        (file := tmp_path / "runvigil.service").write_text(text)
        with tempfile.TemporaryDirectory() as runtime:  # Short enough for a socket's path.
            env = os.environ | {"XDG_RUNTIME_DIR": runtime, "SYSTEMD_LOG_LEVEL": level}
            done = subprocess.run(
                ["systemd-analyze", "--user", "verify", file], env=env, capture_output=True
            )
        lines = (done.stdout + done.stderr).decode().splitlines()
        return done.returncode, lines

    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{AWKWARD}")
    text = service().stdout
    status, lines = verify(text)
    assert (status, [line for line in lines if "runvigil" in line]) == (0, [])
    assert f"Environment: PATH={os.environ['PATH']}" in map(str.strip, verify(text, "debug")[1])
    assert any("KillMood" in line for line in verify(text.replace("KillMode", "KillMood"))[1])


@pytest.mark.parametrize("name", ["systemd", "launchd"])
def test_the_service_gets_what_it_needs_of_the_shell_and_no_more(
    service, machine, monkeypatch, name
):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{AWKWARD}")
    monkeypatch.setenv("XDG_STATE_HOME", str(machine.home / "elsewhere"))
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("all_proxy", "socks5h://me:p%40s$s@127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "fd00::/8, [::1]")
    monkeypatch.setenv("CLOUD_KEY", "private")
    assert service("--install", manager=name).returncode == 0

    installed = managers.choose(name).installed_environment()
    assert installed.pop("RUNVIGIL_CONFIG") == str(machine.file)
    assert installed.items() <= os.environ.items()
    assert {"PATH", "XDG_STATE_HOME", "HTTPS_PROXY", "all_proxy", "NO_PROXY"} <= set(installed)
    assert "CLOUD_KEY" not in installed


def test_installing_starts_it_and_may_be_repeated(service, stand_ins, unit):
    assert "outlives a logout" in service("--install").stdout
    assert unit.read_text() == service().stdout
    assert stat.S_IMODE(unit.stat().st_mode) == 0o600
    assert stand_ins.calls == [
        "systemctl --user daemon-reload",
        "systemctl --user enable runvigil.service",
        "systemctl --user restart runvigil.service",
        f"loginctl show-user {os.getuid()} --property=Linger",
    ]
    assert service("--install").returncode == 0


@pytest.mark.parametrize(
    ("loginctl", "warning"), [("echo Linger=no", "when you log out"), ("exit 1", "cannot tell")]
)
def test_lingering_is_the_owners_to_turn_on(service, stand_ins, loginctl, warning):
    stand_ins.write("loginctl", loginctl)
    said = service("--install").stdout
    assert warning in said
    assert "loginctl enable-linger" in said
    assert not any("enable-linger" in call for call in stand_ins.calls)


def test_an_edited_unit_goes_only_by_force(service, stand_ins, unit):
    unit.parent.mkdir(parents=True)
    unit.write_text("# mine")
    assert "--force" in service("--install").stderr
    assert (unit.read_text(), stand_ins.calls) == ("# mine", [])
    service("--install", "--force")
    assert unit.read_text() == service().stdout


def test_a_failure_of_systemctl_is_passed_on(service, stand_ins):
    stand_ins.write("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    done = service("--install")
    assert done.returncode == 2
    assert "daemon-reload failed: Failed to connect to bus" in done.stderr
    assert "taken over" not in done.stdout


def test_a_token_that_only_the_shell_knows_is_not_enough(service, machine, monkeypatch, unit):
    (machine.home / ".env").unlink()
    monkeypatch.setenv(TOKEN_VARIABLE, machine.api.token)
    done = service("--install")
    assert (done.returncode, unit.exists()) == (2, False)
    assert f"this shell's {TOKEN_VARIABLE}" in done.stdout
    assert ".env" in done.stderr


def test_the_launchd_agent_leaves_runs_alone(service, stand_ins, tmp_path):
    stand_ins.write("launchctl", '[ "$1" != bootout ]')  # It fails when nothing is loaded.
    assert "only while you are logged in" in service("--install", manager="launchd").stdout
    file = tmp_path / "Library/LaunchAgents/runvigil.plist"
    agent = plistlib.loads(file.read_bytes())
    assert agent["ProcessType"] == "Interactive"
    assert agent["ProgramArguments"] == [RUNVIGIL, "serve"]
    assert [agent[key] for key in ("AbandonProcessGroup", "KeepAlive", "RunAtLoad")] == [True] * 3
    assert stand_ins.calls[-1] == f"launchctl bootstrap gui/{os.getuid()} {file}"


def refuses_bootstrap(stand_ins, status, times):
    stand_ins.write(
        "launchctl",
        f'[ "$1" = bootout ] || [ $(grep -c bootstrap {stand_ins.folder}/calls) -gt {times} ] ||'
        f" {{ echo 'Bootstrap failed: {status}: Some error' >&2; exit {status}; }}",
    )


def test_launchd_is_given_time_to_unload_the_old_agent(service, stand_ins):
    refuses_bootstrap(stand_ins, 5, times=2)
    assert "taken over" in service("--install", manager="launchd").stdout
    assert [call.split()[1] for call in stand_ins.calls] == ["bootout", *["bootstrap"] * 3]


@pytest.mark.parametrize(("status", "timeout"), [(5, 0), (125, 30)])
def test_a_lasting_or_another_failure_of_launchd_is_passed_on(
    service, stand_ins, monkeypatch, status, timeout
):
    monkeypatch.setattr(managers, "UNLOAD_TIMEOUT", timeout)
    refuses_bootstrap(stand_ins, status, times=1)
    done = service("--install", manager="launchd")
    assert done.returncode == 2
    assert f"Bootstrap failed: {status}" in done.stderr


def test_what_launchd_would_be_denied_is_named(service, machine):
    machine.action("notes", "true", 'cwd = "~/Documents/notes"')
    machine.action("site", "true", 'cwd = "~/Documents-old"')
    assert "install again: actions.notes.cwd.\n" in service("--install", manager="launchd").stdout
    assert "Documents" not in service("--install").stdout


def test_a_service_started_by_hand_is_not_doubled(service, machine, unit):
    machine.serve()
    assert "already running" in service("--install").stderr
    assert not unit.exists()


def test_a_run_outlives_a_watchdog_restart_done_as_the_unit_says(service, machine, unit):
    machine.action("slow", until("go"))
    service("--install")
    keys = keys_of(unit.read_text())
    program, *arguments = shlex.split(keys["execstart"])
    assert (program, keys["type"]) == (RUNVIGIL, "notify")

    with (
        tempfile.TemporaryDirectory() as runtime,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(f"{runtime}/notify")
        systemd.settimeout(TIMEOUT)
        env = managers.Systemd().installed_environment() | {"NOTIFY_SOCKET": f"{runtime}/notify"}
        env["HOME"] = str(machine.home)  # As systemd sets it.
        first = machine.spawn(*arguments, env=env, stderr=subprocess.DEVNULL)
        assert systemd.recv(100) == b"READY=1"
        machine.ask("/run slow", "slow-1")
        wait_for(machine.workers)
        first.send_signal(signal.Signals[keys["watchdogsignal"]])
        assert first.wait(TIMEOUT) == 0
        machine.spawn(*arguments, env=env, stderr=subprocess.DEVNULL)
        machine.touch("go")
        machine.api.wait_message("slow-1", "completed")
