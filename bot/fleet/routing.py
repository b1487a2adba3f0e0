"""On a hub: passes a request that names a machine on to that machine, or to all of them."""

from dataclasses import replace

from actions.base import clock
from actions.base.refusal import Refusal
from actions.fleet import packets, rollouts, roster
from actions.fleet.requests import PassedOn
from actions.fleet.rollouts import RolloutCard
from bot.app import App
from bot.commands.contract import Command, Request
from bot.commands.dispatch import comes_too_late, too_old
from bot.commands.results import Confirm, Confirmation, Posted, Result
from bot.commands.rights import check_may_ask, is_an_operator
from bot.fleet import rollout_texts
from bot.fleet.settings import Fleet, FleetSettings
from store import fleet
from store.fleet import Forwarded, Rollout

_ASK_WHICH = [[name] for name in ("run", "cancel", "resume", "pause", "unpause")]
"""With no more words they only bring a list, which is not worth five minutes of waiting."""


async def route(app: App, command: Command, request: Request) -> Result | None:
    """None if the request names nothing but the hub's own."""
    settings = app.settings.of(FleetSettings).fleet
    if settings is None or not (command.can_be_typed or request.is_local):
        return None
    if command.name == "run" and rollouts.is_for_all(request.subject or ""):
        check_may_ask(app, command, request)
        return await _roll_out(app, settings, command, request)
    named, taken = _machine_first(command, request), app.settings.catalogue.taken_names
    if not (
        found := named.subject and await roster.resolve(app.store.read, named.words[1:], taken)
    ):
        return None
    machine, own = found
    theirs = replace(named, words=[command.name, *own])
    check_may_ask(app, command, theirs)
    if request.is_local:
        from bot.fleet import terminal  # Late: the service has no use for it.

        return await terminal.ask(app, machine, command, theirs, " ".join(named.words))
    # One that was passed on just before a crash may have run, however old it is by now.
    if comes_too_late(command, theirs) and not await fleet.get_request(app.store.read, request.key):
        return too_old(request)
    only_looks = command.only_looks_with(theirs.words) or theirs.words in _ASK_WHICH
    return await pass_on(app, request, machine, packets.Request(words=theirs.words), only_looks)


def _machine_first(command: Command, request: Request) -> Request:
    """The request with the machine that it may name at the start of its first word."""
    name, *given = request.words
    options = dict(request.options)
    has_a_name = given and not given[0].startswith("--")
    if ":" in options.get("run_id", "") and not has_a_name:
        if command.takes_names:  # status --id web1:a-1 is status web1:a-1
            given = [options.pop("run_id")]
        else:  # check --id web1:a-1 is check web1: --id a-1
            machine, _, options["run_id"] = options["run_id"].partition(":")
            given = [f"{machine}:", *given]
    elif has_a_name and not command.takes_names and ":" not in given[0]:
        given[0] += ":"  # self-test web1 is self-test web1:
    return replace(request, words=[name, *given], options=options)


async def pass_on(
    app: App, request: Request, machine: str, asked: packets.Request, only_looks: bool
) -> Result:
    """For a chat. A request's time counts from when it was sent, even if we were down then."""
    may_act = is_an_operator(app, request)
    who = {"user": request.user, "first_name": request.first_name, "may_act": may_act}
    now, age = clock.now(), 0 if only_looks else max(0, request.age)
    async with app.store.write() as tx:
        forwarded = Forwarded(
            request.key,
            (await roster.find_joined(tx, machine)).name,
            asked.model_copy(update=who).model_dump(exclude_defaults=True),
            only_looks,
            *(now.at - age, now.tick - age, now.boot),
            *(request.chat, request.topic, request.reply_to),
        )
        await fleet.add_request(tx, forwarded)
    return Posted(PassedOn())


async def _roll_out(app: App, settings: Fleet, command: Command, request: Request) -> Result:
    """A roll-out is always confirmed, and the confirmation names the machines."""
    if request.is_local:
        from bot.fleet import terminal  # Likewise.

        return await terminal.roll_out(app, settings, request)
    if comes_too_late(command, request):
        return too_old(request)
    if await fleet.get_rollout(app.store.read, request.key):
        return Posted(RolloutCard())
    proposal = await rollouts.propose(app.store.read, request.words[1:])
    if request.approves is None:
        about = rollout_texts.about(proposal, settings.parallel)
        asked = Confirm(request.words, about, proposal.digest, proposal.step_of or None)
        return Confirmation(asked, request.words[1:])
    if request.approves != proposal.digest:
        raise Refusal("The machines have changed since I asked", "Nothing was started. Ask again.")
    each = packets.Request(words=proposal.words, user=request.user, first_name=request.first_name)
    rollout = Rollout(request.key, each.model_dump(), proposal.targets, clock.now().at)
    async with app.store.write() as tx:
        await fleet.add_rollout(tx, replace(rollout, chat=request.chat, topic=request.topic))
    return Posted(RolloutCard())
