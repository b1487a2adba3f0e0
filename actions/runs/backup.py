"""A consistent copy of the state folder, taken while runs and the service go on."""

import os
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from actions.base import atomic
from actions.base.refusal import Refusal
from actions.runs.folder import RUNS
from store import database
from store.database import Store
from store.files import DATABASE


async def save(store: Store, file: Path) -> None:
    """Write the state folder to a .tar.gz.

    The database is copied first, so a restore can rebuild any run whose folder is newer.
    """
    if file.is_dir() or file.resolve().is_relative_to(store.folder.resolve()):
        remedy = "Name a file outside the state folder, such as ~/runvigil-state.tar.gz."
        raise Refusal("The copy cannot go there", remedy, str(file))
    if not file.parent.is_dir():
        raise Refusal("No such folder", "Make it first.", str(file.parent))
    with tempfile.TemporaryDirectory(prefix=".runvigil-", dir=file.parent) as scratch:
        snapshot = Path(scratch, DATABASE)
        await database.copy_to(store.read, snapshot)
        snapshot.chmod(0o600)
        with (
            atomic.writing(file) as copy,
            tarfile.open(fileobj=copy, mode="w:gz", compresslevel=1) as archive,
        ):
            archive.add(snapshot, DATABASE)
            for path in store.folder.glob("*.json"):  # A fleet's credentials.
                _add(archive, path, path.name)
            for path in _evidence(store.folder / RUNS):
                with suppress(FileNotFoundError):  # Pruned meanwhile, or a draft.
                    _add(archive, path, str(path.relative_to(store.folder)))


def _evidence(runs: Path) -> Iterator[Path]:
    """The run folders' files, without pipes and without worktrees, whose branches are elsewhere."""
    for folder, folders, names in os.walk(runs):
        folders[:] = [name for name in folders if not Path(folder, name, ".git").exists()]
        yield Path(folder)
        yield from (path for name in names if not (path := Path(folder, name)).is_fifo())


def _add(archive: tarfile.TarFile, path: Path, name: str) -> None:
    if path.is_symlink() or path.is_dir():
        archive.add(path, name, recursive=False)
        return
    with path.open("rb") as file:  # Measured once it is open: a transcript is replaced when cut.
        archive.addfile(archive.gettarinfo(arcname=name, fileobj=file), file)
