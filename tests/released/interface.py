"""What scripts and habits may rely on, as lines: what a release declares, and how it answers.

`python -m tests.released.interface VENV` writes the list of the release that is installed there.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.actions.agents.stand_ins import codex_answers, stand_in
from tests.actions.openclaw import linked_agents
from tests.actions.openclaw.gateway import SESSION, Gateway, words
from tests.released import declared
from tests.rig.bot_api import BotApi
from tests.rig.machine import Machine
from tests.rig.records import report
from tests.rig.repository import Repository

LISTS = Path(__file__).with_name("interfaces")

_SETTINGS = """
[actions]
good = { command = ["sh", "-c", "echo saved"], proof.output = "saved" }
bad = { command = ["sh", "-c", "test -e fixed || exit 3"] }
unproved = { command = ["true"], proof.files = ["none"] }
long = { command = ["sleep", "600"] }
line = { steps = ["good", "bad"] }
audit = { agent = "codex", prompt = "task.md", cwd = "site", proof.findings = true }
"""
_ENTRY = (
    "--id docs --cycle Docs --role Development --target site --session-ref tmux --checkpoint 1h"
    " --liveness-method commits --recovery-plan restart --watch file:task.md"
)
CALLS = {
    "self-test": "self-test --json",
    "failure-test": "failure-test --json",
    "run with proof": "run good --wait --json",
    "run that fails": "run bad --wait --json",
    "run without proof": "run unproved --wait --json",
    "run of an agent": "run audit --wait --json",
    "run of a pipeline": "run line --wait --json",
    "resume": "resume line --wait --yes --json",
    "run of no action": "run nothing",
    "run in the background": "run long",
    "check": "check --json",
    "cancel": "cancel long --json",
    "exec": "exec --id own --role r --issue 1 --repo r --write-scope w --json -- sh -c 'exit 7'",
    "exec that is killed": "exec -- sh -c 'kill -9 $$'",
    "exec past its deadline": "exec --timeout 0.1s -- sleep 600",
    "exec of no program": "exec -- ./nothing",
    "log": "log own",
    "log of no run": "log unheard-of",
    "an unknown verb": "nothing",
    "an unknown flag": "status --nothing",
    "no settings file": "--config nothing.toml status",
    "work start": f"work start {_ENTRY} --json",
    "work update": "work update docs --evidence blocker:key --note waiting --json",
    "work supervise": "work supervise docs --mode eta --progress file --escalate-after 3 --json",
    "work promise": "work promise docs --goal draft --deliverable file --json",
    "work look": "work look docs --json",
    "work restart": "work restart docs --checkpoint 2h --json",
    "work take-over": "work take-over docs --checkpoint 2h --json",
    "work status": "work status --json",
    "work self-test": "work self-test --json",
    "bridge reset": "bridge reset search",
    "bridge agent-start": "bridge agent-start indexer --checkpoint 1h",
    "bridge status": "bridge status --json",
    "status": "status --json",
    "status of one run": "status --id own --json",
    "check with an entry": "check --json",
    "audit": "audit --json",
    "route": "route 'Fix the crash on login' --json",
    "relay": "relay --from main --to worker --message-file task.md --wait --json",
    "cycle with no plan": "cycle task.md --agent codex --json",
    "openclaw check": "openclaw check --json",
    "openclaw verify": "openclaw verify --agents main,worker --timeout 30s --json",
    "export": "export exported --json",
    "import": "import exported --json",
    "import of a torn file": "import torn --json",
    "doctor": "doctor --json",
    "jobs": "jobs --json",
    "history": "history good --json",
    "clean": "clean --dry-run --json",
}
"""Made in this order. The lists name them, so add at the end, and never change one."""

_FIXED_WORDS = {"action", "state", "effective_state", "command_status", "result", "exit_code"}
_TYPES = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "text",
    list: "list",
    dict: "object",
}


def answered(machine, gateway, declarations):
    """A call that is named after a verb is passed over in a release that lacks the verb."""
    Repository(machine.home / "site").git("clone", "-q", "--no-checkout", ".", "../copy")
    (machine.home / "copy/.git").rename(machine.home / ".git")  # A cycle starts where it is called.
    (machine.home / "torn").mkdir()
    (machine.home / "torn/run.json").write_text("{")
    (machine.home / "task.md").write_text("Audit the site.")
    stand_in(machine, "codex", codex_answers(report()))
    for program in ("openclaw", "systemctl", "loginctl", "launchctl"):
        machine.program(program, "exit 1")
    linked_agents.install(machine, gateway, _SETTINGS)
    gateway.turns = {session: [words("received")] for session in (SESSION, "agent:main:main")}
    for name, call in CALLS.items():
        arguments = shlex.split(call)
        if name.split()[0] == arguments[0] and f"verb runvigil {arguments[0]}" not in declarations:
            continue
        if name == "resume":
            machine.touch("fixed")
        done = machine.run(*arguments)
        yield f"exit of {name}: {done.returncode}"
        if "--json" in arguments:
            assert done.stdout, f"{name}: {done.stderr}"
            yield from (f"json of {name}: {field}" for field in fields(json.loads(done.stdout)))


def fields(value, path=""):
    if path and value is not None:
        yield f"{path} is {_TYPES[type(value)]}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from fields(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from fields(inner, f"{path}[]")
    elif value is not None and path.rpartition(".")[2] in _FIXED_WORDS:
        yield f"{path} = {value}"


def lost(listed, found):
    """A flag or setting that now takes any value still takes each of its old ones."""
    wildcard = f" = {declared.ANY}"
    return [
        line
        for line in listed
        if line not in found and line.partition(" = ")[0] + wildcard not in found
    ]


def write(venv):
    python, runvigil = (
        str(Path(venv).absolute() / "bin" / name) for name in ("python", "runvigil")
    )
    found = set(subprocess.check_output([python, "-I", declared.__file__], text=True).splitlines())
    with (
        tempfile.TemporaryDirectory() as home,
        BotApi() as api,
        closing(Gateway()) as gateway,
        closing(Machine(Path(home).resolve(), api)) as machine,
    ):
        machine.command = [runvigil]
        version = machine.run("--version").stdout.split()[-1]
        found |= set(answered(machine, gateway, found))
    write_list(version, found)


def write_list(name, found):
    # One line is enough for a field that has a type.
    lines = sorted(found - {line.rpartition(" is ")[0] for line in found})
    (LISTS / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    write(sys.argv[1])
