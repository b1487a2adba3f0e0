"""What a machine gives the hub's terminal: its own JSON, with no more than a chat may see."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from actions.fleet.packets import Outcome
from actions.jobs import history
from actions.jobs.schedules import StatusReport
from actions.runs import drill, reconciler
from actions.runs.notices import Card
from actions.runs.reconciler import Finding
from bot import records
from bot.app import App
from bot.chat.commands.history import JobHistory
from bot.chat.commands.open_runs import WhichRun
from bot.chat.commands.run import WhichChoice, WhichToResume
from bot.chat.commands.self_tests import DrillHeld
from bot.chat.commands.status import Checked
from bot.chat.confirmation import Confirm
from bot.chat.replies import Refused, WhichAction, WhichMatch
from bot.delivery.compose import compose
from bot.texts import reasons, runs, status
from bot.texts.message import Message
from store import runs as stored
from store.outbox import StoredNotice

_STAYS_HERE = ("command", "prompt_template", "worktree", "session_id", "write_scope", "last_step")
_MOST_RECORDS = 100
_QUESTIONS = {each.kind for each in (WhichAction, WhichChoice, WhichMatch, WhichRun, WhichToResume)}
_UNCONFIRMED = "That needs confirmation\nAsk again, by the action's whole name or the run's id."


def for_the_hub(app: App, finding: Finding) -> dict[str, object]:
    run = app.as_shared_now(finding.run)
    reason, artifact = reasons.full(run), runs.proved(run)
    shown = replace(run, failure_reason=reason.text if reason else None, quote=None)
    return (
        records.record(app, replace(finding, run=shown))
        | dict.fromkeys(_STAYS_HERE)
        | {"artifact": artifact and artifact.text, "cause": run.cause}
    )


async def outcome_of(app: App, reply: StoredNotice) -> Outcome:
    """For a request that came from no chat, where nobody can press a question's buttons."""
    if reply.kind == DrillHeld.kind:
        return await _of_a_drill(app, DrillHeld.read(reply))
    if reply.kind == Refused.kind:
        refused = Refused.read(reply)
        cause = f"{refused.cause}: {refused.value[:70]}" if refused.value else refused.cause
        return Outcome(result="refused", text=f"{cause}\n{refused.remedy}")
    if reply.kind == Confirm.kind:
        return Outcome(result="refused", text=_UNCONFIRMED)
    run = await stored.by_number(app.store.read, reply.run or 0)
    said = await compose(app, replace(reply, created_at=0), run, is_alert_place=False)
    text = said.text if isinstance(said, Message) else None
    if reply.kind in _QUESTIONS:
        question, *options = (text or "").split("\n")
        return Outcome(
            result="refused",
            text=f"That is not enough to go on\n{question} {', '.join(options)}".strip(),
        )
    is_old = reply.kind == Card.kind and Card.read(reply).remark in ("overlap", "resumed")
    form = await _form_of(app, reply)
    return Outcome(result="done", text=text, form=form, started_nothing=is_old)


async def _form_of(app: App, reply: StoredNotice) -> dict[str, Any] | None:
    db = app.store.read
    if reply.kind == StatusReport.kind:
        seen = await app.overview()
        ended = map(Finding, await stored.latest_ended(db, 20))
        jobs = [records.job(each) for each in seen.wrong[:_MOST_RECORDS]]
        return _report(app, "status", 0, [*seen.open, *ended]) | {
            "jobs": jobs,
            **records.problems(app, seen.problems[:_MOST_RECORDS]),
            "jobs_left_out": len(seen.wrong) - len(jobs),
        }
    if reply.kind == Checked.kind:
        found = await reconciler.reconcile(
            app.store, await stored.still_open(db), mark_failed=False
        )
        checked = Checked.read(reply)
        report = _report(app, "check", int(bool(checked.runs or checked.stalled)), found)
        return report | records.problems(app, (await app.overview()).problems[:_MOST_RECORDS])
    if reply.kind == JobHistory.kind:
        match history.meant(await app.jobs(), JobHistory.read(reply).words):
            case [known]:
                latest = await history.records(db, known.job, _MOST_RECORDS)
                form = records.history(app, await history.of(db, known.job), [])
                return form | {"records": [for_the_hub(app, Finding(run)) for run in latest]}
    return None


async def _of_a_drill(app: App, held: DrillHeld) -> Outcome:
    found = [await stored.by_number(app.store.read, number) for number in held.runs]
    planted = drill.Drill([run for run in found if run], held.alerts, held.repeat_alerts)
    form = _report(app, drill.NAME, int(not planted.passed), map(Finding, planted.runs))
    form |= records.command_status(planted.passed) | {"repeat_alerts": held.repeat_alerts}
    return Outcome(result="done", text=status.drill(planted, app.local_time(), {}).text, form=form)


def _report(app: App, verb: str, exit_code: int, findings: Iterable[Finding]) -> dict[str, Any]:
    found = [*findings]
    if len(found) > _MOST_RECORDS:
        found.sort(key=lambda finding: finding.suspicion is None)
    listed = [for_the_hub(app, finding) for finding in found[:_MOST_RECORDS]]
    empty = records.report(app, verb, exit_code, [], [])
    return empty | {
        "records_checked": len(found),
        "records": listed,
        "records_left_out": len(found) - len(listed),
    }
