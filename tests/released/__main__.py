"""Writes what all later versions are held to: `python -m tests.released`. It needs nats-server.

That is three state folders and the lists of the interface. Run it once for each release.
"""

import json
import shlex
import shutil
import sys
import tempfile
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from tests.actions.agents.stand_ins import codex_answers, stand_in
from tests.bot.fleet.rig import Fleet
from tests.released import commands, interface
from tests.released.answers import answers, take_in
from tests.released.scrubbing import scrub
from tests.rig.bot_api import STRANGER, BotApi
from tests.rig.machine import Machine, wait_for
from tests.rig.receivers import Webhook
from tests.rig.records import report
from tests.rig.repository import Repository

# Each job that fails has a schedule, without which it would stop failing after a day.
SETTINGS = """
[actions.backup]
command = ["sh", "-c", "echo saved snapshot 7"]
schedule = "0 2 29 2 *"
proof.output = 'snapshot \\d+'

[actions.audit]
agent = "codex"
prompt = "audit.md"
cwd = "site"
proof.findings = true

[actions.publish]
command = ["sh", "-c", "echo no room; test -e fixed"]
share_output = "tail"

[actions.release]
steps = ["backup", "publish"]
schedule = "0 4 29 2 *"

[actions.hold]
command = ["sh", "-c", "until test -e go; do sleep 0.1; done"]
lock = "disk"

[actions.report]
command = ["sh", "-c", "echo all is well > report.txt"]
lock = "disk"
schedule = "0 3 29 2 *"
proof.files = ["report.txt"]
share_files = true

[actions.flaky]
command = ["sh", "-c", "exit 4"]
schedule = "0 4 29 2 *"
retries = 1
retry_delay = "0.1s"

[actions.sync]
command = ["sh", "-c", "exit 5"]
retries = 1
retry_delay = "36000d"
"""
HUB = """
[fleet]
listen = "127.0.0.1:4650"
silent_after = "1s"
"""
MACHINE = """
[defaults]
remote = true

[actions.upgrade]
command = ["echo", "upgraded"]

[actions.deploy]
command = ["sh", "-c", "echo locked; exit 3"]
schedule = "0 4 29 2 *"
"""
OPEN_AN_ENTRY = (
    "work start --id docs --cycle Docs --role Development --target site#41 --session-ref tmux"
    " --checkpoint 2099-01-01T09:00Z --liveness-method commits --recovery-plan restart"
)


def do(machine, line, *, exits=0, **options):
    done = machine.run(*shlex.split(line), **options)
    assert done.returncode == exits, f"{line}: {done.stderr}"


def live_a_little(machine):
    Repository(machine.home / "site")
    (machine.home / "audit.md").write_text("Audit the site.")
    stand_in(machine, "codex", codex_answers(report()))
    service = machine.serve()
    machine.api.say("/status", user=STRANGER)
    machine.ask("/self_test", "passed")
    machine.ask("/pause backup", "paused")
    machine.ask("/run release", "release-2 failed", "publish-4")
    machine.drain()
    service.terminate()
    service.wait()
    do(machine, "run audit --wait")


def leave_work_open(machine):
    """With the service down, so that an alert waits."""
    do(machine, "exec --id untold sh -c 'echo für später; exit 3'", exits=3)
    do(machine, OPEN_AN_ENTRY)
    do(machine, "work update docs --evidence 'blocker:no key' --note waiting")
    do(machine, "work supervise docs --mode eta --progress file --escalate-after 3")
    do(machine, "bridge reset search")
    do(machine, "bridge agent-start indexer --checkpoint 2099-01-01T09:00Z")


def keep_jobs(machine):
    """What is open stays so for decades, since the tests must find the same on any day."""
    service = machine.serve()
    do(machine, "run hold")
    do(machine, "run report")
    machine.touch("go")
    wait_for(lambda: machine.rows("SELECT 1 FROM runs WHERE shared_files"))
    do(machine, "run flaky --wait", exits=4)
    do(machine, "run sync")
    wait_for(lambda: machine.rows("SELECT 1 FROM runs WHERE action = 'sync' AND attempt = 2"))
    do(machine, "exec --name nightly --expect @daily --grace 36000d true")
    machine.ask("/mute flaky 36000d", "muted")
    machine.ask("/pause report 36000d", "paused")
    for event in ("UserPromptSubmit", "SessionEnd"):
        said = {"session_id": "9d2f804d", "cwd": "/home/owner/site", "hook_event_name": event}
        do(machine, "hook claude", input=json.dumps(said))
    machine.drain()
    service.terminate()
    service.wait()


def serve_a_fleet(fleet):
    hub = fleet.hub
    fleet.serve()
    web1 = fleet.member("web1")
    web1.env["LOGNAME"] = "owner"
    do(web1, f"fleet join {fleet.invite('web1')}")
    web1.configure(MACHINE)
    fleet.start("web1", web1)
    hub.ask("/run web1:deploy", "web1:deploy-1 failed")
    hub.tap(hub.ask("/run all:upgrade", "web1"), "Yes", "upgrade")
    wait_for(lambda: hub.rows("SELECT 1 FROM rollouts WHERE ended_at"))
    wait_for(lambda: hub.rows("SELECT 1 FROM machine_reports WHERE state = 'failing'"))
    hub.drain()
    for service in reversed(fleet.services.values()):
        service.terminate()
        service.wait()
    do(web1, "run upgrade --wait")
    return web1


def save(machine, folder, settings, questions, passwords=()):
    scrub(machine, passwords)
    leave_out = ("bell", "wake", "*.lock", "baseline", "fleet", "runvigil.db-*")
    shutil.copytree(machine.state, folder / "state", ignore=shutil.ignore_patterns(*leave_out))
    (folder / "actions.toml").write_text(settings.lstrip())
    with new_machine() as reader:
        take_in(reader, folder)
        said = answers(reader, ("status", "jobs", "audit", *questions))
    (folder / "answers.json").write_text(json.dumps(said, indent=1) + "\n")


@contextmanager
def new_machine():
    with tempfile.TemporaryDirectory() as folder, BotApi() as api:
        (home := Path(folder).resolve() / "home").mkdir()
        api.flood_control = False
        with closing(Machine(home, api)) as machine:
            machine.env["LOGNAME"] = "owner"
            yield machine


def main():
    target = Path(__file__).with_name(version("runvigil"))
    target.mkdir()
    with new_machine() as machine, Webhook() as hook:
        machine.configure(f'{SETTINGS}[notify.hook]\nurl = "{hook.url}"\nwhen = "always"')
        live_a_little(machine)
        keep_jobs(machine)
        leave_work_open(machine)
        save(machine, target, SETTINGS, ["work status", "bridge status"])
    with new_machine() as hub, Fleet(hub) as fleet:
        web1 = serve_a_fleet(fleet)
        passwords = [password for (password,) in hub.rows("SELECT password FROM machines")]
        save(hub, target / "hub", HUB, ["fleet list"], passwords)
        save(web1, target / "machine", MACHINE, [], passwords)
    interface.write(sys.prefix)
    commands.write(sys.prefix)


main()
