"""Discarding a run's branches and worktrees, in the chat and at the terminal."""

from actions.base.durations import worded
from actions.base.listing import first_few
from actions.results.cleaning import Survey
from bot.texts import runs
from bot.texts.message import Button, Message, code, counted, line, message
from store.runs import Run

NOTHING = "No branch or worktree of runvigil's is left."
ADD_YES = "Add --yes to remove unmerged work too."


def button(run: Run) -> Button:
    return Button("Discard", ("discard", str(run.number)), once=True)


def things(found: Survey) -> str:
    worktrees = [counted(len(found.worktrees), "worktree")] if found.worktrees else []
    return " and ".join([*filter(None, [first_few(sorted(found.tips), 3)]), *worktrees])


def loss(found: Survey) -> str:
    counts = (found.unmerged, "unmerged commit"), (found.loose_files, "uncommitted file")
    return " and ".join(counted(len(work), noun) for work, noun in counts if work)


def question(run: Run, what: str, lost: str, digest: str, good_for: float) -> Message:
    return message(
        line("❓ Discard the work of ", runs.name(run), "?"),
        line(code(what, 240)),
        line(f"You would lose {lost}. Confirm within {worded(good_for)}."),
        buttons=[
            Button("Yes, discard it", button(run).words, once=True, answers=True, approves=digest),
            Button("No", ("keep",), once=True, answers=True),
        ],
    )


def discarded(run: Run, what: str) -> Message:
    if not what:
        return message(line("Nothing is left of ", runs.name(run), " to discard."))
    return message(line("🗑 ", runs.name(run), ": removed ", code(what, 240)))
