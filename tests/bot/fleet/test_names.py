import pytest

from bot.chat.answering import Incoming, answer
from bot.commands.results import Reply
from bot.delivery.channel import Place
from store import fleet
from tests.rig.bot_api import OPERATOR


@pytest.fixture
async def two_have_a_backup(hub):
    async with hub.store.write() as tx:
        for name in ("web1", "web2"):
            job = {"name": "backup", "action": "backup", "health": "ok"}
            await fleet.put_report(tx, name, "job", [("ok", job)])


@pytest.mark.usefixtures("two_have_a_backup")
@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("run backup", "Put its machine first: web1:backup, web2:backup."),
        ("history backup", "web1:backup, web2:backup"),
        ("log backup-4", "web1:backup-4, web2:backup-4"),
        ("run all backup", "run all:ACTION"),
        ("run other", "Add it to the settings"),
    ],
)
async def test_a_name_without_its_machine_is_pointed_to_it(hub, machine, words, remedy):
    assert remedy in machine.run(*words.split()).stderr
    said = Incoming(OPERATOR, Place(OPERATOR, None), 1, f"/{words}")
    [reply] = (await answer(hub, said, "key", "bot")).notices
    assert remedy in Reply.read(reply).message.text


@pytest.mark.usefixtures("two_have_a_backup")
async def test_a_name_that_the_hub_has_too_is_its_own(machine):
    machine.action("backup", "true")
    assert "Look at status" in machine.run("log", "backup-4").stderr
