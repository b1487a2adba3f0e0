"""What an agent's work comes to: its changes, proof, cost and words, and the discarding of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from actions.agents.agent.roles import Review
from actions.base.durations import worded
from actions.base.phrases import first_few
from actions.driver.answers import Findings
from actions.results import account
from actions.results.account import DocumentName, Remarks
from actions.results.cleaning import Survey
from bot.texts import driven, runs
from bot.texts.message import Button, Document, Line, Message, code, counted, dotted, line, message
from store.runs import Run

_EXTENSIONS: dict[DocumentName, str] = {"diff": ".diff", "answer": "-answer.md", "plan": "-plan.md"}
NOTHING = "No branch or worktree of runvigil's is left."
ADD_YES = "Add --yes to remove unmerged work too."


def with_its_work(
    told: Message, run: Run, said: Sequence[Remarks], documents: Sequence[DocumentName]
) -> Message:
    """`said` holds only what may be shared."""
    buttons = [Button(name.title(), ("document", str(run.number), name)) for name in documents]
    told = replace(told, buttons=[*buttons, *told.buttons])
    if not (
        own := [*filter(None, [_changes(run), _proof(run), _summary(said)]), *_undone(run, said)]
    ):
        return told
    usage = driven.usage(run)
    if run.state != "completed":  # Why it failed comes first.
        return told.with_lines(*own, None if usage in told.lines else usage)
    branch = runs.artifact(run) if run.branch and run.branch in (run.artifact or "") else None
    head, *rest = (each for each in told.lines if each not in (usage, branch))
    raised = [replace(each, worth=worth) for each, worth in ((usage, 89), (branch, 96)) if each]
    return replace(told, lines=[head, *own, *raised, *rest])


def document(run: Run, name: DocumentName, content: bytes) -> Message:
    caption = dotted(line("📎 ", runs.name(run)), runs.choices(run), name)
    return replace(message(caption), document=Document(run.run_id + _EXTENSIONS[name], content))


def not_sent(run: Run, name: DocumentName) -> Message:
    if run.share_output != "file":
        return message(runs.headline(run), line(f'Its {name} needs share_output = "file".'))
    return message(runs.headline(run), line(f"It has no {name}, or that has been pruned."))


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


def _summary(said: Sequence[Remarks]) -> Line | None:
    last = account.summary(said)
    if last is None or not isinstance(last.report, Findings | Review):
        return None
    words = code(last.showable(last.report.summary), 120)
    if isinstance(last.report, Review):
        return line("review: ", words, worth=91) if words.text else None
    levels = Counter(finding.level for finding in last.report.findings)
    counts = ", ".join(counted(count, level) for level, count in sorted(levels.items()))
    return dotted(line("report: ", words), counts or "no findings", worth=91)


def _undone(run: Run, said: Sequence[Remarks]) -> list[Line]:
    """Another agent's own answer is quoted as its output."""
    if run.report.diffstat is None or not (undone := account.left_undone(said)):
        return []
    more = f" and {len(undone) - 1} more" if undone[1:] else None
    worth = 93 if run.state == "completed" else 47
    return [line("⚠️ could not do: ", code(undone[0], 120), more, worth=worth)]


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
