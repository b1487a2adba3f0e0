import io
import os

import pytest
from PIL import Image

from actions.keeper.files import LARGEST_SHARED, MOST_SHARED
from actions.runs import retention
from bot.delivery.api import LARGEST_PHOTO
from bot.settings import loading
from tests.bot.chat.cast import faults_of
from tests.rig.bot_api import GROUP, OPERATOR, Hang, Refuse
from tests.rig.running import finish, pending_kinds

SHARES = "share_files = true\nproof.files = ['out/*']"


def a_png():
    Image.new("RGB", (40, 30)).save(picture := io.BytesIO(), "png")
    return picture.getvalue()


def uploads(machine):
    return {m.code()[0]: m.document or m.photo for m in machine.api.matching("📎")}


@pytest.fixture(autouse=True)
def _out(machine):
    (machine.home / "out").mkdir()


async def test_a_daily_report_rings_once_and_brings_what_was_proved(machine, app, serve_here):
    (machine.home / "source").write_bytes(a_png())
    (machine.home / "out/old.txt").write_text("not written by this run")
    script = "cp source out/day.PNG; echo token=abcdefgh > 'out/é \"1\".csv'"
    machine.action("report", script, f"{SHARES}\ntell_success = true")
    run = await finish(app, "report", origin="schedule")
    (machine.home / "out/day.PNG").unlink()
    (machine.home / 'out/é "1".csv').write_text("changed since")
    assert not await retention.prune_copies(app.store)
    serve_here()
    machine.drain()
    result, photo, table = machine.api.messages
    assert "report-1 completed" in result.text
    assert (photo.text, photo.photo) == ("📎 report-1 · day.PNG", a_png())
    assert (table.code(), table.document) == (['é "1".csv'], b"token=abcdefgh\n")
    assert [each.silent for each in machine.api.messages] == [False, True, True]
    await retention.prune_copies(app.store)
    assert not app.folder(run).copies.exists()
    assert app.folder(run).transcript.exists()


async def test_only_a_scheduled_success_that_is_still_true_is_told(machine, app, serve_here):
    machine.action("plain", "true")
    machine.action("told", "test ! -e broken", "tell_success = true")
    await finish(app, "plain", origin="schedule")
    await finish(app, "told")
    assert await pending_kinds(app) == []
    await finish(app, "told", origin="schedule")
    machine.touch("broken")
    await finish(app, "told", origin="schedule")
    serve_here()
    machine.drain()
    assert [each.text[:15] for each in machine.api.messages] == ["❌ told-4 failed"]
    (machine.home / "broken").unlink()
    await finish(app, "told", origin="schedule")
    assert machine.api.wait_message("told-5 completed").silent
    assert not machine.api.wait_message("told-5 recovered").silent


async def test_no_link_below_the_actions_folder_is_followed(machine, app, serve_here):
    (machine.home / "private").mkdir()
    (machine.home / "way").symlink_to("out")
    script = """
        echo secret | tee ../private/a ../private/b; mkdir -p real; echo public | tee real/c real/d
        ln -s ../private/a a; ln -s ../private folder
    """
    patterns = ["a", "folder/b", f"{machine.home}/way/folder/a", "real/c", "~/way/real/d"]
    machine.action("job", script, f"cwd = 'way'\nshare_files = true\nproof.files = {patterns}")
    assert (await finish(app, "job")).state == "completed"
    serve_here()
    machine.drain()
    assert uploads(machine) == {"c": b"public\n", "d": b"public\n"}
    assert [m.code() for m in machine.api.matching("symbolic link")] == [["a"], ["b"], ["a"]]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make root's links")
async def test_only_the_links_that_root_made_before_the_run_are_followed(machine, app, serve_here):
    home = machine.home
    (home / "private/tmp").mkdir(parents=True)
    links = {"tmp": "private/tmp", "var": home / "tmp", "users": "tmp", "leads-on": "users"}
    for name, target in (links | {"out/left": "../tmp"}).items():
        (home / name).symlink_to(target)
    os.lchown(home / "users", 1000, 1000)
    ways = ["tmp", "var", "users", "leads-on", "out/left", "new"]
    patterns = [f"{home}/{way}/{number}" for number, way in enumerate(ways)]
    script = "cd ..; ln -s tmp new; cd tmp; echo public | tee 0 1 2 3 4 5"
    machine.action("job", script, f"cwd = 'out'\nshare_files = true\nproof.files = {patterns}")
    assert (await finish(app, "job")).state == "completed"
    serve_here()
    machine.drain()
    assert uploads(machine) == {"0": b"public\n", "1": b"public\n"}
    assert sorted(m.code()[0] for m in machine.api.matching("symbolic link")) == [*"2345"]


async def test_what_cannot_be_sent_is_named_and_fails_no_run(machine, app, serve_here):
    script = f"""
        cd out; truncate -s {LARGEST_SHARED + 1} 0.tar; truncate -s {LARGEST_PHOTO + 1} 1.png
        date | tee 2.changes 3.vanishes 4.lost $(seq 500 {500 + MOST_SHARED - 4})
    """
    proof = "proof.command = ['sh', '-c', 'date >> out/2.changes; rm out/3.vanishes']"
    machine.action("job", script, f"{SHARES}\n{proof}")
    run = await finish(app, "job")
    assert run.state == "completed"
    (app.folder(run).copies / "4").unlink()
    serve_here()
    machine.drain()
    assert {m.code()[0]: m.text.splitlines()[1] for m in machine.api.matching("Not sent")} == {
        "0.tar": "Not sent: it is too large, at 50 MB. Telegram takes 50 MB.",
        "2.changes": "Not sent: it changed while it was being proved.",
        "3.vanishes": "Not sent: it could not be copied: No such file or directory",
        "4.lost": "Not sent: the copy of a proved file is gone from the run's folder.",
        "515, 516": "Not sent: a run sends 20 files at most. Pack them into one.",
    }
    assert len(machine.api.matching("1.png")[0].document) == LARGEST_PHOTO + 1
    assert len(machine.api.matching("📎")) == MOST_SHARED - 4


def test_a_steps_files_go_to_who_asked_and_a_refused_photo_as_a_document(machine, serve_here):
    machine.configure("[actions.line]\nsteps = ['draw', 'wipe']", operators=[5, 6])
    machine.action("draw", "echo tall > out/a.png", SHARES)
    machine.action("wipe", "rm out/a.png")
    machine.api.fail("sendPhoto", Refuse(400, "Bad Request: PHOTO_INVALID_DIMENSIONS"))
    serve_here()
    sent = machine.ask("/run line", "📎 draw-2", user=6)
    assert (sent.chat, sent.document) == (6, b"tall\n")


@pytest.fixture
def report(machine):
    """Shares a picture and a table, in a group."""
    machine.configure(telegram=f"chat = {GROUP}")
    (machine.home / "source").write_bytes(a_png())
    machine.action("report", "cp source out/a.png; echo rows > out/b.csv", SHARES)
    machine.action("broken", "false")
    machine.run("run", "report", "--wait")


@pytest.mark.parametrize(
    ("forbidden", "arrive", "missing"),
    [
        (["photo"], {"a.png": a_png(), "b.csv": b"rows\n"}, []),
        (["document"], {"a.png": a_png(), "b.csv": None}, ["documents"]),
        (
            ["photo", "document"],
            {"a.png": None, "b.csv": None},
            ["photos or documents", "documents"],
        ),
    ],
)
def test_a_group_that_forbids_a_kind_of_file_stays_the_alert_chat(
    machine, api, serve_here, report, forbidden, arrive, missing
):
    api.forbidden[GROUP] = forbidden
    serve_here()
    machine.drain()
    machine.run("run", "broken", "--wait")
    api.wait_message("broken-2 failed")
    assert uploads(machine) == arrive
    assert [each.text.splitlines()[1] for each in api.matching("Not sent")] == [
        f"Not sent: the bot lacks the right to send {rights} in this chat." for rights in missing
    ]
    assert {each.chat for each in api.messages} == {GROUP}
    assert faults_of(machine) == {}


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(400, "Bad Request: CHAT_SEND_DOCS_FORBIDDEN"),
        Refuse(403, "Forbidden: CHAT_SEND_MEDIA_FORBIDDEN"),
    ],
)
def test_a_forbidden_transcript_is_answered_with_the_missing_right(machine, serve_here, refusal):
    machine.action("talk", "echo hello", "share_output = 'file'")
    machine.run("run", "talk", "--wait")
    machine.api.fail("sendDocument", refusal, times=None)
    serve_here()
    machine.tap(machine.ask("/log talk", "hello"), "Whole", "talk-1", "right to send documents")


def test_a_group_that_forbids_text_too_is_closed(machine, api, serve_here, report):
    api.forbidden[GROUP] = ["photo", "document", "text"]
    serve_here()
    assert api.wait_message("b.csv", chat=OPERATOR).document == b"rows\n"
    assert [*faults_of(machine)] == ["alert chat"]


async def test_a_failure_shares_nothing_and_neither_does_an_action_that_has_lost_the_key(
    machine, app, serve_here
):
    machine.action("job", "date +%N > out/a; test -e fixed", SHARES)
    await finish(app, "job")
    assert "file" not in await pending_kinds(app)
    machine.touch("fixed")
    await finish(app, "job")
    assert "file" in await pending_kinds(app)
    machine.configure()
    machine.action("job", "true")
    serve_here()
    machine.drain()
    assert uploads(machine) == {}


def test_a_hanging_upload_holds_up_no_alert_and_is_repeated_after_a_crash(machine):
    machine.action("job", "echo rows > out/a.csv", SHARES)
    machine.action("broken", "false")
    machine.api.fail("sendDocument", Hang(arrives=False))
    machine.run("run", "job", "--wait")
    service = machine.serve()
    machine.api.wait_call("sendDocument")
    machine.ask("/run broken", "broken-2 failed")
    service.kill()
    service.wait()
    machine.serve()
    assert machine.api.wait_message("a.csv", "possible repeat").document == b"rows\n"


@pytest.mark.parametrize(
    ("tables", "error"),
    [
        ("[defaults]\nshare_files = true", "defaults.share_files: files are sent unmasked, so set"),
        ("[actions.a]\ncommand = ['true']\nshare_files = true", "name the files, as in proof"),
    ],
)
def test_sharing_is_asked_for_one_action_with_its_files(machine, tables, error):
    machine.configure(tables)
    with pytest.raises(loading.SettingsError, match=error):
        loading.load(machine.file)
