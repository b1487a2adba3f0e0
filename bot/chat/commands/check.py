"""/check: examines the open runs and the ledger."""

from actions import overview
from actions.base.refusal import Refusal
from actions.runs import reconciler
from bot.app import App
from bot.chat.parsing import keyword
from bot.chat.registry import Command, MenuLine
from bot.chat.replies import Ask, Reply, too_old
from bot.notify.draft import Draft
from bot.notify.wording import wording
from bot.texts import ledger as ledger_texts
from bot.texts import status
from bot.texts.message import Message
from store.outbox import Notice


class Checked(Notice, kind="check"):
    checked: int
    runs: list[int]
    stalled: int = 0


@Command(
    "check",
    MenuLine(4, "examine open runs", comes_first=True),
    most_words=1,
    only_looks="without words",
)
async def _check(app: App, ask: Ask) -> Reply:
    if ask.subject and ask.is_too_old:  # It has an effect only with its word.
        return too_old(ask)
    if ask.subject and keyword(ask.subject) != "--mark-failed":
        raise Refusal("Unexpected word", "check takes only --mark-failed after it.", ask.subject)
    found = await overview.check(app.store, mark_failed=ask.subject is not None)
    troubled = [*found.newly_failed, *(finding.run for finding in found.overdue)]
    numbers = [run.number for run in troubled]
    return Reply(Checked(len(found.findings), numbers, len(found.newly_stalled)))


@wording(Checked)
async def _word(d: Draft, check: Checked) -> Message:
    findings = await reconciler.reconcile(d.app.store, await d.runs(check.runs), mark_failed=False)
    # A run that was overdue may have come good while this answer waited.
    troubled = [finding for finding in findings if finding.effective_state == "failed"]
    seen = await d.app.overview()
    work = ledger_texts.checked(seen.work, check.stalled)
    return status.check(check.checked, troubled, seen, d.view, work)
