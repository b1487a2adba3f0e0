"""The chat table. A command has its effect and returns the facts of its reply.

After a crash the same update comes again, so every effect here is safe to repeat under its key.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from actions import overview
from actions.base.clock import MINUTE
from actions.base.masking import mask
from actions.base.owner_paths import with_timeout
from actions.base.refusal import Refusal
from actions.catalogue.catalogue import BUILT_IN, SELF_TEST
from actions.catalogue.launch import Launch, Request, resume_key
from actions.jobs import schedules
from actions.ledger.change import find as find_entry
from actions.runs import drill, notices, questions, reconciler
from actions.runs.lookup import run_or_action
from bot.app import App
from bot.chat.parsing import keyword
from bot.notify.api import Place
from store import runs
from store.runs import Run

TOO_OLD = 5 * MINUTE


@dataclass(frozen=True, slots=True)
class Ask:
    words: list[str]
    key: str
    user: int
    place: Place
    age: float = 0
    skip: int = 0
    approves: str | None = None

    @property
    def who(self) -> str:
        return f"telegram {self.user}"

    @property
    def subject(self) -> str | None:
        """The one word that most commands may have after them."""
        return self.words[1] if self.words[1:] else None


@dataclass(frozen=True, slots=True)
class Reply:
    kind: str
    facts: dict[str, Any] = field(default_factory=dict)
    run: Run | None = None


@dataclass(frozen=True, slots=True)
class Command:
    handle: Callable[[App, Ask], Awaitable[Reply]]
    most_words: int | None = 0
    has_effect: bool = False
    can_be_typed: bool = True


async def obey(app: App, ask: Ask) -> Reply:
    name, *rest = ask.words
    command = COMMANDS[name]
    if command.most_words is not None and len(rest) > command.most_words:
        takes = "one word at most" if command.most_words else "no words"
        raise Refusal(
            "Unexpected word", f"{name} takes {takes} after it.", rest[command.most_words]
        )
    if earlier := await runs.by_request(app.store.read, ask.key):
        return Reply(notices.CARD, run=earlier)
    if ask.age > TOO_OLD and (command.has_effect or (name == "check" and rest)):
        return Reply("too_old", {"words": [*map(mask, ask.words)], "age": ask.age})
    return await command.handle(app, ask)


async def _run(app: App, ask: Ask) -> Reply:
    catalogue = app.settings.catalogue
    if ask.subject is None:
        allowed = [name for name, action in catalogue.actions.items() if action.allows(ask.user)]
        return _which_action(ask, allowed or [SELF_TEST])
    if keyword(ask.subject) in BUILT_IN:
        return await obey(app, replace(ask, words=[keyword(ask.subject), *ask.words[2:]]))
    name = _permitted(app, ask, catalogue.find(ask.subject))
    action, chosen = catalogue.actions[name], catalogue.choose(name, ask.words[2:])
    words = ["run", name, *chosen]
    await _check_the_confirmation(app, ask, name)
    if open_choices := list(action.choices.items())[len(chosen) :]:
        choice, values = open_choices[0]
        facts = {"words": words, "choice": choice, "values": values, "skip": ask.skip}
        return Reply("which_choice", facts)
    if action.confirm and ask.approves is None:
        return await _confirm(app, name, words)
    return await _start(app, ask, catalogue.launch(name, chosen), ask.key)


async def _resume(app: App, ask: Ask) -> Reply:
    earlier = await _controlled_run(app, ask)
    if resumed := await runs.by_request(app.store.read, resume_key(earlier)):
        return _card(resumed, "resumed")
    launch = await with_timeout(app.resumed, earlier)
    await _check_the_confirmation(app, ask, launch.name)
    if launch.action.confirm and ask.approves is None:
        return await _confirm(app, launch.name, ["resume", earlier.run_id])
    return await _start(app, ask, launch, resume_key(earlier))


async def _answer(app: App, ask: Ask) -> Reply:
    run, (question, word) = await _controlled_run(app, ask), ask.words[2:]
    catalogue = app.settings.catalogue
    await with_timeout(questions.answer, app.folder(run), run, word, catalogue, question)
    return _note("answered")


async def _confirm(app: App, name: str, words: list[str]) -> Reply:
    about, digest = app.settings.actions[name].description, await _digest(app, name)
    return Reply("confirm", {"words": words, "about": about, "digest": digest})


async def _check_the_confirmation(app: App, ask: Ask, name: str) -> None:
    if ask.approves and ask.approves != await _digest(app, name):
        raise Refusal(f"{name} has changed since I asked", "That confirmation is void. Ask again.")


async def _digest(app: App, name: str) -> str | None:
    return await with_timeout(app.settings.catalogue.declared.digest, name)


async def _self_test(app: App, ask: Ask) -> Reply:
    launch = app.settings.catalogue.launch(_permitted(app, ask, SELF_TEST))
    return await _start(app, ask, launch, ask.key)


async def _start(app: App, ask: Ask, launch: Launch, key: str) -> Reply:
    request = Request("chat", key, ask.place.chat, ask.place.topic)
    triggered = await app.runner.start_soon(launch, request)
    if not triggered.is_new:
        return _card(triggered.run, "overlap")
    return Reply(notices.CARD, run=triggered.run)


async def _failure_test(app: App, ask: Ask) -> Reply:
    held = await drill.hold(app.store, ask.key)
    facts = {"runs": [run.number for run in held.runs], "alerts": held.alerts}
    return Reply("drill", facts | {"repeat_alerts": held.repeat_alerts})


async def _status(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        return Reply("status", {"skip": ask.skip})
    found = await run_or_action(app.store.read, app.settings.catalogue, _as_declared(ask.subject))
    return (
        Reply("record", run=found) if isinstance(found, Run) else Reply("idle", {"action": found})
    )


async def _check(app: App, ask: Ask) -> Reply:
    if ask.subject and keyword(ask.subject) != "--mark-failed":
        raise Refusal("Unexpected word", "check takes only --mark-failed after it.", ask.subject)
    found = await overview.check(app.store, mark_failed=ask.subject is not None)
    troubled = [*found.newly_failed, *(finding.run for finding in found.overdue)]
    facts = {"checked": len(found.findings), "runs": [run.number for run in troubled]}
    return Reply("check", facts | {"stalled": len(found.newly_stalled)})


async def _work(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        return Reply("work", {"skip": ask.skip})
    return Reply("work", {"entry": (await find_entry(app.store.read, ask.subject)).number})


async def _log(app: App, ask: Ask) -> Reply:
    """Without an id, the newest open run, or else the one that ended last."""
    if ask.subject:
        return Reply(ask.words[0], run=await app.named_run(_as_declared(ask.subject)))
    db = app.store.read
    candidates = (await runs.still_open(db))[-1:] or await runs.latest_ended(db, 1)
    if not candidates:
        raise Refusal("There are no runs yet", "Start one first: see /help.")
    return Reply("log", run=candidates[0])


async def _cancel(app: App, ask: Ask) -> Reply:
    if ask.subject is None:
        if not await runs.still_open(app.store.read):
            return _note("no runs")
        return Reply("which_run", {"skip": ask.skip})
    run = await _controlled_run(app, ask)
    if not run.is_open:
        return _card(run, "ended")
    await app.runner.cancel(run, ask.who)
    return Reply(notices.CARD, {"while_open": "stopping"}, run)


async def _extend(app: App, ask: Ask) -> Reply:
    run = await _controlled_run(app, ask)
    if not run.is_open:
        return _card(run, "ended")
    await app.runner.extend(run, ask.who, ask.key)
    return Reply(notices.CARD, {"while_open": "extending"}, run)


async def _pause(app: App, ask: Ask) -> Reply:
    catalogue, pausing = app.settings.catalogue, ask.words[0] == "pause"
    if ask.subject is None:
        times = await schedules.upcoming(app.store.read, app.settings.schedules, 0)
        names = [time.action for time in times if time.paused != pausing]
        return _which_action(ask, names) if names else _note(f"no {ask.words[0]}")
    name = _permitted(app, ask, catalogue.find(ask.subject))
    await schedules.set_paused(app.store, catalogue, name, pausing)
    return Reply("schedule", {"action": name})


async def _help(app: App, ask: Ask) -> Reply:
    return Reply("help")


async def _decline(app: App, ask: Ask) -> Reply:
    return _note("declined")


def _as_declared(word: str) -> str:
    """A phone's `Self_test` is the built-in `self-test`."""
    return keyword(word) if keyword(word) in BUILT_IN else word


async def _controlled_run(app: App, ask: Ask) -> Run:
    run = await app.named_run(_as_declared(ask.words[1]))
    owner = await runs.by_number(app.store.read, run.parent or 0) or run
    _permitted(app, ask, owner.action)
    return (await reconciler.reconcile_one(app.store, run, mark_failed=False)).run


def _permitted(app: App, ask: Ask, name: str) -> str:
    if not app.settings.actions.get(name, app.settings.defaults).allows(ask.user):
        remedy = "Its operators are listed in the settings."
        raise Refusal(f"You are not an operator of {name}", remedy)
    return name


def _which_action(ask: Ask, names: list[str]) -> Reply:
    return Reply("which_action", {"verb": ask.words[0], "names": names, "skip": ask.skip})


def _card(run: Run, remark: str) -> Reply:
    return Reply(notices.CARD, {"remark": remark}, run)


def _note(about: str) -> Reply:
    return Reply("note", {"about": about})


COMMANDS = {
    "self-test": Command(_self_test, has_effect=True),
    "failure-test": Command(_failure_test, has_effect=True),
    "status": Command(_status, 1),
    "check": Command(_check, 1),
    "work": Command(_work, 1),
    "run": Command(_run, None, has_effect=True),
    "cancel": Command(_cancel, 1, has_effect=True),
    "log": Command(_log, 1),
    "pause": Command(_pause, 1, has_effect=True),
    "unpause": Command(_pause, 1, has_effect=True),
    "help": Command(_help),
    "start": Command(_help, 1),  # A link to the bot, such as init's, may carry a word.
    "transcript": Command(_log, 1, can_be_typed=False),
    "extend": Command(_extend, 1, can_be_typed=False),
    "resume": Command(_resume, 1, can_be_typed=False),
    "answer": Command(_answer, 3, can_be_typed=False),
    "decline": Command(_decline, can_be_typed=False),
}
TYPED = {name for name, command in COMMANDS.items() if command.can_be_typed}
