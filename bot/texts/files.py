"""A proved file on its way to the chat, or why it stays behind. None rings: a result does that."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from actions.base.phrases import size_in_words
from actions.keeper.files import LARGEST_SHARED, MOST_SHARED
from actions.runs.folder import SharedFile
from bot.texts import runs
from bot.texts.message import Document, Line, Message, code, dotted, inert, line
from store.runs import Run

_PICTURES = {".png", ".jpg", ".jpeg", ".webp"}


def sent(run: Run, file: SharedFile, content: bytes) -> Message:
    is_photo = PurePath(file.name).suffix.lower() in _PICTURES
    document = Document(file.name, content, is_photo)
    return Message([_caption("📎 ", run, file)], silent=True, document=document)


def left_out(run: Run, file: SharedFile | None) -> Message:
    return Message([_caption("⚠️ ", run, file), line("Not sent: ", _why(file))], silent=True)


def forbidden(said: Message, kinds: Sequence[str]) -> Message:
    """Takes the place of any message with a file. `kinds` are "photo" and "document"."""
    rights = " or ".join(f"{kind}s" for kind in kinds)
    return replace(said, document=None).with_lines(
        line(f"Not sent: the bot lacks the right to send {rights} in this chat."),
        line("An administrator can grant it in the group's permissions, under Send Media."),
    )


def _caption(icon: str, run: Run, file: SharedFile | None) -> Line:
    whose = line(icon, runs.name(run))
    return dotted(whose, runs.choices(run), code(file.name, 200) if file else None) or whose


def _why(file: SharedFile | None) -> Line:
    if file is None or file.left_out is None:
        return line("the copy of a proved file is gone from the run's folder.")
    match file.left_out:
        case "too large":
            limit = f"Telegram takes {LARGEST_SHARED // 10**6} MB"
            return line(f"it is too large, at {size_in_words(file.size)}. {limit}.")
        case "too many":
            return line(f"a run sends {MOST_SHARED} files at most. Pack them into one.")
        case "link":
            return line("its path has a symbolic link that a worker could have made.")
        case "changed":
            return line("it changed while it was being proved.")
        case "fault":
            return line("it could not be copied: ", inert(file.fault or ""))
