"""The commands that start a run: run, resume, and the buttons that offer an action."""

from dataclasses import replace
from typing import Annotated

import typer

from actions.base.owner_paths import with_timeout
from actions.base.refusal import Refusal
from actions.catalogue import launch as launches
from actions.catalogue.catalogue import BUILT_IN, SELF_TEST, step_names
from actions.catalogue.launch import Launch, resume_key
from actions.catalogue.offers import skipped_clean_ups
from actions.results import cleaning, doubts, offered
from actions.results.doubts import Doubts
from actions.runs import waiting
from actions.runs.lookup import find_run
from actions.runs.notices import Card
from actions.runs.runner import Triggered
from bot.app import App
from bot.commands import completion, dispatch, panels
from bot.commands.contract import Argument, Command, MenuLine, Request, Verb
from bot.commands.results import (
    Confirm,
    Confirmation,
    Question,
    Result,
    RunResult,
    Until,
    remark,
)
from bot.commands.rights import controlled_run, guarding_pipelines, offered_to, permitted
from bot.settings import last_good
from bot.texts import replies
from bot.texts.message import line, message
from bot.views import views_of
from store import runs, steps
from store.runs import Run, State

RUN_ID = Argument("ID", completion.ACTION, required=True, may_be_built_in=True)

Wait = Annotated[bool, typer.Option("--wait", help="Return when it has ended.")]
Yes = Annotated[bool, typer.Option("--yes", help="Confirm without being asked.")]

_RUNS_SEARCHED = 200
_NO_DOUBTS = Doubts()
_AND = "+"
"""Joins the digest of an action and that of the cautions, in an approval."""


@Command(
    "run",
    [
        Argument("ACTION", completion.ACTION, required=True, may_be_built_in=True),
        Argument("CHOICE", completion.CHOICE, many=True),
    ],
    MenuLine(5, "start an action", comes_first=True),
    Verb(remote_options=("wait",), load=last_good.as_written),
    open_to_a_hub=True,
)
async def run(app: App, request: Request, *, wait: Wait = False, yes: Yes = False) -> Result:
    """Start a registered action, and return once its worker has started.

    Example: `runvigil run backup db --wait`
    """
    if request.subject is None:
        return await _which_action(app, request)
    if request.subject in BUILT_IN:
        if request.is_local and request.words[2:]:
            remedy = f"{request.subject} takes no choices."
            raise Refusal("Unexpected word", remedy, request.words[2])
        return await dispatch.carry_out(app, replace(request, words=request.words[1:], options={}))
    planned = await _plan(app, request, request.words[1:], yes)
    if isinstance(planned, Result):
        return planned
    return await start(app, request, planned, "ended" if wait else "started")


@Command("offer", can_be_typed=False, open_to_a_hub=True)
async def offer(app: App, request: Request) -> Result:
    """As run, for the run that the first word names: on its branch, or as its clean-up."""
    source = await find_run(app.store.read, request.words[1])
    holder = await _holder_of(app, source)
    if holder.report.is_discarded or await cleaning.is_superseded(app.store.read, holder):
        raise Refusal(f"The branch of {holder.run_id} is gone", "Nothing was started.")
    if isinstance(launch := await _plan(app, request, request.words[2:], False, source), Result):
        return launch
    if holder.report.branch and (source.report.branch or not launch.outcome):
        on = await with_timeout(offered.branch_of, app.folder(holder), holder)
        catalogue = await app.catalogue_for(launch.name)
        launch = await with_timeout(offered.aimed, catalogue, launch, on)
    # A run of it that is under way is for something else, so this one waits for its turn.
    return await start(app, request, launch, queues=True)


async def _holder_of(app: App, run: Run) -> Run:
    return await runs.by_number(app.store.read, run.report.offered_by or 0) or run


def _has_more_than_commands(app: App) -> bool:
    return any(not action.argv for action in app.settings.actions.values())


@Command(
    "resume",
    [RUN_ID],
    MenuLine(45, "continue a run", _has_more_than_commands),
    Verb(panels.AGENTS, remote_options=("wait",), load=last_good.as_written),
    open_to_a_hub=True,
)
async def resume(app: App, request: Request, *, wait: Wait = False, yes: Yes = False) -> Result:
    """Continue an agent's session, or a pipeline or a cycle from where it stopped.

    Example: `runvigil resume handoff-7 --wait`
    """
    if request.subject is None:
        return await _which_to_resume(app, request)
    earlier = await controlled_run(app, request)
    if request.is_local:
        earlier = await waiting.look(app.runner, earlier)
    until: Until = "ended" if wait else "started"
    if resumed := await runs.by_request(app.store.read, resume_key(earlier)):
        result = RunResult(resumed, until, Card("resumed"))
    elif earlier.is_open and request.chat is not None:
        result = RunResult(earlier, until, Card("overlap"))
    else:
        launch = await with_timeout(app.resumed, earlier)
        await _check_the_approval(app, request, launch.name)
        await _check_the_branch_of_an_offered_run(app, earlier)
        step_of = guarding_pipelines(app, request, launch.name)
        if (launch.action.confirm or step_of) and request.approves is None and not yes:
            return await _confirmation(app, launch, ["resume", earlier.run_id], step_of)
        launch = launch.confirmed() if yes else launch
        result = await start(app, request, launch, until, key=resume_key(earlier))
    return replace(result, audited=(f"resume {earlier.run_id}", _outcome(result)))


@Command("decline", can_be_typed=False, open_to_a_hub=True)
async def decline(app: App, request: Request) -> Result:
    return remark("declined")


async def start(
    app: App,
    request: Request,
    launch: Launch,
    until: Until = "started",
    *,
    key: str | None = None,
    queues: bool = False,
) -> RunResult:
    """No two runs have the same `key`. A request that may come again has its own by default."""
    launch = replace(launch, is_approved=launch.is_approved or request.approves is not None)
    if request.is_local:
        request.before_a_start()
        triggered = await app.runner.start(launch, launches.Request("terminal", key))
    else:  # Other requests wait for the service, so it returns once the run is recorded.
        place, limit = (request.chat, request.topic), request.via.until if request.via else None
        origin = launches.Request("chat", key or request.key, *place, queues=queues, until=limit)
        triggered = await app.runner.start_soon(launch, origin)
    return result_of(triggered, until, " ".join(["run", launch.name, *launch.choices]))


def result_of(triggered: Triggered, until: Until, asked: str) -> RunResult:
    result = RunResult(triggered.run, until, Card(None if triggered.is_new else "overlap"))
    return replace(result, audited=(asked, _outcome(result)))


def _outcome(result: RunResult) -> str:
    return f"{'started' if result.is_new else 'already running:'} {result.run.run_id}"


async def _plan(
    app: App, request: Request, asked: list[str], yes: bool, source: Run | None = None
) -> Launch | Result:
    """The launch that the words name, or else the question that is still open."""
    name = permitted(app, request, app.settings.catalogue.find(asked[0]))
    outcome = await _outcome_to_clean_up(app, request, name, source) if source else None
    step_of = [] if outcome else guarding_pipelines(app, request, name)
    catalogue = await app.catalogue_for(name)
    action, chosen = catalogue.actions[name], catalogue.choose(name, asked[1:])
    words = [*(["offer", source.run_id] if source else ["run"]), name, *chosen]
    holder = await _holder_of(app, source) if source else None
    doubted = await doubts.about(app.store, holder) if holder and not outcome else _NO_DOUBTS
    doubted.refuse_if_uncleared()
    await _check_the_approval(app, request, name, doubted)
    if not request.is_local and (open_choices := [*action.choices.items()][len(chosen) :]):
        (choice, values), refused = open_choices[0], [*catalogue.refused.values()]
        which = replies.which_choice(words, choice, values, request.skip, refused)
        return Question(which, label="which_choice")
    if request.turns_a_page:
        raise Refusal("That list is out of date", "Send the command again.")
    launch = replace(catalogue.unguarded_launch(name, chosen), outcome=outcome)
    if (action.confirm or step_of or doubted.cautioned) and request.approves is None and not yes:
        has_a_branch = not holder or bool(holder.report.branch)
        return await _confirmation(app, launch, words, step_of, doubted, has_a_branch)
    return launch.confirmed() if yes else launch


async def _outcome_to_clean_up(app: App, request: Request, name: str, source: Run) -> State | None:
    """A clean-up that its pipeline has skipped is run in that pipeline's name."""
    plan = await steps.with_children(app.store.read, source.number)
    if name not in skipped_clean_ups(source, plan):
        return None
    permitted(app, request, source.action, controls_it=False)
    return source.state


async def _check_the_branch_of_an_offered_run(app: App, earlier: Run) -> None:
    """Its resume may clear its own commits, but must not publish another run's."""
    if earlier.report.offered_by:
        doubted = await doubts.about(app.store, await _holder_of(app, earlier))
        if doubted.uncleared and doubted.uncleared.report.worktree != earlier.report.worktree:
            doubted.refuse_if_uncleared()


async def _confirmation(
    app: App,
    launch: Launch,
    words: list[str],
    step_of: list[str],
    doubted: Doubts = _NO_DOUBTS,
    has_a_branch: bool = True,
) -> Result:
    digest = await _digest(app, launch.name)
    digest = f"{digest or ''}{_AND}{doubted.digest}" if doubted.cautioned else digest
    about, cautions = launch.action.description, doubted.cautions or None
    asked = Confirm(words, about, digest, step_of or None, cautions, has_a_branch)
    return Confirmation(asked, [launch.name, *launch.choices])


async def _check_the_approval(
    app: App, request: Request, name: str, doubted: Doubts = _NO_DOUBTS
) -> None:
    """A yes holds for the action and the cautions as they were when the question was asked."""
    if not request.approves:
        return
    of_the_action, _, of_the_cautions = request.approves.partition(_AND)
    void = "That confirmation is void. Ask again."
    if of_the_action != (await _digest(app, name) or ""):
        raise Refusal(f"{name} has changed since I asked", void)
    if doubted.cautioned and of_the_cautions != doubted.digest:
        raise Refusal("There is a new caution since I asked", void)


async def _digest(app: App, name: str) -> str | None:
    return await with_timeout(app.settings.catalogue.declared.digest, name)


async def _which_action(app: App, request: Request) -> Result:
    hidden, unlisted = step_names(app.settings.actions), 0
    names = [name for name in offered_to(app, request) if name not in hidden]
    for view in await views_of(app):
        theirs, more = await view.actions()
        names, unlisted = [*names, *theirs], unlisted + more
    return which_action(app, request, names or [SELF_TEST], unlisted)


def which_action(app: App, request: Request, names: list[str], unlisted: int = 0) -> Result:
    known = app.settings.actions
    about = {name: known[name].description if name in known else None for name in names}
    which = replies.which_action(about, request.words[0], request.skip, unlisted)
    return Question(which, label="which_action")


async def _which_to_resume(app: App, request: Request) -> Result:
    db = app.store.read
    stopped = [
        each
        for each in await runs.latest_ended(db, _RUNS_SEARCHED)
        if each.can_be_resumed and not await runs.by_request(db, resume_key(each))
    ]
    none = message(line("No run can be resumed."))
    which = replies.which_run(stopped, "resume", request.skip) if stopped else none
    return Question(which, label="which_to_resume")
