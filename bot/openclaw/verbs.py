"""`relay`, and the `openclaw` verbs, which set up agents to reach each other and to use runvigil.

Each imports what only it needs late, so that other verbs stay quick.
"""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from actions.base import owner_files
from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.openclaw import config as openclaw_json
from actions.openclaw.config import OpenClawConfig
from actions.openclaw.relay import starting
from actions.openclaw.relay.route import Route, router_of
from actions.runs.reconciler import Finding
from bot import records
from bot.app import App
from bot.commands import panels
from bot.commands.results import exit_status_of
from bot.openclaw.settings import OpenClawSettings
from bot.settings import last_good
from bot.settings.model import Settings
from bot.setup.diagnosis import Diagnosis, summary
from bot.terminal import waiting
from bot.terminal.verb import Json, duration_option, note_in_audit, with_app
from bot.texts.message import counted
from store.runs import Run

verbs = typer.Typer()
setup = typer.Typer(
    name="openclaw",
    help="Set up OpenClaw's agents to reach each other and to use runvigil.",
)

File = Annotated[
    Path | None, typer.Option("--file", metavar="FILE", help="OpenClaw's openclaw.json.")
]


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
verbs.add_typer(setup, rich_help_panel=panels.OPENCLAW)


@setup.command()
def check(
    context: typer.Context,
    file: File = None,
    agents: Annotated[
        str | None, typer.Option(metavar="A,B", help="Those that should be linked. All by default.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Find what in openclaw.json would lose messages between agents. Exit 1 on an error.

    Example: `runvigil openclaw check --agents main,dev`
    """
    from bot.openclaw.checks import examine
    from bot.openclaw.texts import shown

    settings, config = _read(context, file)
    found = examine(config, config.ids if agents is None else _ids(config, [agents]), settings)
    if not as_json:
        for diagnosis in found:
            print(shown(diagnosis))
    return _print_summary(found, as_json)


@setup.command()
def link(
    context: typer.Context,
    agents: Annotated[list[str], typer.Argument(metavar="AGENT…", help="Ids or nicknames.")],
    file: File = None,
    write: Annotated[bool, typer.Option("--write", help="Make the change.")] = False,
    spawn: Annotated[bool, typer.Option("--spawn", help="Let them spawn each other too.")] = False,
) -> int:
    """Show the smallest change that lets these agents reach each other, or make it.

    Example: `runvigil openclaw link main dev --write`
    """
    from actions.openclaw import linking, secrets
    from bot.openclaw import texts
    from bot.openclaw.checks import examine

    settings, config = _read(context, file)
    ids = _ids(config, agents)
    changes = linking.changes_to_link(config, ids)
    changes += linking.changes_to_spawn(config, ids) if spawn else []
    if changes:
        plan = texts.plan(config.file, changes, linking.bystanders(config, ids))
        print(secrets.masked(plan, config), flush=True)
        if not write:
            print(texts.NOT_WRITTEN)
            return 0
        print(texts.written(linking.apply(config, changes)))
        config = openclaw_json.read(config.file)
    else:
        print(f"{texts.linked(ids).text}. There is nothing to change.")
    left = [diagnosis for diagnosis in examine(config, ids, settings) if diagnosis.level != "ok"]
    for diagnosis in left:
        print(texts.shown(diagnosis))
    return int(any(diagnosis.level == "error" for diagnosis in left))


@setup.command()
def sync(
    context: typer.Context,
    file: File = None,
    only_check: Annotated[
        bool, typer.Option("--check", help="Write nothing. Exit 1 if a file is out of date.")
    ] = False,
) -> int:
    """Tell each agent, in its workspace, who the others are and how to use runvigil.

    Example: `runvigil openclaw sync --check`
    """
    from actions.openclaw import workspaces
    from bot.openclaw import briefing

    settings, config = _read(context, file)
    edits = workspaces.edits_for(briefing.pages(config, settings.file))
    for edit in edits:
        if not only_check:
            edit.make()
        print(f"{'differs' if only_check else 'wrote'} {edit.file}")
    left_out = [agent for agent in config.agents if not briefing.has_workspace(agent)]
    for agent in left_out:
        remedy = "Talk to the agent once, so that OpenClaw makes it, or give its whole path."
        print(f"left out {agent.id}: there is no workspace at {agent.workspace}. {remedy}")
    state = "out of date. Run: runvigil openclaw sync" if only_check else "written."
    print(f"{counted(len(edits), 'file')} {state}" if edits else "No file needs a change.")
    return int(bool(left_out or (only_check and edits)))


async def verify(
    app: App,
    agents: Annotated[
        str | None, typer.Option(metavar="A,B", help="Those to try. All by default.")
    ] = None,
    probe: Annotated[bool, typer.Option("--probe", help="Also probe their models.")] = False,
    timeout: Annotated[float | None, duration_option("For each answer. Default: 2m.")] = None,
    as_json: Json = False,
) -> int:
    """Relay a message over each link, and one with a slow answer. This spends model calls.

    Example: `runvigil openclaw verify --agents main,dev`
    """
    from bot.openclaw.texts import shown
    from bot.openclaw.verify import cost, linked_routes, probes, relays_on

    config = router_of(app.settings.catalogue.declared).read()
    ids = config.ids if agents is None else _ids(config, [agents])
    if agents and (apart := [a for a in ids if config.why_blocked(ids[0], a)]):
        remedy = f"Link them first: runvigil openclaw link {' '.join(ids)}"
        raise Refusal(f"{ids[0]} and {apart[0]} are not linked", remedy)
    routes, probed = linked_routes(app, config, ids), ids if probe else []
    progress = sys.stderr if as_json else sys.stdout
    print(cost(len(routes), len(probed)), file=progress, flush=True)
    found = []
    for trial in (probes(config, probed), relays_on(app, routes, timeout or 2 * MINUTE)):
        async for diagnosis in trial:
            print(shown(diagnosis), file=progress, flush=True)
            found.append(diagnosis)
    return _print_summary(found, as_json)


setup.command("verify")(with_app(verify, load=last_good.as_written))


def _print_summary(found: Sequence[Diagnosis], as_json: bool) -> int:
    levels = [diagnosis.level for diagnosis in found]
    if as_json:
        records.show({"findings": [*map(asdict, found)]})
    else:
        print(summary(levels))
    return int("error" in levels)


def _read(context: typer.Context, file: Path | None) -> tuple[Settings, OpenClawConfig]:
    settings = last_good.as_written(context.obj).settings
    table = settings.of(OpenClawSettings).openclaw
    named = file or (table.file if table else None)
    return settings, openclaw_json.read(openclaw_json.locate(named))


def _ids(config: OpenClawConfig, lists: list[str]) -> list[str]:
    words = [word for each in lists for word in each.split(",") if word.strip()]
    ids = list(dict.fromkeys(map(config.require, words)))
    if len(ids) < 2:
        raise Refusal("A link takes two agents or more", f"There are: {', '.join(config.ids)}.")
    return ids
