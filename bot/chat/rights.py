"""Who may do what. On a fleet's machine, what the hub may do is decided here and nowhere else."""

from collections.abc import Sequence

from actions.base.refusal import Refusal
from actions.base.values import as_number
from actions.catalogue.catalogue import BUILT_IN, guards_of_steps
from bot.app import App
from bot.chat.replies import Ask
from store import runs

FOR_THE_HUB = {
    *BUILT_IN,
    "run",
    "offer",
    "decline",
    "keep",
    "mute",
    "unmute",
    "dismiss",
    "pause",
    "unpause",
}
CONTROL_A_RUN = {"cancel", "extend", "answer", "resume", "discard"}
"""With the commands that only look, these two are all that a hub can ask for."""


def is_an_operator(app: App, ask: Ask) -> bool:
    """A machine that lists no operators accepts the hub's."""
    own = app.settings.telegram.operators
    if ask.via is None:
        return ask.user in own
    return ask.via.may_act and (not own or ask.user in own)


def permitted(app: App, ask: Ask, name: str, *, controls_it: bool = True) -> str:
    """Whoever only mutes or dismisses an action does not control it."""
    if ask.via and controls_it and not _is_remote(app, name):
        raise Refusal(
            f"{name} is not open to the hub",
            "Only an action with remote = true in this machine's settings is.",
        )
    if not app.settings.actions.get(name, app.settings.defaults).allows(ask.user):
        remedy = "Its operators are listed in the settings."
        raise Refusal(f"You are not an operator of {name}", remedy)
    return name


def guarding_pipelines(app: App, ask: Ask, name: str) -> list[str]:
    """For a step that is asked for by itself. Only an operator of them all may do that."""
    app.settings.catalogue.check_it_runs_alone(name)
    pipelines = guards_of_steps(app.settings.actions).get(name, [])
    return [permitted(app, ask, pipeline, controls_it=False) for pipeline in pipelines]


def offered_to(app: App, ask: Ask) -> list[str]:
    actions = app.settings.actions.items()
    return [
        name for name, each in actions if each.allows(ask.user) and (each.remote or not ask.via)
    ]


async def is_open_to_the_hub(app: App, words: Sequence[str]) -> bool:
    """Of a button, which is left off if a press would only be refused."""
    match words:
        case ["run", name, *_] | ["offer", _, name, *_]:
            return _is_remote(app, name)
        case [verb, word, *_] if verb in CONTROL_A_RUN:
            db = app.store.read
            run = await runs.by_number(db, as_number(word) or 0) or await runs.by_id(db, word)
            return run is None or _is_remote(app, (await runs.root_of(db, run)).action)
    return True


def _is_remote(app: App, name: str) -> bool:
    """An `exec` is no action, whatever `[defaults]` says."""
    action = app.settings.actions.get(name)
    return action.remote if action else name in BUILT_IN
