"""What the verbs that start a run share: confirming it, waiting for it and showing it."""

import sys
from contextlib import nullcontext, suppress
from typing import Annotated

import typer

from actions.base.refusal import Refusal
from actions.catalogue.launch import EXEC, Launch, Request
from actions.runs import alarms, service_lock
from actions.runs.reconciler import Finding
from actions.runs.waiting import until_it_starts
from bot import records
from bot.app import App
from bot.terminal import waiting
from bot.terminal.verb import note_in_audit
from bot.texts import runs, status
from store.errors import StoreError

WaitFlag = Annotated[bool, typer.Option("--wait", help="Return when it has ended.")]
Detach = Annotated[bool, typer.Option("--detach", help="Return once it has started.")]
Yes = Annotated[bool, typer.Option("--yes", help="Confirm without being asked.")]


def confirmed(launch: Launch, yes: bool) -> Launch:
    if launch.action.confirm and not yes:
        if not sys.stdin.isatty():
            raise Refusal(f"{launch.name} needs confirmation", "Add --yes, or ask from a terminal.")
        typer.confirm(f"Run {' '.join([launch.name, *launch.choices])}?", abort=True, err=True)
    return launch.confirmed() if yes else launch


async def supervise(
    app: App,
    launch: Launch,
    request: Request,
    asked: str,
    wait: bool,
    as_json: bool,
    show: waiting.Output | None = None,
) -> int:
    with waiting.ctrl_c() as pressed:
        is_due = request.origin == "cron"
        with alarms.noting_a_failure(app.store.folder, asked) if is_due else nullcontext():
            started = await app.runner.start(launch, request)
        outcome = "started" if started.is_new else "already running:"
        with suppress(StoreError):  # The run goes on, and its status is what we were asked for.
            await note_in_audit(app, asked, f"{outcome} {started.run.run_id}")
        if not started.is_new:
            print(runs.nothing_new(launch.name, started.run), file=sys.stderr)
        if wait or pressed.is_set():
            # A run that was under way before is someone else's: Ctrl-C only stops the waiting.
            if not started.is_new:
                waiting.let_ctrl_c_through()
            finding = await waiting.until_it_ends(app, started.run, show=show, cancel=pressed)
        else:
            waiting.let_ctrl_c_through()
            finding = Finding(await until_it_starts(app.runner, started.run))
    if as_json or show is None:
        show_run(app, finding, as_json)
    elif sys.stderr.isatty() or not (finding.run.state == "completed" or finding.run.was_skipped):
        # Cron mails whatever is printed.
        print(runs.result(finding.run, app.local_time()).lines[0].text, file=sys.stderr)
    if finding.run.state == "failed":
        _say_if_no_alert_comes(app, is_unattended=launch.name == EXEC and not sys.stderr.isatty())
    if finding.run.waiting_for and app.runner.queueing.is_unserved:
        print(runs.NOBODY_STARTS_IT, file=sys.stderr)
    has_started = finding.run.started_at is not None
    return 0 if has_started and not wait else waiting.exit_status(finding.run, pressed.is_set())


def _say_if_no_alert_comes(app: App, is_unattended: bool) -> None:
    """A service that is only down will still send it. One that never was may be another user's."""
    if is_unattended and not service_lock.was_ever_served(app.store.folder):
        print(status.never_served(app.store.folder), file=sys.stderr)
    elif app.is_unserved:
        print(status.UNSERVED.text, file=sys.stderr)


def show_run(app: App, finding: Finding, as_json: bool) -> None:
    if as_json:
        records.show(records.record(app, finding))
    else:
        print(runs.record(finding, app.local_time()).text)
