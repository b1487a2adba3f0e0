"""Verbs for agents and pipelines: resume a run, and answer one that asks."""

from typing import Annotated

import typer

from actions.catalogue.launch import Request, resume_key
from actions.runs import questions, waiting
from bot.app import App
from bot.settings import last_good
from bot.terminal import completion, panels
from bot.terminal.elsewhere import on_a_machine
from bot.terminal.starting import WaitFlag, Yes, confirmed, supervise
from bot.terminal.verb import Json, note_in_audit, with_app

verbs = typer.Typer()

RunId = Annotated[str, typer.Argument(metavar="ID", autocompletion=completion.ACTION)]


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


verbs.command("resume", rich_help_panel=panels.AGENTS)(with_app(resume, load=last_good.as_written))
verbs.command("answer", rich_help_panel=panels.AGENTS)(with_app(answer, load=last_good.as_written))
