"""A run whose transcript was pruned, in every view and in an export."""

from actions.base.durations import DAY
from tests.actions.runs.test_retention import prune_folders
from tests.rig.running import deliver, finish, start


async def test_an_actions_keep_prunes_folders_and_leaves_records_that_say_so(machine, app):
    machine.action("ping", "echo pong", "keep = '1d'\nshare_output = 'file'")
    machine.action("other", "true")
    machine.action("broken", "false", "keep = '1d'")
    machine.action("busy", "sleep 600", "keep = '1d'")
    for name in ("ping", "other", "broken"):
        await finish(app, name)
    await start(app, "busy")
    assert await prune_folders(app, DAY - 60) == [1, 2, 3, 4]
    assert await prune_folders(app, DAY + 60) == [2, 3, 4]
    await deliver(app)
    assert await prune_folders(app, DAY + 60) == [2, 4]

    [record] = machine.json("history", "ping")["records"]
    assert (record["state"], record["transcript_pruned"]) == ("completed", True)
    for words in ("log 1", "log 1 --follow", "status --id 1", "export out"):
        done = machine.run(*words.split())
        assert "was pruned" in done.stdout + done.stderr
    machine.serve()
    machine.ask("/log 1", "was pruned")
    machine.api.press_data("transcript 1")
    machine.drain()
    assert len(machine.api.matching("was pruned")) == 2
