"""`runvigil exec`: supervises any command. Only the terminal has it."""

import hashlib
import sys
from contextlib import AbstractContextManager, nullcontext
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
from actions.kinds import loading
from actions.kinds.command.action import CommandAction, CommandLaunch
from actions.runs import alarms
from bot.app import App
from bot.settings import lenient
from bot.settings.model import Settings
from bot.terminal import exec_settings, waiting
from bot.terminal.carrier import Detach, supervise
from bot.terminal.verb import Json, duration_option, with_app

verbs = typer.Typer()

GRACE = 5 * MINUTE
Access = Literal["read-only", "exec", "write"]


def _label(help: str, *names: str) -> Any:
    return typer.Option(*names, metavar="TEXT", help=help)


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
    launch = await exec_settings.despite_a_fault(app, launch, is_a_cron_line)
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


verbs.command("exec", context_settings={"allow_interspersed_args": False})(
    with_app(exec_, _while_exec_opens, load=lenient.load_for_exec, shows_the_fault_itself=True)
)
