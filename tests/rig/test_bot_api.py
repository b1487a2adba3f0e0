"""The test server is only worth having if it refuses what it should."""

import asyncio
import socket
import time
from urllib.parse import urlsplit

import pytest
from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity
from telegram.error import (
    BadRequest,
    ChatMigrated,
    Conflict,
    EndPointNotFound,
    Forbidden,
    InvalidToken,
    NetworkError,
    RetryAfter,
    TimedOut,
)

from tests.rig.bot_api import GROUP, OPERATOR, TOKEN, BotApi, Drop, ErrorPage, Hang, Refuse
from tests.rig.bot_api_rules import Allowance


@pytest.fixture
def api():
    with BotApi() as api:
        yield api


@pytest.fixture
async def bot(api):
    async with bot_for(api) as bot:
        yield bot


def bot_for(api):
    return Bot(TOKEN, base_url=f"{api.url}/bot")


def send(bot, text="hello", chat=OPERATOR, **options):
    return bot.send_message(chat, text, **{"disable_web_page_preview": True} | options)


def keyboard(data):
    return InlineKeyboardMarkup([[InlineKeyboardButton("Stop it", callback_data=data)]])


async def waiting_poll(api, bot):
    poll = asyncio.create_task(bot.get_updates(timeout=50))
    await asyncio.to_thread(api.wait_polling)
    return poll


@pytest.mark.parametrize(
    "options",
    [
        {"text": " "},
        {"text": "🔥" * 250},
        {"text": f"see {TOKEN}"},
        {"text": "🔥a", "entities": [MessageEntity("code", 2, 2)]},
        {"text": "🔥a", "entities": [MessageEntity("code", 1, 2)]},
        {"text": "For more: /status 41"},
        {"text": "Try /self-test."},
        {"reply_markup": keyboard("é" * 33)},
        {"parse_mode": "HTML"},
        {"disable_web_page_preview": False},
        {"api_kwargs": {"colour": "red"}},
    ],
)
async def test_a_bad_message_is_refused_and_noted(api, bot, options):
    with pytest.raises(BadRequest):
        await send(bot, **options)
    assert (len(api.violations), api.messages) == (1, [])


async def test_an_unknown_method_and_a_bad_menu_are_refused_and_noted(api, bot):
    with pytest.raises(EndPointNotFound):
        await bot.do_api_request("sendPigeon")
    with pytest.raises(BadRequest):
        await bot.set_my_commands([("self-test", "Check everything")])
    assert (len(api.violations), api.menu) == (2, [])


async def test_a_message_can_be_read_pressed_and_edited(api, bot):
    await send(bot, "🔥 job", entities=[MessageEntity("code", 3, 3)], reply_markup=keyboard("k"))
    sent = api.wait_message("job")
    assert sent.code() == ["job"]
    api.press(sent, "Stop")
    [update] = await bot.get_updates()
    await update.callback_query.answer()
    await update.callback_query.edit_message_text("done", disable_web_page_preview=True)
    assert (sent.versions, sent.buttons, len(api.answers)) == (["🔥 job", "done"], [], 1)
    with pytest.raises(BadRequest, match="not modified"):
        await update.callback_query.edit_message_reply_markup(None)


async def test_a_document_arrives_byte_for_byte(api, bot):
    content = b"\r\n--\r\n\r\n\xff\r\n"
    with pytest.raises(BadRequest, match="may be converted"):
        await bot.send_document(GROUP, content, filename="job.gif")
    await bot.send_document(GROUP, content, "the log", disable_content_type_detection=True)
    assert api.wait_message("the log", chat=GROUP).document == content


@pytest.mark.filterwarnings("ignore::telegram.warnings.PTBDeprecationWarning")
async def test_a_burst_is_a_flood(api, bot):
    outcomes = await asyncio.gather(*(send(bot) for _ in range(10)), return_exceptions=True)
    assert sum(isinstance(outcome, RetryAfter) for outcome in outcomes) == api.floods > 0
    assert len(api.messages) >= 3


def test_a_group_takes_twenty_messages_a_minute():
    allowance = Allowance(is_group=True)
    for second in range(20):
        assert allowance.retry_after(second) == 0
        allowance.spend(second)
    assert allowance.retry_after(20) == 40


async def test_an_update_comes_again_until_it_is_confirmed(api, bot):
    update_id = api.say("/self-test")
    [update] = await bot.get_updates()
    assert list(update.message.parse_entities().values()) == ["/self"]
    assert await bot.get_updates(update_id) == (update,)
    assert await bot.get_updates(update_id + 1) == ()
    api.redeliver(update_id)
    assert await bot.get_updates(update_id + 1) == (update,)


async def test_a_stored_maximum_does_not_confirm_a_lower_update(api, bot):
    api.next_update_id = 5
    api.say("after a silent week")
    assert await bot.get_updates(1001) == await bot.get_updates(1001) != ()
    assert await bot.get_updates(6) == ()


async def test_a_second_poller_ends_the_first(api, bot):
    first = await waiting_poll(api, bot)
    async with bot_for(api) as rival:
        await rival.get_updates()
    with pytest.raises(Conflict):
        await first


@pytest.mark.parametrize(
    ("setting", "value", "error"),
    [("token", "42:revoked", InvalidToken), ("webhook", "https://hook.invalid", Conflict)],
)
async def test_a_new_token_or_a_webhook_ends_a_waiting_poll(api, bot, setting, value, error):
    poll = await waiting_poll(api, bot)
    setattr(api, setting, value)
    with pytest.raises(error):
        await poll


@pytest.mark.parametrize(
    ("fault", "error", "arrived"),
    [
        (Refuse(403, "Forbidden: bot was blocked by the user"), Forbidden, 0),
        (ErrorPage(502), NetworkError, 0),
        (Drop(arrives=False), NetworkError, 0),
        (Drop(arrives=True), NetworkError, 1),
    ],
)
async def test_a_fault_spoils_one_call(api, bot, fault, error, arrived):
    api.fail("sendMessage", fault)
    with pytest.raises(error):
        await send(bot)
    await send(bot)
    assert len(api.messages) == arrived + 1


async def test_a_migrated_group_names_its_successor(api, bot):
    api.migrate(-5, GROUP)
    with pytest.raises(ChatMigrated):
        await send(bot, chat=-5)
    farewell, welcome = await bot.get_updates()
    assert farewell.message.migrate_to_chat_id == welcome.message.chat_id == GROUP


async def test_going_down_cuts_a_poll_and_coming_up_keeps_the_port(api, bot):
    poll = await waiting_poll(api, bot)
    api.go_down()
    for call in (poll, bot.get_me()):
        with pytest.raises(NetworkError):
            await call
    api.come_up()
    assert (await bot.get_chat(GROUP)).type == "supergroup"


async def test_hung_and_half_sent_requests_leave_shutdown_quick_and_quiet(capsys):
    with BotApi() as api:
        with socket.create_connection(("127.0.0.1", urlsplit(api.url).port)) as client:
            client.sendall(f"POST /bot{TOKEN}/sendMessage HTTP/1.1\r\nContent-".encode())
        api.fail("sendMessage", Hang(arrives=True))
        async with bot_for(api) as bot:
            with pytest.raises(TimedOut):
                await send(bot, read_timeout=0.05)
        api.wait_message("hello")
        began = time.monotonic()
    assert time.monotonic() - began < 2
    assert (api.violations, capsys.readouterr().err) == ([], "")
