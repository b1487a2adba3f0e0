"""Verbs that examine: status, check, the two tests, log and audit."""

import sys
from contextlib import closing
from dataclasses import asdict, replace
from typing import Annotated

import typer

from actions import overview
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import SELF_TEST
from actions.catalogue.launch import Request
from actions.runs import drill, reconciler, service_lock
from actions.runs.lookup import find_run
from actions.runs.output import Follower
from actions.runs.reconciler import Finding
from bot import records
from bot.app import App
from bot.ledger import records as work_records
from bot.ledger import texts as ledger_texts
from bot.settings import salvage
from bot.terminal import completion, panels, waiting
from bot.terminal.elsewhere import on_a_machine, on_that_machine
from bot.terminal.verb import Json, with_app
from bot.texts import jobs, pipelines, problems, runs, status
from bot.texts.message import message
from bot.texts.times import rfc3339
from store import audit, ledger, steps
from store.runs import Run, latest_ended

verbs = typer.Typer()

Id = Annotated[str | None, typer.Option("--id", metavar="ID", help="Only this run.")]
OneMachine = Annotated[str | None, typer.Argument(hidden=True, metavar="")]
Limit = Annotated[int, typer.Option(min=0, max=10**6, metavar="N", help="How many to list.")]


async def self_test(app: App, machine: OneMachine = None, as_json: Json = False) -> int:
    """Run a real supervised command and show the evidence."""
    if machine:
        return await on_that_machine(app, SELF_TEST, machine, as_json=as_json)
    with waiting.ctrl_c() as pressed:
        started = await app.runner.start(
            app.settings.catalogue.launch(SELF_TEST), Request("terminal")
        )
        finding = await waiting.until_it_ends(app, started.run, cancel=pressed)
    passed = overview.self_test_passed(finding.run)
    if as_json:
        records.show(records.record(app, finding) | records.command_status(passed))
    else:
        print(runs.self_test(finding.run, app.local_time()).text)
    return int(not passed)


async def failure_test(app: App, machine: OneMachine = None, as_json: Json = False) -> int:
    """Plant two failures, and prove that each is caught and raises one alert."""
    if machine:
        return await on_that_machine(app, drill.NAME, machine, as_json=as_json)
    if app.settings.notify:
        from bot.delivery import drills  # Late: it loads all of delivery.

        held, taken = await drills.hold_at_the_terminal(app)
    else:
        held, taken = await drill.hold(app.store), {}
    await overview.stop_all_orphans(app.store)
    exit_code = int(not (passed := status.has_passed(held, taken)))
    if as_json:
        failed = [run for run in held.runs if run.state == "failed"]
        report = records.report(app, drill.NAME, exit_code, [*map(Finding, held.runs)], failed)
        repeats = {"repeat_alerts": held.repeat_alerts}
        channels = [{"name": name, **asdict(outcome)} for name, outcome in taken.items()]
        report |= {"channels": channels} if channels else {}
        records.show(report | records.command_status(passed) | repeats)
    else:
        print(status.drill(held, app.local_time(), taken).text)
    return exit_code


async def show_status(
    app: App,
    job: Annotated[
        list[str] | None, typer.Argument(metavar="JOB", autocompletion=completion.JOB)
    ] = None,
    run_id: Id = None,
    open_only: Annotated[bool, typer.Option("--open-only", help="Leave out ended runs.")] = False,
    limit: Limit = overview.RECENT,
    as_json: Json = False,
) -> int:
    """Show what is wrong, what runs and the latest results, or one job or run in full.

    Example: `runvigil status backup`
    """
    if job and run_id is not None:
        raise Refusal("Both a job and --id were given", "Give one of the two.")
    words = job or ([run_id] if run_id else [])
    flags = {"open_only": open_only, "limit": limit != overview.RECENT, "as_json": as_json}
    if (exit_status := await on_a_machine(app, "status", *words, **flags)) is not None:
        return exit_status
    named = await app.run_or_name(job) if job else None
    named = await find_run(app.store.read, run_id) if run_id is not None else named
    if not named:
        await _read_watches(app)
    seen, view = await app.overview(), app.local_time()
    if isinstance(named, Run):
        findings = await reconciler.reconcile(app.store, [named], mark_failed=False)
        own = [found] if (found := await app.job_of(named)) else []
    elif named:
        findings, own = [], [each for each in seen.jobs if each.name == named]
    else:
        ended = await latest_ended(app.store.read, 0 if open_only else limit)
        findings, own = [*seen.open, *map(Finding, ended)], seen.wrong
    names = {each.name for each in own}
    wrong = [p for p in seen.problems if not named or p.name in names or p.kind == "fault"]
    if as_json:
        report = records.report(app, "status", 0, findings, seen.newly_failed)
        report |= records.problems(app, wrong)
        report["sessions"] = await work_records.sessions(app, [] if named else seen.work)
        report["jobs"] = [records.job(each) for each in own if each.job.kind != "one-off"]
        records.show(report | (records.fleet(seen.fleet) if seen.fleet and not named else {}))
        return 0
    if isinstance(named, Run):
        plan = await steps.with_children(app.store.read, named.number)
        shown = pipelines.with_steps(runs.record(findings[0], view), findings[0].run, plan)
        shown = jobs.with_its_job(shown, found, view)
    elif named:
        shown = status.never_ran(named).with_lines(*(jobs.entry(each, view) for each in own))
    else:
        shown = status.at_the_terminal(seen, findings[len(seen.open) :], view)
    faults = [problems.entry(each, view) for each in wrong if named and each.name not in names]
    warnings = [status.UNSERVED, *faults] if app.is_unserved else faults
    print(shown.with_lines(status.paused(seen.upcoming, view) if named else None, *warnings).text)
    return 0


async def check(
    app: App,
    machine: OneMachine = None,
    run_id: Id = None,
    mark_failed: Annotated[
        bool, typer.Option("--mark-failed", help="Fail overdue runs, and raise their alerts.")
    ] = False,
    as_json: Json = False,
) -> int:
    """Examine open runs. Exit 1 if one is overdue or newly failed.

    Example: `runvigil check --mark-failed`
    """
    if machine:
        flag = ["--mark-failed"] if mark_failed else []
        return await on_that_machine(app, "check", machine, *flag, id=bool(run_id), as_json=as_json)
    only = await find_run(app.store.read, run_id) if run_id is not None else None
    if not only:
        await _read_watches(app)
    found = await overview.check(app.store, mark_failed=mark_failed, only=only)
    if mark_failed:
        await overview.stop_all_orphans(app.store)
    exit_code = int(found.found_failure)
    seen = await app.overview()
    if only:
        its_own = [problem for problem in seen.problems if problem.run == only.number]
        seen = replace(seen, problems=its_own, fleet=None)
    stalls = [work_records.alert(app, entry) for entry in found.newly_stalled]
    if as_json:
        report = records.report(app, "check", exit_code, found.findings, found.newly_failed, stalls)
        report |= records.problems(app, seen.problems)
        records.show(report | {"sessions": await work_records.sessions(app, found.work)})
        return exit_code
    troubled = [*map(Finding, found.newly_failed), *found.overdue]
    lines = status.checked_lines(len(found.findings), troubled, seen, app.local_time())
    print(message(*lines, ledger_texts.checked(found.work, len(stalls))).text)
    for run in found.newly_failed:
        print(f"\n{records.alert(app, run) or runs.headline(run).text}")
    for alert in stalls:
        print(f"\n{alert}")
    return exit_code


async def log(
    app: App,
    run_id: Annotated[str, typer.Argument(metavar="ID", autocompletion=completion.ACTION)],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the run ends.")] = False,
) -> int:
    """Print a run's transcript, unmasked.

    Example: `runvigil log backup-41 --follow`
    """
    if (exit_status := await on_a_machine(app, "log", run_id, follow=follow)) is not None:
        return exit_status
    run = await app.named_run(run_id)
    if not app.folder(run).transcript.is_file():
        fate = runs.PRUNED if run.is_pruned else "is gone"
        raise Refusal(f"The transcript of {run.run_id} {fate}", "Its record is still in status.")
    if follow:
        await waiting.until_it_ends(app, run, show=sys.stdout.buffer)
    else:
        with closing(Follower(app.folder(run))) as output:
            waiting.pass_on(output, sys.stdout.buffer)
        waiting.warn_of_gaps(output)
    if not app.folder(run).transcript.stat().st_size:
        print(runs.empty_transcript(run), file=sys.stderr)
    return 0


async def show_audit(app: App, limit: Limit = 100, as_json: Json = False) -> int:
    """List who asked for what, and who was refused."""
    entries = list(reversed(await audit.latest(app.store.read, limit)))
    if as_json:
        records.show({"entries": [asdict(entry) | {"at": rfc3339(entry.at)} for entry in entries]})
    else:
        print(status.audit(entries, app.local_time()))
    return 0


async def _read_watches(app: App) -> None:
    entries = await ledger.still_open(app.store.read)
    if entries and not service_lock.is_served(app.store.folder):
        from actions.ledger import polling  # Late: whoever keeps no ledger need not wait for it.
        from bot.ledger.context import ledger_context

        await polling.refresh(ledger_context(app), entries)


verbs.command("self-test")(with_app(self_test))
verbs.command("failure-test")(with_app(failure_test))
verbs.command("status")(with_app(show_status, load=salvage.to_look, shows_a_slip_itself=True))
verbs.command("check")(with_app(check, load=salvage.to_look))
verbs.command("log")(with_app(log, load=salvage.to_look))
verbs.command("audit", rich_help_panel=panels.MAINTENANCE)(
    with_app(show_audit, load=salvage.to_look)
)
