from contextlib import closing

from actions.keeper.transcript import GAP, Transcript
from actions.runs.output import Follower
from store.pinned import PinnedFolder
from tests.rig.running import finish

LIMIT = 1600
LINES = [f"{n:09}\n".encode() for n in range(2000)]


async def transcript_and_follower(machine, app):
    machine.configure(top=f"transcript_limit = {LIMIT}")
    machine.action("job", "true")
    folder = app.folder(await finish(app, "job"))
    return Transcript(PinnedFolder(str(folder.path)), LIMIT), closing(Follower(folder))


async def test_a_follower_that_keeps_up_sees_every_byte_once_through_the_cuts(machine, app):
    transcript, following = await transcript_and_follower(machine, app)
    seen = b""
    with following as follower:
        for start in range(0, len(LINES), 50):
            transcript.write(b"".join(LINES[start : start + 50]))
            seen += b"".join(follower.news())
    assert (seen, follower.left_out) == (b"".join(LINES), 0)


async def test_a_follower_that_falls_behind_is_told_how_much_it_missed(machine, app):
    transcript, following = await transcript_and_follower(machine, app)
    whole = b"".join(LINES)
    with following as follower:
        transcript.write(whole)
        seen = b"".join(follower.news())
    tail = seen.rpartition(b"here]\n")[2]
    assert whole.endswith(tail)
    assert follower.left_out == len(whole) - LIMIT - len(tail)
    assert seen == whole[:LIMIT] + GAP % follower.left_out + tail
