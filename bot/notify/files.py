"""Sends the copies that a run has kept of its proved files."""

import asyncio
from contextlib import suppress

from actions.keeper.files import VERDICT
from actions.runs.folder import DriverVerdict, RunFolder, SharedFile
from actions.runs.notices import FileProved
from bot.notify.draft import Composed, Draft
from bot.notify.wording import wording
from bot.texts import files


@wording(FileProved, is_upload=True, stands_alone=True)
async def _word(d: Draft, proved: FileProved) -> Composed:
    """An owner who has seen a leak removes `share_files`, and means what still waits too."""
    action = d.app.settings.actions.get(d.run.action)
    if not (action and action.share_files):
        return None
    file, content = await asyncio.to_thread(_read, d.app.folder(d.run), proved.position)
    return files.sent(d.run, file, content) if file and content else files.left_out(d.run, file)


def _read(folder: RunFolder, position: int) -> tuple[SharedFile | None, bytes | None]:
    file = content = None
    with suppress(OSError, IndexError):
        verdict = folder.read(VERDICT, DriverVerdict)
        file = verdict.shared[position] if verdict else None
        if file and not file.left_out:
            content = (folder.copies / str(position)).read_bytes()
    return file, content if file and content and len(content) == file.size else None
