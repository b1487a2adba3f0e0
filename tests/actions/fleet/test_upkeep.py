import sys
import time

from actions.base.durations import DAY
from actions.runs import retention
from store import fleet
from store.fleet import Forwarded, Machine, Rollout

UPKEEP = "actions.fleet.upkeep"


async def test_pruning_does_not_load_a_fleet_that_has_no_rows(app, monkeypatch):
    monkeypatch.delitem(sys.modules, UPKEEP, raising=False)
    await retention.prune(app.store, DAY, time.time())
    assert UPKEEP not in sys.modules


async def test_the_rows_of_a_fleet_that_is_no_longer_in_use_are_pruned(app):
    db, old = app.store.read, time.time() - 9 * DAY
    async with app.store.write() as tx:
        await fleet.add_machine(tx, Machine("web1", "password"))
        await fleet.make_claim(tx, "old", old)
        await fleet.add_rollout(tx, Rollout("old", {}, {}, old, ended_at=old))
        for key in ("old", "open"):
            await fleet.add_request(tx, Forwarded(key, "web1", {}, False, old, 0, "boot"))
        await fleet.settle_request(tx, "old", "expired")
    assert "fleet" not in await app.features()
    await retention.prune(app.store, DAY, time.time())
    for get in (fleet.get_claim, fleet.get_rollout, fleet.get_request):
        assert await get(db, "old") is None
    assert await fleet.get_request(db, "open")
