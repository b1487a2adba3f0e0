"""Who may do what. On a fleet's machine, what the hub may do is decided here and nowhere else."""

from actions.base.refusal import Refusal
from actions.catalogue.catalogue import BUILT_IN, guards_of_steps
from actions.runs import reconciler
from bot.app import App
from bot.commands.contract import Command, Request
from store import runs
from store.runs import Run


def is_an_operator(app: App, request: Request) -> bool:
    """A machine that lists no operators accepts the hub's."""
    own = app.settings.telegram.operators
    if request.via is None:
        return request.is_local or request.user in own
    return request.via.may_act and (not own or request.user in own)


def check_may_ask(app: App, command: Command, request: Request) -> None:
    if command.only_looks_with(request.words):
        return
    if request.via and not command.open_to_a_hub:
        raise Refusal("That is not open to the hub", "Use this machine's terminal.", command.name)
    if not is_an_operator(app, request):
        if request.via and request.via.may_act:
            remedy = "They are listed in its settings, as telegram.operators."
            raise Refusal("You are not an operator of this machine", remedy)
        raise Refusal("You may only look", "An operator can do that. For what you can, see /help.")


def permitted(app: App, request: Request, action: str, *, controls_it: bool = True) -> str:
    """Return the action's name, or refuse. To mute or dismiss an action is not to control it."""
    if request.via and controls_it and not is_remote(app, action):
        remedy = "Only an action with remote = true in this machine's settings is."
        raise Refusal(f"{action} is not open to the hub", remedy)
    declared = app.settings.actions.get(action, app.settings.defaults)
    if not (request.is_local or declared.allows(request.user)):
        remedy = "Its operators are listed in the settings."
        raise Refusal(f"You are not an operator of {action}", remedy)
    return action


async def controlled_run(app: App, request: Request) -> Run:
    """The latest attempt of the run that the request names, if its sender may control that."""
    run = await app.named_run(request.words[1])
    permitted(app, request, (await runs.root_of(app.store.read, run)).action)
    if not request.is_local:  # The terminal must be able to stop a run that has filled the disk.
        run = (await reconciler.reconcile_one(app.store, run, mark_failed=False)).run
    return await runs.latest_attempt(app.store.read, run)


def guarding_pipelines(app: App, request: Request, action: str) -> list[str]:
    """For a step that is asked for by itself. Only an operator of them all may do that."""
    app.settings.catalogue.check_it_runs_alone(action)
    pipelines = [] if request.is_local else guards_of_steps(app.settings.actions).get(action, [])
    return [permitted(app, request, pipeline, controls_it=False) for pipeline in pipelines]


def offered_to(app: App, request: Request) -> list[str]:
    return [
        name
        for name, action in app.settings.actions.items()
        if action.allows(request.user) and (action.remote or not request.via)
    ]


def is_remote(app: App, action: str) -> bool:
    """An `exec` is no action, whatever `[defaults]` says."""
    declared = app.settings.actions.get(action)
    return declared.remote if declared else action in BUILT_IN
