import pytest

from actions.base.clock import Moment
from actions.base.refusal import Refusal
from actions.fleet import rollouts
from store import fleet
from store.fleet import Rollout


@pytest.mark.parametrize(
    ("awake_at", "asked"), [([1000, 1250, 1500], ["web2"]), ([1000], [])], ids=["up", "down"]
)
async def test_a_hub_that_was_down_for_long_starts_no_more(hub, awake_at, asked):
    async def advance(at):
        await rollouts.advance(hub.store, 1, Moment(at, at, "boot"))

    async with hub.store.write() as tx:
        await fleet.add_rollout(tx, Rollout("key", {}, {"web1": None, "web2": None}, 1000))
    for at in awake_at:
        await advance(at)
    async with hub.store.write() as tx:
        await fleet.settle_request(tx, "key web1", "answered", {"run": {"state": "completed"}})
    await advance(1600)
    assert [each.machine for each in await fleet.open_requests(hub.store.read)] == asked
    rollout = await fleet.get_rollout(hub.store.read, "key")
    assert (rollout.at("completed"), bool(rollout.ended_at)) == (["web1"], not asked)


@pytest.mark.parametrize(("attempt", "asked"), [(1, ["web2"]), (2, [])], ids=["skip", "retry"])
async def test_a_skip_halts_the_others_only_after_a_failed_attempt(hub, attempt, asked):
    async with hub.store.write() as tx:
        await fleet.add_rollout(tx, Rollout("key", {}, {"web1": None, "web2": None}, 1000))
    await rollouts.advance(hub.store, 1, Moment(1000, 1000, "boot"))
    run = {"state": "cancelled", "failure_reason": "skipped", "attempt": attempt}
    async with hub.store.write() as tx:
        await fleet.settle_request(tx, "key web1", "answered", {"run": run})
    await rollouts.advance(hub.store, 1, Moment(1001, 1001, "boot"))
    assert [each.machine for each in await fleet.open_requests(hub.store.read)] == asked


async def test_every_machine_offers_the_self_test_and_no_other_built_in_command(hub):
    proposal = await rollouts.propose(hub.store.read, ["all:self_test"])
    assert [*proposal.targets] == ["web1", "web2", "web3"]
    for word in ("all:", "all:status"):
        with pytest.raises(Refusal, match="takes an action or self-test"):
            await rollouts.propose(hub.store.read, [word])
