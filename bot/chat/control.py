"""Starting and controlling a run from the chat, for those who are its action's operators."""

from dataclasses import replace

from actions.catalogue.launch import Launch, Request
from actions.jobs.quieting import Asker
from actions.jobs.scope import Scope
from actions.runs import reconciler
from actions.runs.notices import Card
from bot.app import App
from bot.chat.parsing import as_declared
from bot.chat.replies import Ask, Reply
from bot.chat.rights import permitted
from store import runs
from store.runs import Run


async def start(app: App, ask: Ask, launch: Launch, key: str, *, queues: bool = False) -> Reply:
    request = Request("chat", key, ask.place.chat or None, ask.place.topic, queues=queues)
    launch = replace(launch, is_approved=ask.approves is not None)
    triggered = await app.runner.start_soon(launch, request)
    if not triggered.is_new:
        return Reply(Card("overlap"), triggered.run)
    return Reply(Card(), triggered.run)


async def controlled_run(app: App, ask: Ask) -> Run:
    run = await app.named_run(as_declared(ask.words[1]))
    owner = await runs.root_of(app.store.read, run)
    permitted(app, ask, owner.action)
    finding = await reconciler.reconcile_one(app.store, run, mark_failed=False)
    return await runs.latest_attempt(app.store.read, finding.run)


def asker_within(app: App, ask: Ask, scope: Scope, *, controls_it: bool = True) -> Asker:
    """Who asks for a mute or a pause, if they are an operator of all that it covers."""
    for action in scope.actions:
        permitted(app, ask, action, controls_it=controls_it)
    name = f"{ask.first_name[:30]} ({ask.user})" if ask.user else ask.who
    if ask.via:
        return Asker(name, ask.key, [] if ask.via.is_from_the_alert_chat else [None])
    return Asker(name, ask.key, app.settings.telegram.others(ask.place.chat, ask.place.topic))
