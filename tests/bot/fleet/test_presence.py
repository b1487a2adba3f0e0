from unittest.mock import Mock

from actions.fleet.presence import Presence
from bot.fleet.hub import Hub
from bot.fleet.settings import Fleet
from store import fleet


async def test_a_lowered_limit_waits_for_the_hellos_that_were_promised(hub):
    known, presence = await fleet.machines(hub.store.read), Presence()
    presence.after(0, known, 180)
    fallen = {}
    for second in range(1, 61):
        if second >= 30:
            presence.hear("web1")
            presence.hear("web2")
        for machine in presence.after(1, known, 10).silent:
            fallen.setdefault(machine.name, second)
    assert fallen == {"web3": 46}


async def test_a_limit_that_was_lowered_while_the_hub_was_down_waits_likewise(hub, monkeypatch):
    async def silent_within(seconds, silent_after):
        """From a start of the hub at which it hears nobody."""
        started = Hub(hub, lambda: None, lambda: None)
        settings = Fleet(listen="127.0.0.1:1", silent_after=silent_after)
        for second in range(1, seconds + 2):
            known = await fleet.machines(hub.store.read)
            monkeypatch.setattr("bot.fleet.hub.time", Mock(monotonic=Mock(return_value=second)))
            await started._update_presence(known, settings, 1)
        return sum(each.is_silent for each in await fleet.machines(hub.store.read))

    assert await silent_within(1, 180) == 0
    assert await silent_within(44, 10) == 0
    assert await silent_within(44, 10) == 0
    assert await silent_within(45, 10) == 3
    async with hub.store.write() as tx:
        await fleet.note_seen(tx, "web1", 1)
    assert await silent_within(10, 10) == 3


async def test_the_time_in_which_the_hub_was_frozen_is_not_silence(hub, monkeypatch):
    started = Hub(hub, lambda: None, lambda: None)
    settings = Fleet(listen="127.0.0.1:1", silent_after=10)
    silent = {}
    for second in (1, *range(3601, 3610)):
        known = await fleet.machines(hub.store.read)
        monkeypatch.setattr("bot.fleet.hub.time", Mock(monotonic=Mock(return_value=second)))
        await started._update_presence(known, settings, 1)
        silent[second] = sum(each.is_silent for each in await fleet.machines(hub.store.read))
    # The hour counts as two ticks, and eight more reach the limit.
    assert {second: count for second, count in silent.items() if count} == {3609: 3}
