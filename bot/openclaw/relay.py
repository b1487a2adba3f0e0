"""`runvigil relay`: one message for an agent, and one result for whoever asked."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from actions.base import owner_files
from actions.base.refusal import Refusal
from actions.openclaw.relay import starting
from actions.openclaw.relay.route import Route, router_of
from actions.runs.reconciler import Finding
from bot import records
from bot.app import App
from bot.commands import panels
from bot.commands.results import exit_status_of
from bot.settings import last_good
from bot.terminal import waiting
from bot.terminal.verb import Json, duration_option, note_in_audit, with_app
from store.runs import Run

verbs = typer.Typer()


async def relay(
    app: App,
    to: Annotated[str, typer.Option("--to", metavar="AGENT", help="An id or a nickname.")],
    message_file: Annotated[Path, typer.Option(metavar="FILE", help="The text, or - for stdin.")],
    sender: Annotated[
        str | None, typer.Option("--from", metavar="AGENT", help="Who asks, and gets the result.")
    ] = None,
    timeout: Annotated[float | None, duration_option("For the answer, such as 5m.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Print the result here instead.")] = False,
    as_json: Json = False,
) -> int:
    """Send a message to an OpenClaw agent, once, and have its answer carried back.

    Example: `runvigil relay --from main --to worker --message-file question.md`
    """
    catalogue = app.settings.catalogue
    route = router_of(catalogue.declared).route_from_terminal(to, sender, Path.cwd())
    launch = starting.launch_of(catalogue, route, _message(message_file), timeout)
    async with starting.started(app.runner, launch, is_awaited=wait) as started:
        run, is_new = started.run, started.is_new
        outcome = f"{'started' if is_new else 'joined'} {run.run_id}"
        await note_in_audit(app, launch.command_line, outcome)
        run = await starting.until_it_is_sent(app.runner, run)
        if is_under_way := run.is_open or starting.was_sent(run):
            acknowledgement = _acknowledgement(run, route, is_new, wait)
            print(acknowledgement, file=sys.stderr if wait or as_json else sys.stdout, flush=True)
        if wait:
            run = (await waiting.until_it_ends(app, run)).run
    has_a_result = wait or not is_under_way  # Otherwise it is pushed, however soon it has come.
    reply = app.folder(run).answer() if has_a_result else None
    if as_json:
        records.show(records.record(app, Finding(run)) | {"joined": not is_new, "reply": reply})
    elif has_a_result:
        print(_result(run, reply))
    return exit_status_of(run, interrupted=False) if has_a_result else 0


def _acknowledgement(run: Run, route: Route, is_new: bool, is_awaited: bool) -> str:
    if is_new:
        state = f"{run.run_id} started: a message for {route.target}, tagged {route.tag}."
    else:
        state = f"{run.run_id} has this message for {route.target} already. Nothing new was sent."
    if is_awaited:
        return state
    if route.reply_to:
        return f"{state} Its result will come to {route.reply_to}. Do not poll or send it again."
    return f"{state} For its result: runvigil log {run.run_id} --follow"


def _result(run: Run, reply: str | None) -> str:
    ending = ": ".join(filter(None, [f"{run.run_id} {run.state}", run.failure_reason]))
    return reply if reply and run.state == "completed" else "\n".join(filter(None, [reply, ending]))


def _message(file: Path) -> str:
    try:
        if str(file) != "-":
            return owner_files.read_prompt(file)
        return owner_files.as_prompt(owner_files.text_in(sys.stdin.buffer, "stdin"), "stdin")
    except owner_files.UnreadableFile as error:
        raise Refusal(f"No message: {error}", "Check --message-file.") from None


verbs.command("relay", rich_help_panel=panels.OPENCLAW)(with_app(relay, load=last_good.as_written))
