import pytest

from actions.base.refusal import Refusal
from bot.delivery.api import Contested, open_api
from bot.settings.tables import Telegram
from bot.setup import pairing
from tests.rig.bot_api import GROUP, OPERATOR, STRANGER, Drop, ErrorPage, chat_json, user_json
from tests.rig.bot_api_rules import Refuse

CODE = "K7PX2MQ9RD"


@pytest.fixture
async def line(api):
    async with open_api(Telegram(token=api.token, api_url=api.url)) as line:
        yield line


@pytest.mark.parametrize("text", [f"/start {CODE}", CODE, f" {CODE.capitalize()}\n"])
async def test_the_code_pairs_as_the_link_sends_it_and_as_a_phone_types_it(api, line, text):
    api.say(text)
    assert (await pairing.pair(line, CODE, 30)).id == OPERATOR


async def test_only_a_persons_own_private_message_with_the_code_pairs(api, line):
    for text in ("/start", "hello", None, f"/start {CODE[:-1]}", f"{CODE}X", f"is it {CODE}"):
        api.say(text, user=STRANGER)
    api.say(CODE, user=STRANGER, chat=GROUP)
    api.say(CODE, user=STRANGER, kind="edited_message")
    api.say(CODE, user=STRANGER, forward_origin={"type": "hidden_user"})
    api.say(CODE, user=STRANGER, via_bot=user_json(5))
    api.say(CODE, user=STRANGER, sender_chat=chat_json(GROUP))
    api.say(CODE, user=STRANGER, **{"from": user_json(STRANGER) | {"is_bot": True}})
    api.say(CODE, user=777000)
    api.press_data(CODE, user=STRANGER)
    api.push({"message": "torn"})
    api.say(CODE)
    later = api.say("/status")

    assert (await pairing.pair(line, CODE, 30)).id == OPERATOR
    assert [update["update_id"] for update in api.unconfirmed] == [later]


async def test_a_backlog_of_strangers_does_not_hide_the_code(api, line):
    for _ in range(pairing.FULL_BATCH + 1):
        api.say("spam", user=STRANGER)
    api.say(CODE)
    assert (await pairing.pair(line, CODE, 30)).id == OPERATOR


async def test_without_the_code_nobody_pairs_and_no_message_is_taken(api, line):
    api.say("/run backup")
    with pytest.raises(Refusal, match="did not arrive"):
        await pairing.pair(line, CODE, 3 * pairing.LOOK_AGAIN)
    assert len(api.unconfirmed) == 1


async def test_pairing_outlasts_a_shaky_line(api, line):
    api.fail("getUpdates", Drop(arrives=True))
    api.fail("getUpdates", ErrorPage(502))
    api.say(CODE)
    assert (await pairing.pair(line, CODE, 30)).id == OPERATOR


async def test_pairing_gives_way_to_another_poller(api, line):
    api.fail("getUpdates", Refuse(409, "Conflict: terminated by other getUpdates request"))
    with pytest.raises(Contested):
        await pairing.pair(line, CODE, 30)
    assert len(api.calls) == 1


def test_every_code_is_new():
    assert len({pairing.new_code() for _ in range(100)}) == 100
