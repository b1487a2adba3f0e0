"""How a release answers the commands that the chat, the terminal and a hub's terminal share.

Each answer is a line: an exit status, a JSON field, or what the audit says of the command.
`python -m tests.released.commands VENV` writes the lists of the release that is installed there.
"""

import json
import shlex
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.bot.fleet.rig import Fleet
from tests.released import interface
from tests.rig.bot_api import STRANGER, BotApi
from tests.rig.machine import Machine, wait_for

SETTINGS = """
[defaults]
remote = true

[actions]
good = { command = ["sh", "-c", "echo saved"], proof.output = "saved", share_output = "tail" }
bad = { command = ["sh", "-c", "test -e fixed || exit 3"] }
unproved = { command = ["true"], proof.files = ["none"] }
missing = { command = ["./nothing"] }
killed = { command = ["sh", "-c", "kill -9 $$"] }
slow = { command = ["sleep", "600"], timeout = "0.1s" }
long = { command = ["sleep", "600"] }
guarded = { command = ["true"], confirm = true }
private = { command = ["true"], remote = false }
nightly = { command = ["true"], schedule = "0 2 29 2 *" }
dump = { command = ["echo", "{what}"], choices.what = ["db", "www"] }
broken = { command = ["false"] }
line = { steps = ["first", "second"] }
first = { command = ["true"] }
second = { command = ["sh", "-c", "test -e fixed || exit 4"] }
asks = { steps = ["publish"] }
publish = { command = ["sleep", "600"], confirm = true }
"""
VERBS = {
    "self-test": "self-test {machine} --json",
    "run": "run {on}good --wait --json",
    "run that fails": "run {on}bad --wait --json",
    "run without proof": "run {on}unproved --wait --json",
    "run of no program": "run {on}missing --wait --json",
    "run that is killed": "run {on}killed --wait --json",
    "run past its deadline": "run {on}slow --wait --json",
    "run with a choice": "run {on}dump db --wait --json",
    "run without its choice": "run {on}dump",
    "run that is not confirmed": "run {on}guarded --wait",
    "run that is confirmed": "run {on}guarded --wait --yes --json",
    "run of no action": "run {on}nothing",
    "run in the background": "run {on}long --json",
    "run that is under way": "run {on}long --json",
    "status": "status {machine} --json",
    "status of a job": "status {on}bad --json",
    "status of a run": "status {on}bad-3 --json",
    "status of a run by --id": "status --id {on}bad-3 --json",
    "status of a job that never ran": "status {on}nightly --json",
    "status of nothing": "status {on}nothing",
    "check": "check {machine} --json",
    "check that marks": "check {machine} --mark-failed --json",
    "log": "log {on}good",
    "log of no run": "log {on}nothing",
    "history": "history {on}good --json",
    "history of no job": "history {on}nothing",
    "cancel": "cancel {on}long --json",
    "cancel of an ended run": "cancel {on}bad-3 --json",
    "cancel of no run": "cancel {on}nothing",
    "run of a pipeline": "run {on}line --wait --json",
    "resume": "resume {on}line --wait --json",
    "resume of a command": "resume {on}bad-3",
    "run that will ask": "run {on}asks",
    "answer that is no option": "answer {on}asks maybe",
    "answer": "answer {on}asks yes",
    "answer to no question": "answer {on}bad-3 yes",
    "cancel of a pipeline": "cancel {on}asks",
    "mute": "mute {on}bad 2h",
    "mute of no job": "mute {on}nothing",
    "unmute": "unmute {on}bad",
    "pause": "pause {on}nightly 2h",
    "pause of no schedule": "pause {on}good",
    "unpause": "unpause {on}nightly",
    "failure-test": "failure-test {machine} --json",
}
"""Made in this order, at a machine's own terminal or at its hub's. The lists name them, so add at
the end, and never change one. The same holds for the tables below."""

_ONLY_AT_A_HUB = {
    "run that is not remote": "run web1:private",
    "run on no machine": "run web9:good",
    "run on all": "run all:good --yes --json",
    "run on all that fails": "run all:broken --yes --json",
    "run on all that is not confirmed": "run all:good",
    "run on all of no action": "run all:nothing --yes",
}
_ONLY_AT_HOME = {
    "exec": "exec --id own -- true",
    "exec of a cron line": "exec --name sync -- true",
    "forget": "forget sync",
    "jobs": "jobs",
}
_SAID_TO_A_HUB = ("/machines", "/status web1", "/mute web1:bad", "/run web1:nothing")
_SAID = (
    *("/help", "/help all", "/start", "/nothing", "/jobs", "/jobs now", "/machines", "/work"),
    *("/status", "/status bad", "/status bad-3", "/status nightly", "/status nothing"),
    *("/check", "/check --mark-failed", "/log", "/log good", "/history", "/history good"),
    *("/mute bad", "/unmute bad"),
    *("/pause", "/pause nightly", "/unpause", "/unpause nightly"),
    *("/cancel", "/cancel bad-3", "/resume", "/resume line-11", "/resume bad-3"),
    *("/run", "/run goo", "/run dump", "/run nothing", "/run guarded"),
    *("/run long", "/run long", "/cancel", "/cancel long", "/self_test", "/failure_test"),
)


def verb_answers(terminal, machine, name="", verbs=VERBS):
    """Give the verbs at `terminal`, which knows `machine` by that name if it is its hub."""
    on = f"{name}:" if name else ""
    for label, verb in verbs.items():
        if label == "resume":
            machine.touch("fixed")
        if label == "answer that is no option":
            wait_for(lambda: "Unknown answer" in machine.run("answer", "asks", "maybe").stderr)
        if label == "cancel of a pipeline":
            wait_for(lambda: "publish-17" in machine.run_ids())
        arguments = shlex.split(verb.format(machine=name, on=on))
        with _audits(label, terminal, machine) as audited:
            done = terminal.run(*arguments)
        yield f"exit of {label}: {done.returncode}"
        yield from audited
        if "--json" in arguments:
            assert done.stdout, f"{label}: {done.stderr}"
            found = interface.fields(json.loads(done.stdout))
            yield from (f"json of {label}: {field}" for field in found)


def of_a_hub(fleet, web1):
    """With both services up, and `SETTINGS` on the machine."""
    hub = fleet.hub
    yield from verb_answers(hub, web1, "web1", VERBS | _ONLY_AT_A_HUB)
    for text in _SAID_TO_A_HUB:
        with _audits(text, hub, web1) as audited:
            hub.api.say(text)
            hub.api.wait_confirmed()
            wait_for(lambda: not hub.rows("SELECT 1 FROM forwarded WHERE state = 'waiting'"))
        yield from audited


def of_the_audit(machine):
    """What it says of each verb and chat command, on a machine that is in no fleet."""
    api = machine.api
    api.flood_control = False
    machine.configure(SETTINGS)
    machine.serve()
    answers = verb_answers(machine, machine, verbs=VERBS | _ONLY_AT_HOME)
    yield from (line for line in answers if line.startswith("audit"))

    def audited(label, act, *arguments, **how):
        with _audits(label, machine, machine) as lines:
            act(*arguments, **how)
            api.wait_confirmed()
        return lines

    for label in ("No", "Yes"):
        yield from audited(label, api.press, machine.ask("/run guarded", "guarded?"), label)
    wait_for(lambda: not machine.json("status", "--open-only")["records"])
    for words in ("transcript 2", "chart good"):
        yield from audited(words, api.press_data, words)
    yield from audited("a late command", api.say, "/run good", age=600)
    yield from audited("a stranger", api.say, "/status", user=STRANGER)
    for text in _SAID:
        yield from audited(text, api.say, text)


@contextmanager
def _audits(label, terminal, machine):
    """A list that gets a line for each entry that the block adds to an audit, or for none."""
    books = {"audit": terminal} | ({} if machine is terminal else {"machine's audit": machine})
    before = {whose: _last_entry(each) for whose, each in books.items()}
    yield (lines := [])
    for whose, each in books.items():
        rows = each.rows("SELECT asked, outcome FROM audit WHERE id > ?", before[whose])
        said = [f"{asked} → {outcome}".strip() for asked, outcome in rows]
        lines += [f"{whose} of {label}: {entry}" for entry in said or ["nothing"]]


def _last_entry(machine):
    return machine.rows("SELECT coalesce(max(id), 0) FROM audit")[0][0]


def lost(kind, found):
    """The lines of any release's list of this kind that are not among those found."""
    lists = sorted(interface.LISTS.glob(f"{kind}-*.txt"))
    assert lists
    lines = [(file.stem, line) for file in lists for line in file.read_text().splitlines()]
    return [f"{release}: {line}" for release, line in lines if line not in found]


@contextmanager
def _new_machine(command):
    with tempfile.TemporaryDirectory() as folder, BotApi() as api:
        (home := Path(folder).resolve() / "home").mkdir()
        with closing(Machine(home, api)) as machine:
            machine.command = command
            yield machine


def write(venv):
    command = [str(Path(venv).absolute() / "bin/runvigil")]
    with _new_machine(command) as machine:
        version = machine.run("--version").stdout.split()[-1]
        interface.write_list(f"audit-{version}", set(of_the_audit(machine)))
    with _new_machine(command) as hub, Fleet(hub) as fleet:
        fleet.serve()
        web1 = fleet.member("web1")
        web1.command = command
        web1.run("fleet", "join", fleet.invite("web1")).check_returncode()
        web1.configure(SETTINGS)
        fleet.start("web1", web1)
        interface.write_list(f"hub-{version}", set(of_a_hub(fleet, web1)))


if __name__ == "__main__":
    write(sys.argv[1])
