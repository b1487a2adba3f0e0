"""`/run all:upgrade`: always confirmed, and the confirmation names the machines."""

from actions.base import clock
from actions.base.refusal import Refusal
from actions.fleet import rollouts
from actions.fleet.packets import Request
from actions.fleet.rollouts import RolloutCard, RolloutEnded
from bot.app import App
from bot.chat.confirmation import Confirm
from bot.chat.registry import Command
from bot.chat.replies import Ask, Remark, Reply
from bot.delivery.compose import Composed, Draft, reader
from bot.fleet import rollout_texts as texts
from bot.fleet.settings import Fleet
from store import fleet
from store.fleet import Rollout


async def ask_for(app: App, ask: Ask, settings: Fleet) -> Reply:
    if await fleet.get_rollout(app.store.read, ask.key):
        return Reply(RolloutCard())
    proposal = await rollouts.propose(app.store.read, ask.words[1:])
    if ask.approves is None:
        about = texts.about(proposal, settings.parallel)
        return Reply(Confirm(ask.words, about, proposal.digest, proposal.step_of or None))
    if ask.approves != proposal.digest:
        raise Refusal("The machines have changed since I asked", "Nothing was started. Ask again.")
    wish = Request(words=proposal.words, user=ask.user, first_name=ask.first_name).model_dump()
    place = ask.place.chat, ask.place.topic
    async with app.store.write() as tx:
        await fleet.add_rollout(
            tx, Rollout(ask.key, wish, proposal.targets, clock.now().at, *place)
        )
    return Reply(RolloutCard())


@Command("halt", most_words=1, can_be_typed=False)
async def _halt(app: App, ask: Ask) -> Reply:
    async with app.store.write() as tx:
        await fleet.stop_rollout(tx, ask.words[1])
    return Reply(Remark("halted"))


@reader(RolloutCard)
async def _card(d: Draft, _: RolloutCard) -> Composed:
    rollout = await fleet.get_rollout(d.app.store.read, d.notice.episode)
    is_overtaken = rollout and rollout.ended_at and not d.notice.message_id
    return texts.card(rollout) if rollout and not is_overtaken else None


@reader(RolloutEnded)
async def _result(d: Draft, _: RolloutEnded) -> Composed:
    rollout = await fleet.get_rollout(d.app.store.read, d.notice.episode)
    return texts.result(rollout) if rollout else None
