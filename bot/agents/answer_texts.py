"""What agents have said of their work: lines for a run's result, and documents to send."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from actions.agents import account
from actions.agents.account import DocumentName, RunAnswer
from actions.agents.agent.roles import Review
from actions.driver.answers import Findings
from bot.texts import runs
from bot.texts.message import Button, Document, Line, Message, code, counted, dotted, line, message
from store.runs import Run

_EXTENSIONS: dict[DocumentName, str] = {"diff": ".diff", "answer": "-answer.md", "plan": "-plan.md"}


def remarks(run: Run, said: Sequence[RunAnswer]) -> list[Line]:
    """The lines that sum up these answers, all of which may be shared."""
    return [*filter(None, [_summary(said)]), *_undone(run, said)]


def document_button(run: Run, name: DocumentName) -> Button:
    return Button(name.title(), ("document", str(run.number), name))


def document(run: Run, name: DocumentName, content: bytes) -> Message:
    caption = dotted(line("📎 ", runs.name(run)), runs.choices(run), name)
    return replace(message(caption), document=Document(run.run_id + _EXTENSIONS[name], content))


def not_sent(run: Run, name: DocumentName) -> Message:
    if run.share_output != "file":
        return message(runs.headline(run), line(f'Its {name} needs share_output = "file".'))
    return message(runs.headline(run), line(f"It has no {name}, or that has been pruned."))


def _summary(said: Sequence[RunAnswer]) -> Line | None:
    last = account.summary(said)
    if last is None or not isinstance(last.report, Findings | Review):
        return None
    words = code(last.showable(last.report.summary), 120)
    if isinstance(last.report, Review):
        return line("review: ", words, worth=91) if words.text else None
    levels = Counter(finding.level for finding in last.report.findings)
    counts = ", ".join(counted(count, level) for level, count in sorted(levels.items()))
    return dotted(line("report: ", words), counts or "no findings", worth=91)


def _undone(run: Run, said: Sequence[RunAnswer]) -> list[Line]:
    """What the workers on a branch could not do. Without a branch, the answer is quoted anyway."""
    if run.report.diffstat is None or not (undone := account.left_undone(said)):
        return []
    more = f" and {len(undone) - 1} more" if undone[1:] else None
    worth = 93 if run.state == "completed" else 47
    return [line("⚠️ could not do: ", code(undone[0], 120), more, worth=worth)]
