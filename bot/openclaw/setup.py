"""The `openclaw` verbs, which set up agents to reach each other and to use runvigil.

Each imports what only it needs late, so that other verbs stay quick.
"""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.openclaw import config as openclaw_json
from actions.openclaw.config import OpenClawConfig
from actions.openclaw.relay.route import router_of
from bot import records
from bot.app import App
from bot.commands import panels
from bot.openclaw.settings import OpenClawSettings
from bot.settings import last_good
from bot.settings.model import Settings
from bot.setup.diagnosis import Diagnosis, summary
from bot.terminal.verb import Json, duration_option, with_app
from bot.texts.message import counted

verbs = typer.Typer(
    name="openclaw",
    rich_help_panel=panels.OPENCLAW,
    help="Set up OpenClaw's agents to reach each other and to use runvigil.",
)

File = Annotated[
    Path | None, typer.Option("--file", metavar="FILE", help="OpenClaw's openclaw.json.")
]


@verbs.command()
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


@verbs.command()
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


@verbs.command()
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


verbs.command("verify")(with_app(verify, load=last_good.as_written))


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
