"""A run's work on a branch: its changes, its proof and its cost, and the discarding of it."""

from collections.abc import Sequence
from dataclasses import replace

from actions.base.durations import worded
from actions.base.phrases import first_few
from actions.results.cleaning import Survey
from bot.texts import progress, runs
from bot.texts.message import (
    ROOM,
    Button,
    Line,
    Message,
    code,
    counted,
    dotted,
    file_names,
    inert,
    line,
    message,
    units,
)
from store.runs import Run

NOTHING = "No branch or worktree of runvigil's is left."
ADD_YES = "Add --yes to remove unmerged work too."
BARRED = line("Nothing is offered: the branch may hold a secret or a protected change.", worth=87)

_LEAST_ROOM = 60
"""For the files' names. Beside a failure they get no more."""
_ROOM_FOR_MORE = 70
"""For the count of the files that are not named, and for a step's line or the job's."""


def with_its_work(told: Message, run: Run, remarks: Sequence[Line]) -> Message:
    """Add what the run has changed and proved on its branch, and a feature's remarks on that."""
    if run.is_open or run.is_pruned or run.imported:
        return told
    branch = _branch(run)
    changes, own = _changes(run), [*filter(None, [_base(run), _proof(run)]), *remarks]
    if not (changes or own or branch):
        return told
    usage = progress.usage(run)
    top, rest = told.top_and_rest()
    repeated = [each.text for each in (branch, runs.branch(run)) if each and branch]
    rest = [each for each in rest if each.text not in repeated]
    if run.state != "completed":  # Why it failed comes first.
        names = _names(run, _LEAST_ROOM, worth=76)
        cost = None if usage in rest else usage
        return replace(told, lines=[*top, *rest]).with_lines(changes, names, *own, cost, branch)
    rest = [each for each in rest if each != usage]
    own += filter(None, [usage and replace(usage, worth=89), branch])
    kept = (each for each in (*top, changes, *own, *rest) if each and each.worth >= 85)
    room = ROOM - _ROOM_FOR_MORE - sum(units(each.text) + 1 for each in kept)
    lines = [*top, changes, _names(run, max(room, _LEAST_ROOM), worth=90), *own, *rest]
    return replace(told, lines=[*filter(None, lines)])


def _branch(run: Run) -> Line | None:
    """A cycle's artifact is its branch."""
    is_its_artifact = run.state == "completed" and run.branch and run.branch in (run.artifact or "")
    said = runs.artifact(run) if is_its_artifact else runs.branch(run)
    if not (said and runs.has_left_work(run) and run.report.branch):
        return None
    return replace(said, worth=96 if run.state == "completed" else 74)


def _changes(run: Run) -> Line | None:
    stat, is_a_success = run.report.diffstat, run.state == "completed"
    if stat is None or not (stat.files or is_a_success):
        return None
    changed = f"{counted(stat.files, 'file')} changed, +{stat.added:,} −{stat.removed:,} lines"
    return line(changed if stat.files else "no file changed", worth=95 if is_a_success else 78)


def _names(run: Run, room: int, worth: int) -> Line | None:
    names, stat = run.report.changed_files or [], run.report.diffstat
    return dotted(file_names(names, stat.files, room), worth=worth) if stat else None


def _base(run: Run) -> Line | None:
    if (commit := run.report.base) is None:
        return None
    name = run.report.base_name
    called = line(inert(name, 40), " at ") if name and not commit.startswith(name) else None
    return line("base: ", called, commit[:7], worth=94 if run.state == "completed" else 77)


def _proof(run: Run) -> Line | None:
    proof = run.report.proof
    if run.state != "completed" or proof is None:
        return None
    return line("proof: ", line(code(proof, 50), " passed") if proof else "none is set", worth=94)


def discard_button(run: Run) -> Button:
    return Button("Discard", ("discard", str(run.number)), once=True)


def things(found: Survey) -> str:
    worktrees = [counted(len(found.worktrees), "worktree")] if found.worktrees else []
    return " and ".join([*filter(None, [first_few(sorted(found.tips), 3)]), *worktrees])


def loss(found: Survey) -> str:
    counts = (found.unmerged, "unmerged commit"), (found.loose_files, "uncommitted file")
    return " and ".join(counted(len(work), noun) for work, noun in counts if work)


def discard_question(run: Run, what: str, lost: str, digest: str, good_for: float) -> Message:
    return message(
        line("❓ Discard the work of ", runs.name(run), "?"),
        line(code(what, 240)),
        line(f"You would lose {lost}. Confirm within {worded(good_for)}."),
        buttons=[
            Button(
                "Yes, discard it",
                discard_button(run).words,
                once=True,
                answers=True,
                approves=digest,
            ),
            Button("No", ("keep",), once=True, answers=True),
        ],
    )


def discarded(run: Run, what: str) -> Message:
    if not what:
        return message(line("Nothing is left of ", runs.name(run), " to discard."))
    return message(line("🗑 ", runs.name(run), ": removed ", code(what, 240)))
