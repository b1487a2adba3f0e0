from telegram import Bot

from bot.demo.transport import LocalTelegram


def test_the_tour_runs_the_real_bot_and_leaves_nothing_behind(machine):
    scratch = machine.home / "tmp"
    scratch.mkdir()
    machine.env |= {"TMPDIR": str(scratch), "RUNVIGIL_STATE_DIR": str(machine.state)}
    done = machine.run("demo")
    assert (done.returncode, done.stderr) == (0, "")
    for evidence in (
        "self-test passed",
        "backup-2 completed",
        "deploy-3 failed: exit 3",
        "failure-test passed",
        "1 failing · 0 running",
        "deploy failing since",
        "0 newly failed",
        "deploy-6 recovered after 1 failure",
        "50% passed: 1 of 2",
    ):
        assert evidence in done.stdout
    assert list(scratch.iterdir()) == []
    assert not machine.state.exists()
    assert machine.api.calls == []


async def test_a_picture_or_a_file_is_shown_by_its_caption():
    shown = []
    telegram = LocalTelegram(shown.append)
    async with Bot("2:none", request=telegram, get_updates_request=telegram) as bot:
        sent = [
            await bot.send_photo(1, b"png", caption="deploy"),
            await bot.send_document(1, b"log", caption="deploy"),
        ]
    assert [each.message_id for each in sent] == [each.message_id for each in shown]
    assert all(each.text.startswith("deploy\n(Telegram would show") for each in shown)
