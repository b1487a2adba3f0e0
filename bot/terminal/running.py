"""Verbs that start and stop work: run, exec and cancel."""

import hashlib
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from actions import kinds
from actions.base import clock
from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.base.values import check_cron, parse_duration_or_never, usable_id
from actions.catalogue.catalogue import Catalogue
from actions.catalogue.launch import EXEC, CronLine, Launch, Request
from actions.health.registry import key_of_a_named_line
from actions.jobs.timetable import Rule
from actions.keeper import files
from actions.kinds import loading
from actions.kinds.command.action import CommandAction, CommandLaunch
from actions.runs import alarms, launcher, lookup
from bot.app import App
from bot.settings import last_good, salvage
from bot.settings.model import Settings
from bot.terminal import completion, exec_slips, status, waiting
from bot.terminal.elsewhere import on_a_machine
from bot.terminal.starting import Detach, WaitFlag, Yes, confirmed, show_run, supervise
from bot.terminal.verb import Json, duration_option, note_in_audit, who, with_app
from store.errors import StoreError, WrongUser

verbs = typer.Typer()

GRACE = 5 * MINUTE
Access = Literal["read-only", "exec", "write"]

_BUILT_IN_VERBS: dict[str, Callable[..., Awaitable[int]]] = {
    "self-test": status.self_test,
    "failure-test": status.failure_test,
    "status": status.show_status,
    "check": status.check,
}


def _label(help: str, *names: str) -> Any:
    return typer.Option(*names, metavar="TEXT", help=help)


async def run(
    app: App,
    action: Annotated[str, typer.Argument(metavar="ACTION", autocompletion=completion.ACTION)],
    choices: Annotated[
        list[str] | None, typer.Argument(metavar="CHOICE", autocompletion=completion.CHOICE)
    ] = None,
    wait: WaitFlag = False,
    yes: Yes = False,
    as_json: Json = False,
) -> int:
    """Start a registered action, and return once its worker has started.

    Example: `runvigil run backup db --wait`
    """
    flags = {"wait": wait, "yes": yes, "as_json": as_json}
    if (exit_status := await on_a_machine(app, "run", action, *choices or (), **flags)) is not None:
        return exit_status
    if action in _BUILT_IN_VERBS:
        if choices:
            raise Refusal("Unexpected word", f"{action} takes no choices.", choices[0])
        return await _BUILT_IN_VERBS[action](app, as_json=as_json)
    name = app.settings.catalogue.find(action)
    launch = confirmed((await app.catalogue_for(name)).launch(name, choices or []), yes)
    asked = " ".join(["run", launch.name, *launch.choices])
    return await supervise(app, launch, Request("terminal"), asked, wait, as_json)


async def exec_(
    app: App,
    argv: Annotated[list[str] | None, typer.Argument(metavar="ARGV")] = None,
    run_id: Annotated[str | None, _label("A unique name for the run.", "--id")] = None,
    name: Annotated[str | None, _label("What this cron line is called, for good.")] = None,
    expect: Annotated[
        str | None, typer.Option(metavar="CRON", help="Its times. It is late if it misses one.")
    ] = None,
    grace: Annotated[float | None, duration_option("Before it is late. 5m by default.")] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Its deadline, such as 2h, or never.")
    ] = None,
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
    pipe: Annotated[
        bool, typer.Option("--pipe", help="Give it this stdin and stdout, and keep only stderr.")
    ] = False,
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
    uses_a_stream = {"--detach": detach, "--json": as_json, "--prompt-template": prompt_template}
    if pipe and (flag := next((flag for flag, given in uses_a_stream.items() if given), None)):
        raise Refusal(f"--pipe and {flag} need the same stream", "Remove one of the two.")
    keys = {
        "access": access,
        "heartbeat": heartbeat_interval,
        "role": role,
        "target_issue": issue,
        "repo": repo,
        "write_scope": write_scope,
        "recovery": recovery,
    }
    given: dict[str, Any] = {key: value for key, value in keys.items() if value is not None}
    if pipe:
        given["quiet_after"] = None  # Its stdout is not seen, so silence says nothing.
    if timeout is not None:
        try:
            given["timeout"] = parse_duration_or_never(timeout)
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint="'--timeout'") from None
    task = prompt_template.absolute() if prompt_template else None
    launch = _typed_in(app.settings.catalogue, argv or [], task, given)
    run_id = None if run_id is None else usable_id(run_id, "run id")
    line = _line(app.settings, name, expect, grace)
    job_key = key_of_a_named_line(name) if name else launch.job_key
    launch = replace(launch, run_id=run_id, executor=executor, artifact=artifact)
    launch = replace(launch, job_key=job_key, line=line, is_piped=pipe)
    is_a_cron_line = _is_a_cron_line(detach, run_id, name, expect)
    launch = await exec_slips.despite_a_slip(app, launch, is_a_cron_line)
    request = Request("cron" if is_a_cron_line else "exec")
    asked = f"exec {name or launch.program}"
    try:
        with waiting.warning_of_data(on_stdin=not (pipe or task)) as stdout:
            show = None if detach else sys.stderr.buffer if as_json or pipe else stdout
            return await supervise(app, launch, request, asked, not detach, as_json, show)
    except Refusal as refusal:
        if is_a_cron_line:
            await app.runner.note_refusal(launch, request, refusal)
        raise


def _typed_in(
    catalogue: Catalogue, argv: list[str], task: Path | None, keys: dict[str, Any]
) -> Launch:
    """Any command, or else a task for Codex, in the current folder."""
    defaults, cwd = catalogue.declared.defaults, Path.cwd()
    if defaults.stale_after <= (heartbeat := keys.get("heartbeat", defaults.heartbeat)):
        keys = keys | {"stale_after": 3 * heartbeat}
    same_line = f"{EXEC} {hashlib.sha256(ascii((argv, task, cwd)).encode()).hexdigest()}"
    if argv:
        command = CommandAction.ad_hoc(defaults, command=argv, cwd=cwd, **keys)
        return catalogue.ad_hoc(CommandLaunch, command, input_file=task, job_key=same_line)
    keys = {"agent": "codex", "model": None, "extra_args": [], "cycle_role": None} | keys
    if (key := kinds.named_in(keys)) is None:
        raise Refusal("exec needs a command", "Add it after --, as in: runvigil exec -- make")
    kind = loading.KINDS[key]
    agent = kind.action.ad_hoc(defaults, prompt=task, cwd=cwd, **keys)
    return catalogue.ad_hoc(kind.launch, agent, job_key=same_line)


def _line(
    settings: Settings, name: str | None, expect: str | None, grace: float | None
) -> CronLine:
    taken = settings.catalogue.taken_names
    if name is not None and usable_id(name, "name").lower() in taken:
        raise Refusal("That name is an action's, or built in", "Choose another for --name.", name)
    if expect is None:
        if grace is not None:
            raise Refusal(
                "--grace is for a line with --expect", 'Add its times, as in "0 2 * * *".'
            )
        return CronLine(taken, name)
    try:
        due_at = Rule(settings.zone, check_cron(expect)).after(clock.now().at)
    except ValueError as error:
        raise Refusal("--expect cannot be read", f"{error}.") from None
    grace = GRACE if grace is None else grace
    return CronLine(taken, name, due_at, grace, expect, str(settings.zone))


def _is_a_cron_line(
    detach: bool, run_id: str | None, name: str | None, expect: str | None, **_: object
) -> bool:
    """Nobody is there, and it either says that it will come again or is no single run."""
    return not sys.stderr.isatty() and bool(name or expect or not (detach or run_id))


def _while_exec_opens(settings: Settings, **options: Any) -> AbstractContextManager[None]:
    if not _is_a_cron_line(**options):
        return nullcontext()
    program = Path(options["argv"][0]).name if options["argv"] else "codex"
    return alarms.noting_a_failure(settings.state_dir, f"exec {options['name'] or program}")


async def cancel(
    app: App,
    run_id: Annotated[str, typer.Argument(metavar="ID", autocompletion=completion.ACTION)],
    as_json: Json = False,
) -> int:
    """Stop a run and all that it started, and return when it has ended.

    Example: `runvigil cancel backup-41`
    """
    if (exit_status := await on_a_machine(app, "cancel", run_id, as_json=as_json)) is not None:
        return exit_status
    target = await app.named_run(run_id)
    if target.is_open or target.next_attempt:
        await app.runner.cancel(target, who())
    finding = await waiting.until_it_ends(app, target)
    await note_in_audit(app, f"cancel {target.run_id}", finding.run.state)
    show_run(app, finding, as_json)
    return 0


@contextmanager
def _while_cancel_opens(settings: Settings, run_id: str, **_: object) -> Iterator[None]:
    """The run to be stopped may be the very one that has left the database no room."""
    try:
        yield
    except WrongUser:
        raise
    except (StoreError, OSError):
        if kept := lookup.kept_run(settings.state_dir, run_id):
            found, folder = kept
            launcher.ask(folder, files.CANCEL)
            print(
                f"runvigil: {found} was asked to stop, but its end cannot be shown.",
                file=sys.stderr,
            )
        raise


verbs.command("run")(with_app(run, load=last_good.as_written))
verbs.command("exec", context_settings={"allow_interspersed_args": False})(
    with_app(exec_, _while_exec_opens, load=salvage.to_exec, shows_a_slip_itself=True)
)
verbs.command("cancel")(with_app(cancel, _while_cancel_opens, load=salvage.to_look))
