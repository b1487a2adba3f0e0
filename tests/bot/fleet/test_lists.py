from bot.texts import jobs
from store import machines


async def test_a_page_made_of_the_first_jobs_is_that_of_the_whole_list(hub, machine):
    async with hub.store.write() as tx:
        await machines.note_silence(tx, "web2")
        for name in ("web1", "web2", "web3"):
            healths = enumerate(["ok", "new", "failing"] * 5)
            own = ((h, {"name": f"job{n}", "action": f"job{n}", "health": h}) for n, h in healths)
            await machines.put_report(tx, name, "job", own)
    (everything, _), view = await hub.jobs_everywhere(), hub.local_time()
    assert jobs.tally(everything).text == "45 jobs: 15 failing, 10 unknown, 10 ok, 10 new"
    for skip in range(50):
        first, others = await hub.jobs_everywhere(most=skip + jobs.PAGE)
        assert jobs.listing(first, view, skip, others) == jobs.listing(everything, view, skip)
