import json
import sqlite3
import subprocess
import time
import uuid
from contextlib import closing

import pytest

from actions.base.refusal import Refusal
from actions.ledger import hook_setup
from tests.rig.machine import TIMEOUT, wait_for
from tests.rig.slips import append

ASKING = {
    "session_id": "9d2f804d",
    "cwd": "/home/private/site",
    "hook_event_name": "PermissionRequest",
    "tool_input": {"command": "a private command"},
}
THEIRS = {"type": "command", "command": "say done; runvigil hook claude"}
SAVED = [
    b"{}",
    b'{"model":"opus","n":1.50,"n":1e400}',
    '\ufeff{\r\n\t"env": {"NAME": "Zoë \\u00e9"},\r\n\t"big": 12345678901234567890\r\n}'.encode(),
    json.dumps({"hooks": {"Stop": [{"hooks": [THEIRS]}], "Odd": 1}, "z": 1}, indent=4).encode(),
]


def is_silent(done):
    return (done.returncode, done.stdout, done.stderr) == (0, "", "")


def sessions(machine):
    return machine.json("work status")["sessions"]


def test_the_installed_hook_rings_with_the_folder_and_none_of_the_text(machine):
    machine.configure("[work]\nring_after = '1s'\n[defaults]\nshare_output = 'file'")
    assert "No service is running" in machine.run("hook", "codex", "--install").stdout
    hooks = json.loads((machine.home / ".codex/hooks.json").read_text())["hooks"]
    command = hooks["PermissionRequest"][0]["hooks"][0]["command"]
    machine.serve()
    bare = {"HOME": str(machine.home)}
    subprocess.run(["/bin/sh", "-c", command], input=json.dumps(ASKING), text=True, env=bare)
    ring = machine.api.wait_message("Codex in site waits for a permission")
    [session] = sessions(machine)
    assert (session["effective_state"], session["waiting"]["cause"]) == ("active", "permission")
    assert "private" not in ring.text + json.dumps(session)
    assert "Removed" in machine.run("hook", "codex", "--remove").stdout
    assert (machine.home / ".codex/hooks.json").read_text() == "{}\n"


def test_codexs_notify_gives_its_event_as_an_argument(machine):
    turn = uuid.UUID(int=int((time.time() - 600) * 1000) << 80 | 0x7000 << 64 | 1 << 63)
    ended = {"type": "agent-turn-complete", "thread-id": "t", "turn-id": str(turn), "cwd": "/a"}
    assert is_silent(machine.run("hook", "codex", json.dumps(ended)))
    assert "a turn of 10 min" in wait_for(lambda: sessions(machine))[0]["status_reason"]


def test_it_says_nothing_and_records_nothing_for_bad_input_or_in_our_own_run(machine):
    for delivered in ("[1", "[]", json.dumps(ASKING | {"session_id": ["a"]})):
        assert is_silent(machine.run("hook", "claude", input=delivered))
    assert is_silent(machine.run("hook", "gemini", input=json.dumps(ASKING)))
    assert is_silent(machine.run("--config", "none", "hook", "claude", input=json.dumps(ASKING)))
    machine.action("job", f"echo '{json.dumps(ASKING)}' | runvigil hook claude")
    assert machine.run("run", "job", "--wait").returncode == 0
    assert sessions(machine) == []


def test_it_waits_neither_for_a_locked_database_nor_for_stdin_and_loses_nothing(machine):
    assert sessions(machine) == []
    with closing(sqlite3.connect(machine.state / "runvigil.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        assert is_silent(machine.run("hook", "claude", input=json.dumps(ASKING)))
    assert wait_for(lambda: sessions(machine))
    assert machine.spawn("hook", "claude", stdin=subprocess.PIPE).wait(TIMEOUT) == 0


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_keeps_all_that_it_holds(tmp_path, monkeypatch, saved):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (file := tmp_path / "dotfile").write_bytes(saved)
    file.chmod(0o640)
    hook_setup.CLAUDE.file.symlink_to(file)
    assert hook_setup.install(hook_setup.CLAUDE, ["/an old/python3", "-P", "-m", "bot"])
    moved = ["/new/runvigil", "--config", "/my files/run vigil.toml"]
    assert [hook_setup.install(hook_setup.CLAUDE, moved) for _ in range(2)] == [True, False]
    assert file.read_bytes().count(b"|| true") == len(hook_setup.CLAUDE.events)
    assert json.loads(file.read_bytes())["hooks"]["Stop"][-1]["hooks"][0]["async"]
    assert [hook_setup.remove(hook_setup.CLAUDE) for _ in range(2)] == [True, False]
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (saved, 0o640)


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        (b'{\n// mine\n"a": 1}', "line 2"),
        (b"[]", "must be objects"),
        (b'{"hooks": {"Stop": {}}}', "hooks.Stop must be a list"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_untouched(tmp_path, monkeypatch, saved, named):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    hook_setup.CODEX.file.write_bytes(saved)
    with pytest.raises(Refusal, match=named):
        hook_setup.install(hook_setup.CODEX, ["runvigil"])
    assert hook_setup.CODEX.file.read_bytes() == saved


@pytest.mark.parametrize(
    ("settings", "is_off"),
    [
        ("[features]\nhooks = false", True),
        ("\ufefffeatures.hooks = false\r\n", True),
        ("features = { codex_hooks = false }", True),
        ("[features]\ncodex_hooks = false\nhooks = true", False),
        ("[features]\n# hooks = false", False),
        ("[features", False),
    ],
)
def test_installing_warns_if_codex_runs_no_hooks(machine, settings, is_off):
    (file := machine.home / ".codex/config.toml").parent.mkdir()
    file.write_text(settings)
    done = machine.run("hook", "codex", "--install")
    warning = f"hooks = false under [features] is set in {file}: take it out"
    assert (done.returncode, warning in done.stdout) == (0, is_off)


def test_an_administrators_switches_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(hook_setup, "CODEX_SYSTEM", tmp_path)
    monkeypatch.setattr(hook_setup, "CLAUDE_SYSTEM", [tmp_path])
    for agent in hook_setup.AGENTS.values():
        monkeypatch.setenv(agent.folder_variable, str(tmp_path / agent.name))
    (tmp_path / "config.toml").write_text("features.hooks = false")
    (tmp_path / "managed-settings.json").write_text('{"allowManagedHooksOnly": true}')
    found = [
        off.file.name
        for each in hook_setup.AGENTS.values()
        for off in hook_setup.switches_that_are_off(each)
    ]
    assert found == ["managed-settings.json", "config.toml"]
    (tmp_path / "codex").mkdir()
    (tmp_path / "codex/config.toml").write_text("features.hooks = true")
    assert hook_setup.switches_that_are_off(hook_setup.CODEX) == []


def test_a_hook_is_recorded(machine):
    machine.run("status")
    append(machine.file, "oops")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "cwd": str(machine.home)}
    assert machine.run("hook", "claude", json.dumps(event)).returncode == 0
    wait_for(lambda: machine.json("status")["sessions"])
