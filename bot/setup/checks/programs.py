"""Whether each action could start, within its limits, at its times and in its worktree."""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from actions.base import clock, owner_files
from actions.base.cron import Expression
from actions.base.errors import GitError
from actions.base.git import git
from actions.base.local_zone import UnnamedZone
from actions.base.phrases import first_few
from actions.catalogue.action import Action
from actions.catalogue.worktree_keys import WorktreeKeys
from actions.driver import clone, setup
from actions.driver.outcome import Failure
from actions.driver.worktree import repository_of, start_of
from actions.jobs.schedules import PUSH, upcoming
from actions.jobs.timetable import Rule
from actions.keeper import scope, systemd
from actions.kinds.pipeline.action import PipelineAction
from bot.setup.checks.context import RELATIVE_PATHS, CheckContext, SearchPath
from bot.setup.checks.files import chmod
from bot.setup.diagnosis import Diagnosis
from bot.texts.message import counted
from bot.texts.times import LocalTime

_NAMED = 3
_SEE_THE_MANAGER = "See: systemctl --user status, or as root: systemctl status"
_OBSTACLES = {
    systemd.NO_SYSTEMD: (
        "systemd does not run this machine",
        "Remove the key, or limit the program with an option of its own.",
    ),
    systemd.NO_LINGERING: (
        "your systemd does not outlast a logout, so runs from a terminal or cron stay out of it",
        "Run: loginctl enable-linger",
    ),
    systemd.NO_BUS: (
        "systemd cannot be reached over D-Bus",
        "Install D-Bus with its user session (on Debian: dbus-user-session), and reboot.",
    ),
    scope.NO_ANSWER: ("systemd does not answer", _SEE_THE_MANAGER),
    scope.REFUSED: ("systemd refused a scope", _SEE_THE_MANAGER),
    scope.NO_CONTROLLER: (
        "cgroup v2's memory controller is not available",
        "Boot with: systemd.unified_cgroup_hierarchy=1 cgroup_enable=memory",
    ),
}
# Each in a process of its own, since neither can be undone.
_TRY_A_SCOPE = """
from actions.keeper.scope import UnitScope
scope = UnitScope("doctor")
scope.enter(stop_within=1, nice=None, patience=4)
scope.after_a_start()
scope.stop_asking()
print(scope.obstacle or "")
"""
_TRY_A_PRIORITY = """
import sys
from actions.keeper.spawning import take_priority
print("" if take_priority(int(sys.argv[1])) else "refused")
"""


async def of_actions(context: CheckContext) -> AsyncIterator[Diagnosis]:
    actions, path = context.settings.actions, context.search_path
    faults = [
        fault
        for name, action in actions.items()
        for variant in _variants(action)
        for fault in _faults(name, variant, path)
    ]
    for diagnosis in faults:
        yield diagnosis
    if not actions:
        yield Diagnosis("ok", "None yet: add yours to the settings as [actions.NAME]")
    elif not faults:
        found = f"Found the program and folder of {counted(len(actions), 'action')}"
        yield Diagnosis("ok", f"{found}, with the {path.owner}'s PATH")


def program_fault(who: str, program: str, cwd: Path, path: SearchPath) -> Diagnosis | None:
    if file := _find(program, cwd, path):
        return _script_fault(who, file, cwd, path)
    if file := _find(program, cwd, path, os.F_OK):
        return Diagnosis("error", f"{who}: {file} is not executable", chmod("+x", file))
    if "/" in program:
        remedy = "Fix the command. A relative path starts at the action's cwd."
        return Diagnosis("error", f"{who}: there is no program {cwd / program}", remedy)
    return path.lacks(who, program)


def _variants(action: Action) -> Iterator[Action]:
    """The action with each value of each choice once. All combinations could be too many."""
    firsts = action.first_choices
    yield action.with_choices(firsts)
    for name, values in action.choices.items():
        for value in values[1:]:
            yield action.with_choices(firsts | {name: value})


def _faults(name: str, action: Action, path: SearchPath) -> Iterator[Diagnosis]:
    try:
        action.read_env_file()
    except owner_files.UnreadableFile as error:
        remedy = f"Fix it, or change actions.{name}.env_file. {RELATIVE_PATHS}"
        yield Diagnosis("error", f"{name}: {error}", remedy)
    path = path.of(action)
    if not (os.path.isdir(action.cwd) and os.access(action.cwd, os.X_OK)):
        text = f"{name}: its folder {action.cwd} is missing or closed to you"
        yield Diagnosis("error", text, f"Create it, or change actions.{name}.cwd.")
        return
    is_set_up = isinstance(action, WorktreeKeys) and action.has_a_worktree and action.setup
    proof = action.proof.command
    folders = [""] if proof and "/" in proof[0] else path.value.split(os.pathsep)
    if is_set_up and proof and not all(os.path.isabs(Path(f, proof[0])) for f in folders):
        proof = None  # Set-up may bring it. The run looks for it then, before any agent starts.
    for who, command in ((name, action.argv), (f"{name} (proof)", proof)):
        if command and (fault := program_fault(who, command[0], action.cwd, path)):
            yield fault


def _find(program: str, cwd: Path, path: SearchPath, mode: int = os.X_OK) -> Path | None:
    """Find a program as a worker's start does: a relative path, on the PATH too, begins at cwd."""
    folders = [""] if "/" in program else path.value.split(os.pathsep)
    candidates = (cwd / folder / program for folder in folders)
    return next((file for file in candidates if shutil.which(str(file), mode)), None)


def _script_fault(who: str, file: Path, cwd: Path, path: SearchPath) -> Diagnosis | None:
    if not os.access(file, os.R_OK):
        return None  # A binary may be runnable and not readable.
    with file.open("rb") as content:
        head = content.read(256)
    if not head.startswith(b"#!"):
        return None if b"\0" in head else _no_interpreter_line(who, file)
    line = os.fsdecode(head[2:].partition(b"\n")[0])
    if line.endswith("\r"):
        text = f"{who}: {file} has Windows line endings"
        return Diagnosis("error", text, "Save it with LF endings.")
    match line.split():
        case []:
            return _no_interpreter_line(who, file)
        case [interpreter, *_] if not shutil.which(str(cwd / interpreter)):
            text = f"{who}: {file} needs {interpreter}, which is missing"
            return Diagnosis("error", text, "Install it, or fix the #! line.")
        case [env, program] if Path(env).name == "env" and not _find(program, cwd, path):
            return path.lacks(who, program, needed_by=file)
    return None


def _no_interpreter_line(who: str, file: Path) -> Diagnosis:
    remedy = "Begin it with one such as #!/bin/sh, with nothing before that."
    return Diagnosis("error", f"{who}: {file} has no #! line", remedy)


async def of_limits(context: CheckContext) -> AsyncIterator[Diagnosis]:
    declared = context.settings.catalogue.declared
    actions = {**declared.actions, "[defaults]": declared.defaults}
    if limited := [name for name, action in actions.items() if action.memory_limit]:
        if obstacle := await _obstacle_to(_TRY_A_SCOPE):
            why, remedy = _OBSTACLES[obstacle]
            text = f"{first_few(limited, _NAMED)}: memory_limit cannot be enforced: {why}"
            yield Diagnosis("warning", text, remedy)
        else:
            yield Diagnosis("ok", "memory_limit is enforced, in a systemd scope for each run")
    for nice in sorted({action.nice for action in actions.values() if action.nice is not None}):
        if await _obstacle_to(_TRY_A_PRIORITY, str(nice)):
            names = first_few([name for name, a in actions.items() if a.nice == nice], _NAMED)
            text = f"{names}: nice = {nice} cannot be enforced: it would raise the priority"
            yield Diagnosis("warning", text, "Only root may do that. Write a higher number.")


async def _obstacle_to(script: str, *arguments: str) -> str:
    trial = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-E", "-c", script, *arguments),
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    said, _ = await trial.communicate()
    return scope.NO_ANSWER if trial.returncode else said.decode().strip()


async def of_schedules(context: CheckContext) -> AsyncIterator[Diagnosis]:
    rules, view = context.settings.timetable, LocalTime(clock.now().at, context.settings.zone)
    is_a_rule = any(map(str.isdigit, str(view.zone)))  # Such as CST-8, which needs no name.
    if rules and isinstance(view.zone, UnnamedZone) and not is_a_rule:
        now = f"now UTC{datetime.now(view.zone):%z}"
        text = f"{view.zone} names no known zone, so times follow the machine's clock, {now}"
        remedy = (
            'If that is not your time, set it in the settings, as in timezone = "Europe/Berlin".'
        )
        yield Diagnosis("warning", text, remedy)
    times = await upcoming(context.app.store.read, rules, view.now) if context.app else []
    paused = {time.action: time.paused_until for time in times if time.paused}
    for name, rule in rules.items():
        who = "status_push" if name == PUSH else name
        with_seconds = [each for each in rule.expressions if Expression.parse(each).seconds]
        for each in with_seconds:
            yield _six_fields(who, replace(rule, cron=each), _less_one_star(rule, each))
        if until := paused.get(name):
            yield Diagnosis("ok", f"{who}: {rule.in_words}; paused until {view.minute(until)}")
        elif name in paused:
            remedy = f"To have it run again: runvigil unpause {who}"
            yield Diagnosis("warning", f"{who}: {rule.in_words}, but it is paused", remedy)
        elif not with_seconds or len(with_seconds) < len(rule.expressions) + rule.at_boot:
            # An interval is counted from the service's last push, and not from now.
            coming = f"; next run: {view.minute(rule.after(view.now))}" if rule.expressions else ""
            yield Diagnosis("ok", f"{who}: {rule.in_words}{coming}")


def _less_one_star(rule: Rule, expression: str) -> Rule | None:
    *five, last = expression.split()
    try:
        Expression.parse(meant := " ".join(five))
    except ValueError:
        return None
    return replace(rule, cron=meant) if last == "*" else None


def _six_fields(name: str, rule: Rule, meant: Rule | None) -> Diagnosis:
    text = f"{name}: {rule.in_words}, since the first of six fields is the second"
    remedy = "Unless you meant that, write five fields: minute, hour, day, month and weekday."
    if meant:
        remedy += f' "{meant.cron}" is {meant.in_words}.'
    return Diagnosis("warning", text, remedy)


async def of_pipelines(context: CheckContext) -> AsyncIterator[Diagnosis]:
    for name, action in context.actions(PipelineAction).items():
        for fault in worktree_faults(name, action, context) if action.worktree else ():
            yield fault


def worktree_faults(name: str, keys: WorktreeKeys, context: CheckContext) -> Iterator[Diagnosis]:
    action = keys.with_choices(keys.first_choices)
    remedy = "It needs git, and a cwd in a repository of yours with a first commit."
    try:
        repository = repository_of(action.cwd)
        remedy = f"See base and copy in actions.{name}."
        start = start_of(repository, action)
        setup.to_copy(repository, action)
        clone.try_the_filters(repository, start)
    except Failure as failure:
        yield Diagnosis(
            "error", ": ".join(filter(None, [name, failure.reason, failure.quote])), remedy
        )
    except GitError as error:
        remedy = "Install that filter, and make it work in a new clone."
        yield Diagnosis("error", f"{name}: git cannot check out a worktree: {error.gist}", remedy)
    if action.setup:
        program, path = action.setup[0], context.search_path.of(action)
        if not shutil.which(action.cwd / program if "/" in program else program, path=path.value):
            yield path.lacks(f"{name} (setup)", program)


def proof_faults(name: str, keys: WorktreeKeys) -> Iterator[Diagnosis]:
    """A proof's program that git ignores, so that only `setup` or `copy` could bring it."""
    action = keys.with_choices(keys.first_choices)
    program = (action.proof.command or [""])[0]
    if action.setup or "/" not in program or os.path.isabs(program):
        return
    with suppress(Failure, GitError):
        repository = repository_of(action.cwd)
        git(action.cwd, "check-ignore", "--quiet", "--", program)  # Fails unless it is ignored.
        path = Path(os.path.normpath(action.cwd.resolve() / program))
        copied = setup.to_copy(repository, action)
        if not any(path.is_relative_to(repository / each) for each in copied):
            text = f"{name}: git ignores {program}, so a new worktree lacks it"
            remedy = (
                f"Add a setup that makes it to actions.{name}: see docs/reference/worktrees.md."
            )
            yield Diagnosis("error", text, remedy)
