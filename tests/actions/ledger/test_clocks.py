"""An entry through a clock that is set back."""

import os

from actions.base import clock
from actions.base.durations import DAY
from actions.ledger import polling
from actions.ledger.watch_poller import WatchPoller


def write_now(file):
    file.write_text("The work.")
    os.utime(file, (clock.now().at,) * 2)
    return f"file:{file}"


async def test_new_evidence_is_not_taken_for_older_than_the_entry(work, tmp_path):
    await work.start()
    work.sleep(-DAY)
    work.wait(500)
    await work.update(write_now(tmp_path / "report.md"))
    work.wait(500)
    assert (await work.poll()).state == "active"


async def test_a_revived_entry_stalls_again_after_its_interval(work, tmp_path):
    await work.start()
    work.wait(601)
    assert (await work.poll()).state == "stalled"
    work.sleep(-DAY)
    assert (await work.update(write_now(tmp_path / "report.md"))).state == "active"
    work.wait(601)
    assert (await work.poll()).stalls == 2


async def test_a_probe_is_run_on_time(machine, work):
    machine.action("probe", "date +%N", "probe = true")
    await work.start("action:probe")
    await work.poll()
    before = len(machine.run_ids())
    work.sleep(-DAY)
    work.wait(301)
    await work.poll()
    assert len(machine.run_ids()) == before + 1


async def test_a_step_in_the_middle_of_a_round_stalls_nothing(work):
    class Slow(WatchPoller):
        async def poll(self, *given):
            work.sleep(-DAY)
            return {}

    await work.start()
    [entry] = await polling.poll_all(work.context, Slow())
    assert entry.state == "active"
