"""Whether each action could start, found out without starting it."""

import os
import shutil
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from actions.base import owner_files
from actions.catalogue.action import Action
from actions.catalogue.checks import Diagnosis, SearchPath
from actions.catalogue.worktree_keys import WorktreeKeys
from bot.setup.checks.context import CheckContext
from bot.texts import doctor as texts


async def of_actions(context: CheckContext) -> AsyncIterator[Diagnosis]:
    actions, path = context.settings.actions, context.search_path
    faults = [
        fault
        for name, action in actions.items()
        for variant in _variants(action)
        for fault in _faults(name, variant, path)
    ]
    for diagnosis in dict.fromkeys(faults or [texts.actions_can_start(len(actions), path.owner)]):
        yield diagnosis


def program_fault(who: str, program: str, cwd: Path, path: SearchPath) -> Diagnosis | None:
    if file := _find(program, cwd, path):
        return _script_fault(who, file, cwd, path)
    if file := _find(program, cwd, path, os.F_OK):
        return texts.not_executable(who, file)
    if "/" in program:
        return texts.no_such_program(who, cwd / program)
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
        yield texts.env_file_unreadable(name, str(error))
    path = path.of(action)
    if not (os.path.isdir(action.cwd) and os.access(action.cwd, os.X_OK)):
        yield texts.no_folder(name, action.cwd)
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
        return None if b"\0" in head else texts.no_interpreter_line(who, file)
    line = os.fsdecode(head[2:].partition(b"\n")[0])
    if line.endswith("\r"):
        return texts.windows_line_endings(who, file)
    match line.split():
        case []:
            return texts.no_interpreter_line(who, file)
        case [interpreter, *_] if not shutil.which(str(cwd / interpreter)):
            return texts.no_interpreter(who, file, interpreter)
        case [env, program] if Path(env).name == "env" and not _find(program, cwd, path):
            return path.lacks(who, program, needed_by=file)
    return None
