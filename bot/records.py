"""The JSON that scripts rely on. Fields may be added here, and never changed or removed."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from actions.base.clock import plain_number
from actions.catalogue.launch import EXEC
from actions.jobs.history import History
from actions.jobs.listing import JobStatus
from actions.runs.folder import transcript_path
from actions.runs.reconciler import Finding
from bot.app import App
from bot.texts import cautions, reasons, runs
from bot.texts import problems as problem_texts
from bot.texts.times import rfc3339
from store.cause import Cause
from store.problems import Problem
from store.runs import Run

Record = dict[str, Any]

MOST_SHARED = 100
"""Entries in each list that a hub is sent."""
_NEVER_SHARED = ("command", "prompt_template", "worktree", "session_id", "write_scope", "last_step")


def show(form: Record) -> None:
    print(json.dumps(form, indent=2))


def record(app: App, finding: Finding, shared: bool = False) -> Record:
    """With `shared`, it is for a hub, and has no more than a chat may see."""
    if not shared:
        return _record(app, finding)
    run = app.as_shared_now(finding.run)
    reason, artifact = reasons.full(run), runs.proved(run)
    report = replace(run.report, cautions=cautions.shared(run))
    shown = replace(run, failure_reason=reason.text if reason else None, quote=None, report=report)
    withheld: Record = dict.fromkeys(_NEVER_SHARED) | {"artifact": artifact and artifact.text}
    return _record(app, replace(finding, run=shown)) | withheld | {"cause": run.cause}


def _record(app: App, finding: Finding) -> Record:
    run, report = finding.run, finding.run.report
    return {
        "run_id": run.run_id,
        "action": run.action,
        "state": run.state,
        "effective_state": finding.effective_state,
        "status_reason": runs.status_reason(finding, app.local_time()),
        "role": run.role,
        "target_issue": run.target_issue,
        "repo": run.repo,
        "executor": run.executor,
        "command": run.command,
        "write_scope": run.write_scope,
        "prompt_template": run.prompt_template,
        "branch": run.branch,
        "triggered_at": rfc3339(run.triggered_at),
        "started_at": rfc3339(run.started_at),
        "heartbeat_at": rfc3339(run.heartbeat_at),
        "deadline_at": rfc3339(run.deadline_at),
        "completed_at": rfc3339(run.completed_at),
        "timeout_seconds": plain_number(run.timeout_seconds),
        "heartbeat_interval_seconds": plain_number(run.heartbeat_interval_seconds),
        "pid": run.pid,
        "exit_code": run.exit_code,
        "cpu_seconds": run.cpu_seconds,
        "peak_memory_bytes": run.peak_memory_bytes,
        "artifact": run.artifact,
        "transcript": transcript_path(run.number),
        "transcript_pruned": run.is_pruned,
        "failure_reason": run.failure_reason,
        "recovery": run.recovery,
        "alert": alert(app, run),
        "job": run.line or (None if run.action == EXEC else run.job_key),
        "parent": run.parent,
        "waiting_for": run.waiting_for,
        "attempt": run.attempt,
        "clean_up_failures": report.clean_up_failures or [],
        "cautions": [
            {"kind": each.kind, "text": cautions.in_full(each)} for each in report.cautions or []
        ],
        "model": report.extra.get("model"),
        "session_id": report.extra.get("session_id"),
        "input_tokens": report.input_tokens,
        "output_tokens": report.output_tokens,
        "cost_usd": report.cost_usd,
        "last_step": report.last_step,
        "phase": report.phase,
        "worktree": report.worktree,
        "changes": report.diffstat and asdict(report.diffstat),
        "refused": report.extra.get("refused", []),
        "last_step_at": rfc3339(report.last_step_at),
        "asking": run.askers,
        "resets_at": rfc3339(report.limit.resets_at if report.limit else None),
    }


def report(
    app: App,
    action: str,
    exit_code: int,
    findings: Sequence[Finding],
    newly_failed: Sequence[Run],
    shared: bool = False,
    stall_alerts: Sequence[str] = (),
) -> Record:
    listed, alerting = findings, newly_failed
    no_sessions: Record = {"sessions": []}
    if shared:
        no_sessions["sessions_left_out"] = 0
        is_too_long = len(findings) > MOST_SHARED
        listed = sorted(findings, key=lambda f: is_too_long and not f.suspicion)[:MOST_SHARED]
        alerting = [*map(app.as_shared_now, newly_failed[:MOST_SHARED])]
    return {
        "action": action,
        "exit_code": exit_code,
        "records_checked": len(findings),
        "newly_failed": len(newly_failed),
        "newly_stalled": len(stall_alerts),
        "alerts": [*(text for run in alerting if (text := alert(app, run))), *stall_alerts],
        "records": [record(app, finding, shared) for finding in listed],
        **({"records_left_out": len(findings) - len(listed)} if shared else {}),
        **(no_sessions if action in ("status", "check") else {}),
    }


def problems(app: App, found: Sequence[Problem], shared: bool = False) -> Record:
    """`faults` has the texts of runvigil's own, here."""
    view, found = app.local_time(), found[:MOST_SHARED] if shared else found
    listed = [
        {
            "kind": problem.kind,
            "subject": problem.name,
            "since": rfc3339(problem.since),
            "muted": problem.muted_until is not None,
            "text": problem_texts.entry(problem, view).text,
            "run_id": problem.run_id,
        }
        for problem in found
    ]
    ours = (p for p in found if p.subject.startswith("!runvigil "))
    return {"problems": listed, "faults": [problem_texts.entry(each, view).text for each in ours]}


def jobs(known: Sequence[JobStatus], shared: bool = False) -> Record:
    listed = [job(status) for status in known if status.job.kind != "one-off"]
    if shared:
        return {"jobs": listed[:MOST_SHARED], "jobs_left_out": len(listed[MOST_SHARED:])}
    return {"jobs": listed}


def job(status: JobStatus) -> Record:
    return {
        "name": status.name,
        "action": status.job.action,
        "health": status.health,
        "since": rfc3339(status.since),
        "last_run_id": status.job.last_run_id,
        "last_success_at": rfc3339(status.job.last_success_at),
        "next_at": rfc3339(status.next_at),
        "paused": status.paused,
        "muted_until": rfc3339(status.muted_until),
        "problems": [problem.kind for problem in status.problems],
        **_whereabouts(status),
    }


def history(app: App, past: History, latest: Sequence[Finding], shared: bool) -> Record:
    return {
        "name": past.job.name,
        "count": past.job.count,
        "completed": past.job.completed,
        "failed": past.job.failed,
        "cancelled": past.job.cancelled,
        "success_rate": past.success_rate,
        "median_seconds": _seconds(past.usual),
        "p90_seconds": _seconds(past.p90),
        "slowest_seconds": _seconds(past.slowest),
        "trend": past.trend and past.trend.direction,
        "records": [record(app, finding, shared) for finding in latest],
    }


def _seconds(duration: float | None) -> float | None:
    return plain_number(duration and round(duration, 3))


def _whereabouts(status: JobStatus) -> Record:
    stale_since = rfc3339(status.last_seen_at)
    return {"machine": status.machine, "stale_since": stale_since} if status.machine else {}


def alert(app: App, run: Run) -> str | None:
    """A step's alert is its parent's. A run that failed before its import raised none here."""
    if run.state != "failed" or run.cause == Cause.IMPORTED or run.parent or run.next_attempt:
        return None
    return runs.alert(run, app.local_time(), app.shared_tail(run)).fitted().text


def command_status(passed: bool) -> Record:
    return {"command_status": "passed" if passed else "failed"}
