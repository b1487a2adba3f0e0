"""A run's work on a branch: its changes, its proof and its cost, and the discarding of it."""

from collections.abc import Sequence
from dataclasses import replace

from actions.base.durations import worded
from actions.base.phrases import first_few
from actions.results.cleaning import Survey
from bot.texts import progress, runs
from bot.texts.message import Button, Line, Message, code, counted, line, message
from store.runs import Run

NOTHING = "No branch or worktree of runvigil's is left."
ADD_YES = "Add --yes to remove unmerged work too."


def with_its_work(told: Message, run: Run, remarks: Sequence[Line]) -> Message:
    """Add what the run has changed and proved on its branch, and a feature's remarks on that."""
    own = [*filter(None, [_changes(run), _proof(run)]), *remarks]
    if not own or run.is_open or run.is_pruned or run.imported:
        return told
    usage = progress.usage(run)
    if run.state != "completed":  # Why it failed comes first.
        return told.with_lines(*own, None if usage in told.lines else usage)
    branch = runs.artifact(run) if run.branch and run.branch in (run.artifact or "") else None
    head, *rest = (each for each in told.lines if each not in (usage, branch))
    raised = [replace(each, worth=worth) for each, worth in ((usage, 89), (branch, 96)) if each]
    return replace(told, lines=[head, *own, *raised, *rest])


def _changes(run: Run) -> Line | None:
    stat, is_a_success = run.report.diffstat, run.state == "completed"
    if stat is None or not (stat.files or is_a_success):
        return None
    changed = f"{counted(stat.files, 'file')} changed, +{stat.added:,} −{stat.removed:,} lines"
    return line(changed if stat.files else "no file changed", worth=95 if is_a_success else 48)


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
