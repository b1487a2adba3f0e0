"""/run starts an action, after asking for what is still open, and /resume goes on with a run."""

from dataclasses import replace

from actions.base.owner_paths import with_timeout
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import BUILT_IN, SELF_TEST, step_names
from actions.catalogue.launch import resume_key
from actions.catalogue.offers import skipped_clean_ups
from actions.fleet.rollouts import is_for_all
from actions.results import cleaning, offered
from actions.runs.lookup import find_run
from actions.runs.notices import Card
from bot.app import App
from bot.chat import confirmation
from bot.chat.control import controlled_run, start
from bot.chat.parsing import keyword
from bot.chat.registry import Command, MenuLine, obey
from bot.chat.replies import Ask, Remark, Reply, WhichAction
from bot.chat.rights import guarding_pipelines, offered_to, permitted
from bot.delivery.compose import Draft, reader
from bot.fleet import rollouts, routing
from bot.fleet.settings import FleetSettings
from bot.texts import replies
from bot.texts.message import Message, line, message
from store import runs, steps
from store.outbox import Notice
from store.runs import Run, State

_RUNS_SEARCHED = 200


class WhichChoice(Notice, kind="which_choice"):
    words: list[str]
    choice: str
    values: list[str]
    skip: int
    refused: list[str] | None = None


reader(WhichChoice)(
    lambda d, n: replies.which_choice(n.words, n.choice, n.values, n.skip, n.refused or [])
)


@Command("run", MenuLine(5, "start an action", comes_first=True), most_words=None, has_effect=True)
async def _run(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        hidden = step_names(app.settings.actions)
        own = [name for name in offered_to(app, ask) if name not in hidden]
        theirs, unlisted = await routing.on_offer(app)
        return Reply(WhichAction("run", [*own, *theirs] or [SELF_TEST], ask.skip, unlisted))
    if (table := app.settings.of(FleetSettings).fleet) and is_for_all(ask.subject):
        return await rollouts.ask_for(app, ask, table)
    if keyword(ask.subject) in BUILT_IN:
        return await obey(app, replace(ask, words=[keyword(ask.subject), *ask.words[2:]]))
    return await _ask_for(app, ask, ask.words[1:])


@Command("offer", most_words=None, has_effect=True, can_be_typed=False)
async def _offer(app: App, ask: Ask) -> Reply:
    """As /run, for the run that its first word names: on its branch, or as its clean-up."""
    source = await find_run(app.store.read, ask.words[1])
    holder = await _holder_of_the_branch(app, source)
    if holder.report.is_discarded or await cleaning.is_superseded(app.store.read, holder):
        raise Refusal(f"The branch of {holder.run_id} is gone", "Nothing was started.")
    return await _ask_for(app, ask, ask.words[2:], source)


async def _ask_for(app: App, ask: Ask, asked: list[str], source: Run | None = None) -> Reply:
    name = permitted(app, ask, app.settings.catalogue.find(asked[0]))
    outcome = await _outcome_to_clean_up(app, ask, name, source) if source else None
    step_of = [] if outcome else guarding_pipelines(app, ask, name)
    catalogue = await app.catalogue_for(name)
    action, chosen = catalogue.actions[name], catalogue.choose(name, asked[1:])
    words = [*(["offer", source.run_id] if source else ["run"]), name, *chosen]
    await confirmation.check(app, ask, name)
    if open_choices := list(action.choices.items())[len(chosen) :]:
        choice, values = open_choices[0]
        return Reply(WhichChoice(words, choice, [*values], ask.skip, [*catalogue.refused.values()]))
    if ask.turns_a_page:
        raise Refusal("That list is out of date", "Send the command again.")
    if (action.confirm or step_of) and ask.approves is None:
        return await confirmation.request(app, name, words, step_of)
    launch = replace(catalogue.unguarded_launch(name, chosen), outcome=outcome)
    if source is None:
        return await start(app, ask, launch, ask.key)
    if source.report.branch or not launch.outcome:
        holder = await _holder_of_the_branch(app, source)
        on = await with_timeout(offered.branch_of, app.folder(holder), holder)
        launch = await with_timeout(offered.aimed, catalogue, launch, on)
    # A run of it that is under way is for something else, so this one waits for its turn.
    return await start(app, ask, launch, ask.key, queues=True)


async def _outcome_to_clean_up(app: App, ask: Ask, name: str, source: Run) -> State | None:
    """A clean-up that its pipeline has skipped is run in that pipeline's name."""
    plan = await steps.with_children(app.store.read, source.number)
    if name not in skipped_clean_ups(source, plan):
        return None
    permitted(app, ask, source.action, controls_it=False)
    return source.state


async def _holder_of_the_branch(app: App, run: Run) -> Run:
    return await runs.by_number(app.store.read, run.report.offered_by or 0) or run


@Command("decline", can_be_typed=False)
async def _decline(app: App, ask: Ask) -> Reply:
    return Reply(Remark("declined"))


class WhichToResume(Notice, kind="which_to_resume"):
    skip: int


async def _has_more_than_commands(app: App) -> bool:
    return any(not action.argv for action in app.settings.actions.values())


_MENU = MenuLine(45, "continue a run", _has_more_than_commands)


@Command("resume", _MENU, most_words=1, has_effect=True)
async def _resume(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        return Reply(WhichToResume(ask.skip))
    earlier = await controlled_run(app, ask)
    if resumed := await runs.by_request(app.store.read, resume_key(earlier)):
        return Reply(Card("resumed"), resumed)
    if earlier.is_open:
        return Reply(Card("overlap"), earlier)
    launch = await with_timeout(app.resumed, earlier)
    await confirmation.check(app, ask, launch.name)
    step_of = guarding_pipelines(app, ask, launch.name)
    if (launch.action.confirm or step_of) and ask.approves is None:
        return await confirmation.request(app, launch.name, ["resume", earlier.run_id], step_of)
    return await start(app, ask, launch, resume_key(earlier))


@reader(WhichToResume)
async def _word(d: Draft, which: WhichToResume) -> Message:
    if stopped := await _resumable(d.app):
        return replies.which_run(stopped, "resume", which.skip)
    return message(line("No run can be resumed."))


async def _resumable(app: App) -> list[Run]:
    db = app.store.read
    return [
        run
        for run in await runs.latest_ended(db, _RUNS_SEARCHED)
        if run.can_be_resumed and not await runs.by_request(db, resume_key(run))
    ]
