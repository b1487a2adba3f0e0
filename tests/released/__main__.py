"""Writes this version's state folder, for all later ones to open: `python -m tests.released`.

Run it once for a release that adds to what is stored, and never again for the same version.
"""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.released.answers import answers
from tests.rig.bot_api import STRANGER, BotApi
from tests.rig.machine import Machine
from tests.rig.repository import Repository
from tests.rig.stand_ins import codex_answers, report, stand_in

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
"""
OPEN_AN_ENTRY = (
    "work start --id docs --cycle Docs --role Development --target site#41 --session-ref tmux"
    " --checkpoint 2099-01-01T09:00Z --liveness-method commits --recovery-plan restart"
)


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
    machine.run("run", "audit", "--wait")
    machine.run("exec", "--id", "untold", "sh", "-c", "echo für später; exit 3")
    machine.run(*OPEN_AN_ENTRY.split())
    machine.run("work", "update", "docs", "--evidence", "blocker:no key", "--note", "waiting")
    machine.run(
        "work", "supervise", "docs", "--mode", "eta", "--progress", "file", "--escalate-after", 3
    )
    machine.run("bridge", "reset", "search")
    machine.run("bridge", "agent-start", "indexer", "--checkpoint", "2099-01-01T09:00Z")


def without_this_machine(machine):
    """Its paths become an imaginary owner's, and its boot one that is over."""
    swaps = {sys.executable: "/usr/bin/python3", str(machine.home): "/home/owner"}
    for old, new in swaps.items():
        for column in ("command", "prompt_template"):
            machine.rows(f"UPDATE runs SET {column} = replace({column}, ?, ?)", old, new)
        for file in machine.state.glob("runs/*/*.json"):
            file.write_text(file.read_text().replace(old, new))
    for table in ("runs", "work"):
        machine.rows(f"UPDATE {table} SET boot = 'an earlier boot'")
    machine.rows("VACUUM")


def main():
    target = Path(__file__).with_name(version("runvigil"))
    with (
        tempfile.TemporaryDirectory() as home,
        BotApi() as api,
        closing(Machine(Path(home).resolve(), api)) as machine,
    ):
        machine.env["LOGNAME"] = "owner"
        machine.configure(SETTINGS)
        live_a_little(machine)
        without_this_machine(machine)
        leave_out = shutil.ignore_patterns("bell", "wake", "*.lock", "baseline")
        shutil.copytree(machine.state, target / "state", ignore=leave_out)
        (target / "actions.toml").write_text(SETTINGS.lstrip())
        (target / "answers.json").write_text(json.dumps(answers(machine), indent=1) + "\n")


main()
