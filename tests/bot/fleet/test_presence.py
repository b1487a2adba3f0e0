from actions.fleet.presence import Presence
from store import machines


async def test_a_lowered_limit_waits_for_the_hellos_that_were_promised(hub):
    known, presence = await machines.everything(hub.store.read), Presence()
    presence.after(0, known, 180)
    fallen = {}
    for second in range(1, 61):
        if second >= 30:
            presence.hear("web1")
            presence.hear("web2")
        for machine in presence.after(1, known, 10).silent:
            fallen.setdefault(machine.name, second)
    assert fallen == {"web3": 46}
