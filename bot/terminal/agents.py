"""Verbs for agents and pipelines: start a cycle, resume a run, and answer one that asks."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from actions.agents.cycle.action import CycleAction, CycleLaunch
from actions.base.refusal import Refusal
from actions.catalogue.action import Proof
from actions.catalogue.launch import Request, resume_key
from actions.runs import questions, waiting
from bot.app import App
from bot.settings import last_good
from bot.terminal import completion, panels
from bot.terminal.elsewhere import on_a_machine
from bot.terminal.starting import Detach, WaitFlag, Yes, confirmed, supervise
from bot.terminal.verb import Json, note_in_audit, with_app

verbs = typer.Typer()

RunId = Annotated[str, typer.Argument(metavar="ID", autocompletion=completion.ACTION)]


async def cycle(
    app: App,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The task.")],
    agent: Annotated[
        str | None,
        typer.Option(help="For tiers that are not set: codex, claude, openclaw or yours."),
    ] = None,
    proof: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="It must exit 0 on the result.")
    ] = None,
    detach: Detach = False,
    as_json: Json = False,
) -> int:
    """Plan, work and review a task on a new branch of the repository in the current folder.

    Example: `runvigil cycle task.md --agent claude --proof "make test"`
    """
    try:
        check = Proof(command=None if proof is None else shlex.split(proof))
    except ValueError:
        raise Refusal("Not a command", 'Write one such as "make test".', proof) from None
    catalogue = app.settings.catalogue
    task, cwd = file.absolute(), Path.cwd()
    action = CycleAction.for_the_terminal(catalogue.declared, task, cwd, check, agent)
    launch = catalogue.ad_hoc(CycleLaunch, action)
    show = None if detach else (sys.stderr if as_json else sys.stdout).buffer
    asked = f"cycle {file.name}"
    return await supervise(app, launch, Request("exec"), asked, not detach, as_json, show)


async def resume(
    app: App, run_id: RunId, wait: WaitFlag = False, yes: Yes = False, as_json: Json = False
) -> int:
    """Continue an agent's session, or a pipeline or a cycle from where it stopped.

    Example: `runvigil resume handoff-7 --wait`
    """
    flags = {"wait": wait, "yes": yes, "as_json": as_json}
    if (exit_status := await on_a_machine(app, "resume", run_id, **flags)) is not None:
        return exit_status
    earlier = await waiting.look(app.runner, await app.named_run(run_id))
    launch = confirmed(app.resumed(earlier), yes)
    request = Request("terminal", resume_key(earlier))
    return await supervise(app, launch, request, f"resume {earlier.run_id}", wait, as_json)


async def answer(
    app: App, run_id: RunId, word: Annotated[str, typer.Argument(metavar="ANSWER")]
) -> int:
    """Answer the question that a run is waiting on. An agent's options go by number.

    Example: `runvigil answer handoff-7 yes`
    """
    if (exit_status := await on_a_machine(app, "answer", run_id, word)) is not None:
        return exit_status
    run = await waiting.look(app.runner, await app.named_run(run_id))
    run = await waiting.look(app.runner, await questions.asker(app.store.read, run))
    questions.answer(app.folder(run), run, word, app.settings.catalogue)
    await note_in_audit(app, f"answer {run.run_id} {word}", "answered")
    print(f"{run.run_id} has its answer: {word}")
    return 0


verbs.command("cycle", rich_help_panel=panels.AGENTS)(with_app(cycle, load=last_good.as_written))
verbs.command("resume", rich_help_panel=panels.AGENTS)(with_app(resume, load=last_good.as_written))
verbs.command("answer", rich_help_panel=panels.AGENTS)(with_app(answer, load=last_good.as_written))
