"""Whether each action could start, found out without starting it."""

import os
import shutil
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from actions.base import owner_files
from actions.catalogue.action import Action
from actions.catalogue.checks import RELATIVE_PATHS, Diagnosis, SearchPath
from actions.catalogue.worktree_keys import WorktreeKeys
from bot.setup.checks.context import CheckContext
from bot.setup.checks.files import chmod
from bot.texts.message import counted


async def of_actions(context: CheckContext) -> AsyncIterator[Diagnosis]:
    actions, path = context.settings.actions, context.search_path
    faults = [
        fault
        for name, action in actions.items()
        for variant in _variants(action)
        for fault in _faults(name, variant, path)
    ]
    for diagnosis in dict.fromkeys(faults):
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
    """Each value of each choice once. Their combinations could be too many."""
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
    """As a worker's start does: what is relative, on the PATH too, begins at its folder."""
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
