"""What of a run may leave the machine."""

import json

from tests.bot.chat.cast import labels
from tests.rig.bot_api import OPERATOR

SECRET = "correct-horse-battery"
HOSTILE = (
    b"first\nsecond\n\x1b[31mred\x1b[0m \xf0\x9f\x92\xa5\n10%\r100%\nbad \xff byte\n"
    b"<b>bold</b> /run deploy @someone http://bait.invalid\npassword is " + SECRET.encode()
)
TAIL = [
    "red 💥",
    "100%",
    "bad \ufffd byte",
    "<b>bold</b> /run deploy @someone http://bait.invalid",
    "password is •••",
]


def test_output_leaves_only_as_share_output_allows_and_then_inert_and_masked(machine, api, crew):
    (machine.home / "hostile").write_bytes(HOSTILE)
    for level in ["none", "tail", "file"]:
        keys = f"share_output = '{level}'\nenv = {{ DB_PASSWORD = '{SECRET}' }}"
        machine.action(level, "cat hostile; exit 1", keys)
    machine.serve()
    for number, level in enumerate(["none", "tail", "file"], 1):
        crew(f"/run {level}", f"{level}-{number} failed")

    assert api.wait_message("none-1 failed", chat=OPERATOR).code() == []
    crew("/log 1", 'share_output = "none"', "runvigil log none-1")
    assert api.wait_message("tail-2 failed", chat=OPERATOR).code() == TAIL
    tail, file = crew("/log 2", "100%"), crew("/log 3", "100%")
    assert tail.code()[:5] == file.code()[:5] == TAIL
    assert labels(tail) == []
    whole = machine.tap(file, "Whole transcript", "file-3 failed", user=file.chat)
    assert whole.document.decode().splitlines() == ["first", "second", *TAIL]

    api.press_data("transcript 1", user=tail.chat)
    api.press_data("transcript 2", user=tail.chat)
    machine.drain()
    assert [message for message in api.messages if message.document] == [whole]
    assert api.matching("none-1", "100%") == []
    assert SECRET not in repr(api.calls)


def test_no_message_holds_a_secret_an_argument_or_an_absolute_path(machine, api, serve_here):
    home = machine.home
    (home / "unrunnable").touch()
    actions = {
        "plain": 'command = ["false", "--private-flag"]',
        "missing": f'command = ["{home}/gone", "--private-flag"]',
        "forbidden": f'command = ["{home}/unrunnable"]',
        "homeless": f'command = ["true"]\ncwd = "{home}/nowhere"',
        "keyless": f'command = ["true"]\nenv_file = "{home}/absent.env"',
        "unproven": f'command = ["true"]\nproof.files = ["{home}/out/*.tar"]',
        "unchecked": f'command = ["true"]\nproof.command = ["{home}/verify", "--private-flag"]',
        "proven": f'command = ["cp", "{machine.file}", "made"]\nproof.files = ["{home}/made"]',
    }
    machine.configure("\n".join(f"[actions.{name}]\n{keys}" for name, keys in actions.items()))
    serve_here()
    for number, name in enumerate(actions, 1):
        machine.ask(
            f"/run {name}", f"{name}-{number} {'completed' if name == 'proven' else 'failed'}"
        )
    labelled = ["--repo", home, "--artifact", home / "report", "--write-scope", home]
    machine.run("exec", *labelled, "--", "/bin/sh", "-c", "exit 1", "--private-flag", SECRET)
    api.wait_message("exec-9 failed")
    for number in range(1, 10):
        machine.ask(f"/status {number}", f"runs/{number}/")
    machine.ask("/status", "8 runs failed")
    machine.ask(f"/status {api.token}", "Unknown job: •••")
    sent = json.dumps([call.params for call in api.calls])
    for private in [str(home), "/bin/sh", "--private-flag", SECRET, api.token]:
        assert private not in sent
    assert api.token not in repr(machine.rows("SELECT * FROM audit, outbox"))


def test_a_silent_failure_of_a_shell_is_explained_and_its_log_is_said_to_be_empty(machine, api):
    machine.action("hushed", "no-such-program >/dev/null 2>&1")
    machine.action("plain", "echo why; exit 1")
    machine.serve()
    for action in ("hushed", "plain"):
        machine.run("run", action, "--wait")
    api.wait_message("hushed-1 failed: exit 127", "a program was not found")
    assert "From a shell" not in api.wait_message("plain-2 failed").text
    empty, full = machine.run("log", "hushed"), machine.run("log", "plain")
    assert (empty.returncode, empty.stdout) == (0, "")
    assert "transcript of hushed-1 is empty" in empty.stderr
    assert (full.stdout, full.stderr) == ("why\n", "")


def test_a_secret_that_only_its_label_gives_away_reaches_no_message(machine, api, crew):
    (machine.home / "secret").write_text(SECRET)
    (machine.home / "backup.sh").write_text(
        'export RESTIC_PASSWORD="$1"; : curl -u "me:$1"; : ":sftp,pass=$1:dir"; : mkdir -p dir\n'
        "exit 1\n"
    )
    machine.action("backup", 'sh -x backup.sh "$(cat secret)"', "share_output = 'file'")
    machine.serve()
    crew("/run backup", "backup-1 failed")

    tail = [
        "+ export RESTIC_PASSWORD=•••",
        "+ : curl -u me:•••",
        "+ : :sftp,pass=•••:dir",
        "+ : mkdir -p dir",
        "+ exit 1",
    ]
    assert api.wait_message("backup-1 failed", chat=OPERATOR).code() == tail
    log = crew("/log 1", "mkdir")
    whole = machine.tap(log, "Whole transcript", "backup-1 failed", user=log.chat)
    assert log.code()[:5] == whole.document.decode().splitlines() == tail
    assert SECRET not in repr(api.calls)
