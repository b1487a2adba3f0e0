"""Verbs that start and stop work: run, exec and cancel."""

import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from actions import clock, schedules
from actions.action import Access
from actions.job import Job, Request
from actions.refusal import Refusal
from actions.runner import find_run
from actions.waiting import until_it_starts
from actions.watchdog import Finding
from bot.app import App
from bot.cli import looking, records, waiting
from bot.cli.verb import Json, duration_option, note_in_audit, who, with_app
from bot.texts import runs, status
from store import outbox

verbs = typer.Typer()

Wait = Annotated[bool, typer.Option("--wait", help="Return when it has ended.")]
Detach = Annotated[bool, typer.Option("--detach", help="Return once it has started.")]
Yes = Annotated[bool, typer.Option("--yes", help="Confirm without being asked.")]

_BUILT_IN_VERBS: dict[str, Callable[..., Awaitable[int]]] = {
    "self-test": looking.self_test,
    "failure-test": looking.failure_test,
    "status": looking.show_status,
    "check": looking.check,
}


def _label(help: str, *names: str) -> Any:
    return typer.Option(*names, metavar="TEXT", help=help)


async def run(
    app: App,
    action: Annotated[str, typer.Argument(metavar="ACTION")],
    choices: Annotated[list[str] | None, typer.Argument(metavar="[CHOICE]...")] = None,
    wait: Wait = False,
    yes: Yes = False,
    as_json: Json = False,
) -> int:
    """Start a registered action, and return once its worker has started.

    Example: `runvigil run backup db --wait`
    """
    if action in _BUILT_IN_VERBS:
        if choices:
            raise Refusal("Unexpected word", f"{action} takes no choices.", choices[0])
        return await _BUILT_IN_VERBS[action](app, as_json=as_json)
    catalogue = app.settings.catalogue
    job = confirmed(catalogue.job(catalogue.find(action), choices or []), yes)
    asked = " ".join(["run", job.name, *job.choices])
    return await supervise(app, job, Request("terminal"), asked, wait, as_json)


def confirmed(job: Job, yes: bool) -> Job:
    if job.action.confirm and not yes:
        if not sys.stdin.isatty():
            raise Refusal(f"{job.name} needs confirmation", "Add --yes, or ask from a terminal.")
        typer.confirm(f"Run {' '.join([job.name, *job.choices])}?", abort=True, err=True)
    return replace(job, is_confirmed=yes)


async def exec_(
    app: App,
    argv: Annotated[list[str] | None, typer.Argument(metavar="-- ARGV...")] = None,
    run_id: Annotated[str | None, _label("A unique name for the run.", "--id")] = None,
    timeout: Annotated[float | None, duration_option("Its deadline, such as 2h.")] = None,
    heartbeat_interval: Annotated[float | None, duration_option("Between heartbeats.")] = None,
    role: Annotated[str | None, _label("A label: whose work it is.")] = None,
    issue: Annotated[str | None, _label("A label: the issue it is for.")] = None,
    repo: Annotated[str | None, _label("A label: the repository.")] = None,
    executor: Annotated[str | None, _label("A label: what runs it.")] = None,
    write_scope: Annotated[str | None, _label("A label: what it may change.")] = None,
    artifact: Annotated[str | None, _label("A label: what it is to produce.")] = None,
    recovery: Annotated[str | None, _label("What its alert advises.")] = None,
    prompt_template: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its stdin, or alone, a task for Codex.")
    ] = None,
    access: Annotated[Access | None, typer.Option(help="What Codex may do.")] = None,
    detach: Detach = False,
    as_json: Json = False,
) -> int:
    """Supervise any command, showing its output and passing its exit status on.

    Example: `runvigil exec --timeout 2h -- restic backup ~/site`
    """
    if not argv and not prompt_template:
        raise Refusal("exec needs a command", "Add it after --, as in: runvigil exec -- make")
    if argv and access:
        raise Refusal("--access is for Codex, and limits no command", "Remove one of the two.")
    keys = {
        "agent": None if argv else "codex",
        "prompt": prompt_template and prompt_template.absolute(),
        "access": access,
        "timeout": timeout,
        "heartbeat": heartbeat_interval,
        "role": role,
        "target_issue": issue,
        "repo": repo,
        "write_scope": write_scope,
        "recovery": recovery,
    }
    given = {key: value for key, value in keys.items() if value is not None}
    job = app.settings.catalogue.exec_job(argv or [], run_id, given)
    job = replace(job, executor=executor, artifact=artifact)
    # Nobody is there and nobody named it, so it is a line that will come again.
    is_a_cron_line = not (detach or run_id or sys.stderr.isatty())
    request = Request("cron" if is_a_cron_line else "exec")
    show = None if detach else (sys.stderr if as_json else sys.stdout).buffer
    asked = f"exec {job.program}"
    try:
        return await supervise(app, job, request, asked, not detach, as_json, show)
    except Refusal as refusal:
        if is_a_cron_line:
            async with app.store.write() as tx:
                await outbox.post(tx, schedules.not_started(asked, refusal, clock.now().at))
        raise


async def cancel(
    app: App, run_id: Annotated[str, typer.Argument(metavar="ID")], as_json: Json = False
) -> int:
    """Stop a run and all that it started, and return when it has ended.

    Example: `runvigil cancel backup-41`
    """
    target = await find_run(app.store.read, run_id)
    if target.is_open:
        await app.runner.cancel(target, who())
    finding = await waiting.until_it_ends(app, target)
    await note_in_audit(app, f"cancel {target.run_id}", finding.run.state)
    _show(app, finding, as_json)
    return 0


async def supervise(
    app: App,
    job: Job,
    request: Request,
    asked: str,
    wait: bool,
    as_json: bool,
    show: BinaryIO | None = None,
) -> int:
    with waiting.ctrl_c() as pressed:
        started = await app.runner.start(job, request)
        outcome = "started" if started.is_new else "already running:"
        await note_in_audit(app, asked, f"{outcome} {started.run.run_id}")
        if not started.is_new:
            what = "already running" if started.run.is_open else "already resumed"
            print(f"{job.name} is {what}, so nothing new was started.", file=sys.stderr)
        if wait or pressed.is_set():
            # A run that was under way before is someone else's: Ctrl-C only stops the waiting.
            if not started.is_new:
                waiting.let_ctrl_c_through()
            finding = await waiting.until_it_ends(app, started.run, show=show, cancel=pressed)
        else:
            waiting.let_ctrl_c_through()
            finding = Finding(await until_it_starts(app.runner, started.run))
    if as_json or show is None:
        _show(app, finding, as_json)
    elif finding.run.state != "completed" or sys.stderr.isatty():  # Cron mails whatever is printed.
        print(runs.result(finding.run, app.viewpoint()).lines[0].text, file=sys.stderr)
    if finding.run.state == "failed" and app.is_unserved:
        print(status.UNSERVED.text, file=sys.stderr)
    has_started = finding.run.started_at is not None
    return 0 if has_started and not wait else waiting.exit_status(finding.run, pressed.is_set())


def _show(app: App, finding: Finding, as_json: bool) -> None:
    if as_json:
        records.show(records.record(app, finding))
    else:
        print(runs.record(finding, app.viewpoint()).text)


verbs.command("run")(with_app(run))
verbs.command("exec", context_settings={"allow_interspersed_args": False})(with_app(exec_))
verbs.command("cancel")(with_app(cancel))
