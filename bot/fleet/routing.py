"""On a hub: passes a command that names a machine on to that machine."""

from actions.base import clock
from actions.fleet import rollouts, roster
from actions.fleet.packets import Request
from actions.fleet.requests import PassedOn
from bot.app import App
from bot.chat.replies import Ask, Reply
from bot.chat.rights import is_an_operator
from bot.fleet.settings import FleetSettings
from store import fleet
from store.fleet import Forwarded

_MOST_LISTED = 100
_TAKE_ONLY_A_MACHINE = ("self-test", "failure-test", "check")
_ASK_WHICH = [[verb] for verb in ("run", "cancel", "resume", "pause", "unpause")]
"""With no more words they only bring a list, which is not worth five minutes of waiting."""


async def addressee(app: App, ask: Ask) -> tuple[str, list[str]] | None:
    """The machine that the words name, if any, and the command as that machine knows it."""
    if app.settings.of(FleetSettings).fleet is None or ask.subject is None:
        return None
    if ask.words[0] == "run" and rollouts.is_for_all(ask.subject):
        return None
    verb, subject, *rest = ask.words
    if verb in _TAKE_ONLY_A_MACHINE and ":" not in subject:
        subject += ":"
    taken = app.settings.catalogue.taken_names
    if found := await roster.resolve(app.store.read, [subject, *rest], taken):
        return found[0], [verb, *found[1]]
    return None


async def on_offer(app: App) -> tuple[list[str], int]:
    """The machines' first actions, and the count of the rest. `/run web1` lists all of one's."""
    offers = (
        await fleet.reports(app.store.read, "offer") if app.settings.of(FleetSettings).fleet else []
    )
    whole = (offer for offer in offers if not offer.facts.get("is_a_step"))
    offered = sorted(f"{offer.machine}:{offer.facts['name']}" for offer in whole)
    return offered[:_MOST_LISTED], len(offered[_MOST_LISTED:])


async def pass_on(app: App, ask: Ask, machine: str, wish: Request, only_looks: bool) -> Reply:
    """Its time counts from when it was sent, which may have been while we were down."""
    who = {"user": ask.user, "first_name": ask.first_name, "may_act": is_an_operator(app, ask)}
    only_looks = only_looks or wish.words in _ASK_WHICH
    now, age = clock.now(), 0 if only_looks else max(0, ask.age)
    async with app.store.write() as tx:
        request = Forwarded(
            ask.key,
            (await roster.find_joined(tx, machine)).name,
            wish.model_copy(update=who).model_dump(exclude_defaults=True),
            only_looks,
            *(now.at - age, now.tick - age, now.boot),
            *(ask.place.chat, ask.place.topic, ask.reply_to),
        )
        await fleet.add_request(tx, request)
    return Reply(PassedOn())
