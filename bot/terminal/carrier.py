"""Makes a verb of a command, which prints the command's result or follows its run."""

import asyncio
import inspect
import sys
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from actions.base.refusal import Refusal
from actions.catalogue import launch as launches
from actions.catalogue.launch import EXEC, Launch
from actions.runs import alarms, service_lock
from actions.runs.output import Follower
from actions.runs.waiting import until_it_starts
from bot import records
from bot.app import App
from bot.commands import dispatch
from bot.commands.contract import Argument, Command, Flag, Request, Verb
from bot.commands.log import Transcript
from bot.commands.results import Confirmation, Result, RunResult
from bot.commands.starting import result_of
from bot.settings.model import Settings
from bot.terminal import waiting
from bot.terminal.verb import Json, note_in_audit, who, with_app
from bot.texts import runs, status
from store.errors import StoreError, WrongUser
from store.runs import Run

Detach = Annotated[bool, typer.Option("--detach", help="Return once it has started.")]

_MACHINE = Argument("")
"""Hidden, for a command that takes no names: on a hub, the machine that is to carry it out."""


class _Verb(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer writes the brackets even of an argument that is hidden."""
        return [piece for piece in super().collect_usage_pieces(ctx) if piece != "[]"]


def verbs_of(command: Command, verb: Verb) -> typer.Typer:
    """Typer reads a function's signature, so one is made: the words, the options and `--json`."""
    arguments = [*([] if command.takes_names else [_MACHINE]), *command.arguments]
    _, _, *options = inspect.signature(command.handler).parameters.values()

    def words_of(given: dict[str, Any]) -> list[str]:
        found = (_words(each, given[f"word_{place}"]) for place, each in enumerate(arguments))
        return [command.name, *(word for words in found for word in words)]

    async def carry(app: App, as_json: bool = False, **given: Any) -> int:
        chosen = {
            each.name: given[each.name] for each in options if given[each.name] != each.default
        }
        return await carry_out(app, words_of(given), chosen, as_json)

    @contextmanager
    def while_opening(settings: Settings, **given: Any) -> Iterator[None]:
        try:
            yield
        except (StoreError, OSError) as error:
            if not isinstance(error, WrongUser) and (
                done := verb.without_a_store(settings, words_of(given))
            ):
                print(f"runvigil: {done}", file=sys.stderr)
            raise

    parameters = [
        inspect.Parameter("app", inspect.Parameter.POSITIONAL_ONLY),
        *(_parameter(f"word_{place}", each) for place, each in enumerate(arguments)),
        *options,
        *([_keyword("as_json", Json, False)] if verb.has_json else []),
    ]
    vars(carry)["__signature__"], carry.__doc__ = (
        inspect.Signature(parameters),
        command.handler.__doc__,
    )
    verbs = typer.Typer()
    verbs.command(command.name, cls=_Verb, rich_help_panel=verb.panel)(
        with_app(
            carry, while_opening, load=verb.load, shows_the_fault_itself=verb.shows_broken_settings
        )
    )
    return verbs


def _parameter(name: str, declared: Argument | Flag) -> inspect.Parameter:
    if isinstance(declared, Flag):
        return _keyword(
            name, Annotated[bool, typer.Option(declared.word, help=declared.help)], False
        )
    argument = typer.Argument(
        metavar=declared.metavar, autocompletion=declared.completion, hidden=declared is _MACHINE
    )
    shape: Any = list[str] if declared.many else str
    if declared.required:
        return _keyword(name, Annotated[shape, argument], inspect.Parameter.empty)
    return _keyword(name, Annotated[shape | None, argument], None)


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, annotation=annotation, default=default)


def _words(declared: Argument | Flag, given: Any) -> list[str]:
    if isinstance(declared, Flag):
        return [declared.word] if given else []
    return [] if given is None else [*given] if declared.many else [given]


async def carry_out(app: App, words: list[str], options: dict[str, Any], as_json: bool) -> int:
    """Return the exit status."""
    pressed = asyncio.Event()
    catch_ctrl_c = partial(waiting.catch_ctrl_c, pressed)
    request = Request(
        words, uuid.uuid4().hex, who(), options, is_local=True, before_a_start=catch_ctrl_c
    )
    result = await dispatch.carry_out(app, request)
    if isinstance(result, Confirmation):
        confirm(result.what[0], f"Run {' '.join(result.what)}?")
        result = await dispatch.carry_out(
            app, replace(request, approves=result.posted.digest or "")
        )
    if result.refusal:
        raise result.refusal
    if isinstance(result, RunResult):
        return await _follow(app, result, pressed, as_json)
    if result.audited:
        await note_in_audit(app, *result.audited)
    if isinstance(result, Transcript):
        await _print_a_transcript(app, result.run, result.follow)
    else:
        await _print(app, result, as_json)
    return result.exit_status


def confirm(what: str, question: str) -> None:
    if not sys.stdin.isatty():
        raise Refusal(f"{what} needs confirmation", "Add --yes, or ask from a terminal.")
    typer.confirm(question, abort=True, err=True)


async def supervise(
    app: App,
    launch: Launch,
    request: launches.Request,
    asked: str,
    wait: bool,
    as_json: bool,
    show: waiting.Output | None = None,
) -> int:
    """Start what the owner has typed, which no other carrier may do, and follow it."""
    waiting.catch_ctrl_c(pressed := asyncio.Event())
    is_due = request.origin == "cron"
    with alarms.noting_a_failure(app.store.folder, asked) if is_due else nullcontext():
        triggered = await app.runner.start(launch, request)
    result = result_of(triggered, "ended" if wait else "started", asked)
    return await _follow(app, result, pressed, as_json, show)


async def _follow(
    app: App,
    result: RunResult,
    pressed: asyncio.Event,
    as_json: bool,
    show: waiting.Output | None = None,
) -> int:
    if result.audited:
        with suppress(StoreError):  # The run goes on, and its status is what we were asked for.
            await note_in_audit(app, *result.audited)
    if not result.is_new:
        print(runs.nothing_new(result.run.action, result.run), file=sys.stderr)
    waits = result.until != "started" or pressed.is_set()
    if not (waits and result.is_new):  # Ctrl-C cancels no run that is someone else's.
        waiting.let_ctrl_c_through()
    if waits:
        run = (await waiting.until_it_ends(app, result.run, show=show, cancel=pressed)).run
    else:
        run = await until_it_starts(app.runner, result.run)
    waiting.let_ctrl_c_through()
    if result.until == "stopped":
        await note_in_audit(app, f"cancel {result.run.run_id}", run.state)
    result = replace(result, run=run)
    if as_json or show is None:
        await _print(app, result, as_json)
    elif sys.stderr.isatty() or not (run.state == "completed" or run.was_skipped):
        # Cron mails whatever is printed.
        print(runs.result(run, app.local_time()).lines[0].text, file=sys.stderr)
    if result.until in ("started", "ended"):
        _say_what_needs_a_service(app, run)
    return result.status(pressed.is_set())


def _say_what_needs_a_service(app: App, run: Run) -> None:
    """A service that is only down will still alert. One that never was may be another user's."""
    if run.state == "failed":
        is_unattended = run.action == EXEC and not sys.stderr.isatty()
        if is_unattended and not service_lock.was_ever_served(app.store.folder):
            print(status.never_served(app.store.folder), file=sys.stderr)
        elif app.is_unserved:
            print(status.UNSERVED.text, file=sys.stderr)
    if run.waiting_for and app.runner.queueing.is_unserved:
        print(runs.NOBODY_STARTS_IT, file=sys.stderr)


async def _print(app: App, result: Result, as_json: bool) -> None:
    if as_json:
        records.show(await result.record(app, shared=False))
    else:
        print(await result.text(app, shared=False))


async def _print_a_transcript(app: App, run: Run, follow: bool) -> None:
    if follow:
        await waiting.until_it_ends(app, run, show=sys.stdout.buffer)
    else:
        with closing(Follower(app.folder(run))) as output:
            waiting.pass_on(output, sys.stdout.buffer)
        waiting.warn_of_gaps(output)
    if not app.folder(run).transcript.stat().st_size:
        print(runs.empty_transcript(run), file=sys.stderr)
