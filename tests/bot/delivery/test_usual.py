import re
from dataclasses import replace

import pytest

from actions.health import usual
from store.jobs import Job, Success
from tests.bot.chat.cast import labels
from tests.rig.history import remember
from tests.rig.machine import until, wait_for
from tests.rig.records import a_run
from tests.rig.running import finish


@pytest.mark.parametrize(
    ("seconds", "warns", "frozen"),
    [
        ([100] * 2, True, (None, None, None)),
        ([100] * 3, True, (100, None, None)),
        ([100] * 4, True, (100, None, None)),
        ([100, 100, 100, 1, 9000], True, (100, 300, 900)),
        ([1] * 5, True, (1, 60, 900)),
        ([100] * 5, False, (100, None, None)),
    ],
)
def test_what_a_run_is_held_to(seconds, warns, frozen):
    successes = [Success(number, each, 900, None) for number, each in enumerate(seconds, 1)]
    run = usual.with_norms(a_run(), Job("job", "job", "job", "action"), successes, warns=warns)
    assert (run.usual_seconds, run.slow_after, run.usual_bytes) == frozen


def test_small_is_under_a_third():
    run = a_run(usual_bytes=900)
    sizes = (None, 299, 300)
    assert [usual.is_small(replace(run, proof_bytes=n)) for n in sizes] == [False, True, False]


@pytest.mark.parametrize("sharing", ["tail", "none"])
async def test_a_running_card_says_what_is_usual_and_how_far_it_is(
    machine, app, serve_here, sharing
):
    script = "printf 'begun\\n10%%\\r40%%'; sleep 600"
    machine.action("backup", script, f"share_output = '{sharing}'\nheartbeat = 1")
    await remember(app.store, "backup", "PPP", [360] * 3)
    serve_here()
    card = machine.ask("/run backup", "backup-4 started")
    # It is edited at the first heartbeat after 5 s.
    wait_for(lambda: re.search(r"· ([5-9]|\d\d) s, usually 6 min", card.text))
    assert card.code() == (["40%"] if sharing == "tail" else [])


async def test_a_slow_run_warns_once_and_still_passes(machine, app, serve_here, monkeypatch):
    monkeypatch.setattr(usual, "MINUTE", 1)
    machine.action("hushed", until("go"), "warn_unusual = false")
    machine.action("backup", until("go"), "heartbeat = 0.2")
    for job in ("hushed", "backup"):
        await remember(app.store, job, "PPPPP", [0.2] * 5)
    serve_here()
    machine.ask("/run hushed", "started")
    machine.ask("/run backup", "backup-12 is slow", "usually takes 0.2 s")
    status = machine.ask("/status", "1 stuck", "backup stuck: backup-12 is slow")
    assert labels(status) == ["backup-12", "hushed-11", "Jobs"]
    machine.touch("go")
    machine.api.wait_message("backup-12 completed")
    machine.drain()
    assert len(machine.api.matching("is slow:")) == 1


async def test_a_backup_that_shrank_warns_once_and_still_passes(machine, app, serve_here):
    dump = "head -c $(cat size) /dev/zero > $0.gz"
    for name, more in {"backup": "", "hushed": "warn_unusual = false"}.items():
        machine.action(name, dump.replace("$0", name), f"proof.files = ['{name}.gz']\n{more}")
    for size in [9000] * 5 + [2999, 2000]:
        (machine.home / "size").write_text(str(size))
        for name in ("backup", "hushed"):
            assert (await finish(app, name)).state == "completed"
    serve_here()
    machine.drain()
    [warning] = machine.api.matching("small")
    assert "backup-13 passed, but its proof files are small: 2 kB, usually 9 kB" in warning.text
    assert machine.problems() == [("shrunk", "backup")]
