"""Sending. Most of it is driven a step at a time, on a clock that the test moves."""

import asyncio
import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

import pytest

from actions.base import clock
from actions.base.durations import HOUR
from actions.base.refusal import Refusal
from actions.health import mutes
from actions.problems import faults
from actions.problems.faults import BROKEN_AFTER, DELIVERY, SETTINGS
from actions.runs import output
from actions.runs.notices import RunEnded, about
from bot.chat.intake import Intake
from bot.chat.replies import Upload
from bot.commands.results import Refused, Reply
from bot.delivery import api as telegram_api
from bot.delivery import delivery
from bot.delivery.api import open_api
from bot.delivery.audience import Audience
from bot.delivery.pacing import BURST, LONGEST_BACKOFF, RetryState
from bot.delivery.telegram_channel import REPLY_WAITS_FOR, TelegramChannel, tell_directly
from bot.settings import loading
from bot.texts import alerts
from bot.texts import runs as run_texts
from bot.texts.message import line, message
from bot.texts.news import SettingsChanged
from store import jobs, outbox, problems, runs
from store.outbox import StoredNotice
from tests.bot.chat.cast import (
    COLLEAGUE,
    a_run,
    fail_jobs,
    fail_runs,
    faults_of,
    job_names,
    pass_a_run,
)
from tests.rig.bot_api import GROUP, OPERATOR, Drop, ErrorPage, Hang, Refuse
from tests.rig.bot_api_rules import Allowance
from tests.rig.machine import until, wait_for
from tests.rig.running import owed, pending_kinds

REPEAT = "possible repeat"
UNPARSED = Refuse(400, "Bad Request: can't parse entities")


class Courier:
    """The real delivery, store and HTTP. Each wait is skipped, and added to `now`."""

    def __init__(self, app, telegram, api):
        self.app, self.api, self.now, self.tried_at = app, api, 0.0, []
        self.telegram = telegram
        self.channel = TelegramChannel(app, telegram, Audience(app))
        self.delivery = delivery.Delivery(app, self.channel)
        self.intake = Intake(app, telegram, Audience(app))

    async def step(self):
        calls = len(self.api.calls)
        rest = await self.delivery.step()
        await asyncio.gather(*self.app.runner.background.tasks)
        self.tried_at += [self.now] * (len(self.api.calls) - calls)
        return rest

    async def deliver(self, within=120):
        """Return the texts that arrived."""
        seen, end = len(self.api.messages), self.now + within
        while self.now < end and ((rest := await self.step()) == 0 or await owed(self.app.store)):
            self.now += rest
        return [message.text for message in self.api.messages[seen:]]

    async def post(self, notice):
        async with self.app.store.write() as tx:
            await outbox.post(tx, notice)

    async def reply(self, name, chat=OPERATOR):
        reply = await Refused(Refusal(name, "Try again")).notice(None)
        await self.post(reply.addressed("reply", clock.now().at, name, chat=chat))


@pytest.fixture
async def courier(app, api, monkeypatch):
    api.flood_control = False
    async with open_api(app.settings.telegram) as telegram:
        courier = Courier(app, telegram, api)

        def now(real=clock.now):
            return replace(moment := real(), at=moment.at + courier.now, tick=courier.now)

        monkeypatch.setattr(clock, "now", now)
        yield courier


@pytest.fixture(params=["a problem", "a message"])
def fail(request, app):
    """Fails a run. A job's alert is the news of its problem, and an import's is in the outbox."""
    origin = "terminal" if request.param == "a problem" else "import"
    return partial(fail_runs, app.store, origin=origin)


def alert_in(machine, app, telegram):
    machine.configure(operators=[OPERATOR, COLLEAGUE], telegram=telegram)
    app.adopt(loading.load(machine.file))


def named_in(texts):
    return sorted(re.findall(r"[a-z-]+-\d+", "\n".join(texts)))


def test_with_telegram_down_at_the_start_work_goes_on_and_the_alert_comes_later(machine, api):
    machine.action("job", f"{until('on-time')}; exit 3")
    machine.run("run", "job")
    machine.action("tick", "touch on-time", "schedule = '*/2 * * * * *'\noverlap = true")
    api.go_down()
    machine.serve(wait=False)
    wait_for(lambda: machine.log.count("Could not send") >= BROKEN_AFTER)
    wait_for(lambda: re.search("delivery is broken .*be reached", machine.run("status").stdout))
    api.come_up()
    api.wait_message("Delivery is back. It was out for", "cannot be reached")
    machine.drain()
    alert, _ = api.messages
    assert "job-1 failed" in alert.text
    assert REPEAT not in alert.text
    assert "broken" not in machine.ask("/status", "1 run failed").text


async def test_a_poll_that_gets_through_ends_the_wait_at_once(
    machine, api, store, serve_here, monkeypatch
):
    patient = partial(RetryState, lambda failures: 3600)
    monkeypatch.setattr("bot.delivery.telegram_channel.RetryState", patient)
    machine.action("job", "exit 3")
    serve_here()
    machine.ask("/check", "0 records")
    machine.drain()
    api.go_down()
    await fail_runs(store)
    wait_for(lambda: DELIVERY in faults_of(machine))
    api.come_up()
    api.wait_message("job-1 failed")


@pytest.mark.parametrize("then", ["while echo; do sleep 0.05; done", "true"])
async def test_an_alert_is_not_worded_from_a_run_that_is_past_its_problem(
    machine, app, courier, monkeypatch, then
):
    machine.action("job", f"{until('go')}; {then}", "quiet_after = 1")
    machine.run("run", "job")
    wait_for(machine.problems)

    async def once_the_alert_is_decided(notices, in_turn=courier.channel.in_turn):
        monkeypatch.setattr(courier.channel, "in_turn", in_turn)
        machine.touch("go")
        wait_for(lambda: not machine.problems())
        return await in_turn(notices)

    monkeypatch.setattr(courier.channel, "in_turn", once_the_alert_is_decided)
    assert [text for text in await courier.deliver() if text.startswith("⚠️")] == []


async def test_the_service_names_sixty_failures_in_two_digests_and_earns_no_429(
    machine, api, store
):
    for name in job_names(60):
        machine.action(name, "exit 3")
    failed = await fail_jobs(store, job_names(60))
    machine.serve()
    for _ in range(4):
        api.say("/check")
    machine.drain()
    texts = [message.text for message in api.messages]
    assert named_in(texts[:2]) == sorted(failed)
    assert (len(texts), api.floods) == (6, 0)


@pytest.mark.parametrize("chat", [OPERATOR, GROUP])
@pytest.mark.parametrize("action", ["job", "nightly-backup-of-files"])
async def test_sixty_failures_are_named_within_25_seconds_and_a_reply_waits_for_few(
    machine, app, courier, chat, action
):
    alert_in(machine, app, f"chat = {chat}")
    failed, names = [], job_names(60, action)
    for name in names[:BURST]:  # The worst case: the first to fail use up the burst one by one.
        failed += await fail_runs(app.store, 1, name)
        await courier.deliver()
    await courier.reply("later", chat)
    failed += await fail_jobs(app.store, names[BURST:])
    await courier.deliver()
    alerts = [message.text for message in courier.api.messages]
    reply = alerts.pop(min(len(alerts) - 1, BURST + REPLY_WAITS_FOR))
    assert named_in(alerts) == sorted(failed)
    assert all("exit 3" in alert for alert in alerts)
    assert "later" in reply
    assert courier.tried_at[-1] < 25


@pytest.mark.parametrize("chat", [OPERATOR, GROUP])
async def test_pacing_allows_a_burst_and_stays_within_telegrams_limits(machine, app, courier, chat):
    alert_in(machine, app, f"chat = {chat}")
    for number in range(25):
        await courier.reply(f"number {number}", chat)
    texts = await courier.deliver()
    assert [int(re.search(r"\d+", text)[0]) for text in texts] == list(range(25))
    assert courier.tried_at[:BURST] == [0] * BURST
    allowance = Allowance(is_group=chat < 0)
    for moment in courier.tried_at:
        assert allowance.retry_after(moment) == 0
        allowance.spend(moment)


@pytest.mark.parametrize(
    ("fault", "marks"),
    [
        (Drop(arrives=True), [False, True]),
        (Drop(arrives=False), [True]),
        (Refuse(500, "Internal Server Error"), [True]),
        (ErrorPage(502), [True]),
        (ErrorPage(200), [True]),
        (ErrorPage(400), [False]),
        (ErrorPage(403), [False]),
        (ErrorPage(404), [False]),
        (Refuse(401, "Unauthorized"), [False]),
    ],
    ids=repr,
)
async def test_an_alert_is_sent_again_and_marked_if_it_may_have_arrived(
    api, courier, fail, fault, marks
):
    await fail()
    api.fail("sendMessage", fault)
    texts = await courier.deliver()
    assert [REPEAT in text for text in texts] == marks
    assert all("job-1 failed: exit 3" in text for text in texts)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(telegram_api, "READ_TIMEOUT", 0.5)


async def test_a_send_that_times_out_but_had_arrived_is_repeated_with_a_mark(
    impatient, api, courier, fail
):
    await fail()
    api.fail("sendMessage", Hang(arrives=True))
    first, *repeats = await courier.deliver()
    assert set(repeats) == {first.replace("\n", "\n↻ possible repeat: you may have it\n")}


async def test_a_429_is_waited_out(api, courier, fail):
    await fail()
    api.fail("sendMessage", Refuse(429, "Too Many Requests", retry_after=33))
    [alert] = await courier.deliver()
    assert courier.tried_at == [0, 33]
    assert REPEAT not in alert


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        (Refuse(401, "Unauthorized"), "does not accept the token"),
        (ErrorPage(404), "check api_url and the proxy"),
        (Refuse(502, "Bad Gateway"), "Bad Gateway"),
        (Refuse(403, "Forbidden: bot was blocked by the user"), "blocked"),
        (Refuse(429, "Too Many Requests", retry_after=9), "asks to wait"),
        (ErrorPage(400), "400"),
    ],
    ids=repr,
)
async def test_an_outage_is_on_record_with_its_cause_and_ends_with_one_note(
    machine, api, courier, fail, fault, why
):
    await fail()
    api.fail("sendMessage", fault, times=None)
    assert await courier.deliver(within=60) == []
    failures, reason = faults_of(machine)[DELIVERY]
    assert (failures, why in reason) == (BROKEN_AFTER, True)
    api.fix()
    alert, note = await courier.deliver()
    assert "job-1 failed" in alert
    assert "Delivery is back" in note
    assert max(b - a for a, b in pairwise(courier.tried_at)) <= LONGEST_BACKOFF + 1e-6
    assert faults_of(machine) == {}


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(403, "Forbidden: bot was kicked from the supergroup chat"),
        Refuse(400, "Bad Request: chat not found"),
        Refuse(400, "Bad Request: message thread not found"),
        Refuse(400, "Bad Request: TOPIC_CLOSED"),
        Refuse(400, "Bad Request: need administrator rights in the channel chat"),
        Refuse(400, "Bad Request: have no write access to the chat"),
        Refuse(400, "Bad Request: CHAT_WRITE_FORBIDDEN"),
    ],
    ids=str,
)
async def test_alerts_for_a_closed_chat_go_to_an_operator_until_it_is_fixed(
    machine, app, api, courier, refusal
):
    alert_in(machine, app, f"chat = {GROUP}\ntopic = 7")
    api.closed_chats |= {GROUP: refusal, OPERATOR: Refuse(403, "Forbidden: bot was blocked")}
    await fail_runs(app.store)
    await courier.post(StoredNotice("reply", "status", clock.now().at, chat=COLLEAGUE))
    alert, status = await courier.deliver()
    assert "job-1 failed" in alert
    assert "alert chat is broken" in status
    assert courier.now == 0
    api.closed_chats.clear()
    courier.now += LONGEST_BACKOFF
    await fail_runs(app.store)
    await courier.deliver()
    assert [(m.chat, m.topic) for m in api.messages] == [(COLLEAGUE, None)] * 2 + [(GROUP, 7)]
    assert faults_of(machine) == {}


@pytest.mark.parametrize("status", [413, 400, 403])
async def test_notices_that_never_get_through_do_not_block_the_rest(
    machine, app, api, courier, status
):
    alert_in(machine, app, f"chat = {GROUP}")
    api.closed_chats[GROUP] = Refuse(status, "Never")
    for number in range(4):
        await courier.reply(f"doomed {number}", GROUP)
    await courier.reply("fine", COLLEAGUE)
    assert (await courier.deliver(within=15))[:1] == ["🚫 fine\nTry again"]


async def test_a_reply_for_a_closed_chat_is_given_up_after_an_hour_and_an_alert_never(
    app, api, courier
):
    api.closed_chats[OPERATOR] = Refuse(403, "Forbidden: bot was blocked by the user")
    await courier.reply("stale")
    await fail_runs(app.store)
    await fail_runs(app.store, origin="import")
    await courier.deliver(within=120)
    assert sorted(await pending_kinds(app)) == ["failing", "failure", "reply"]
    courier.now += HOUR
    await courier.deliver(within=300)
    assert sorted(await pending_kinds(app)) == ["failing", "failure"]
    api.closed_chats.clear()
    assert named_in(await courier.deliver()) == ["job-1", "job-2"]


async def test_an_alert_that_cannot_be_worded_or_is_refused_goes_out_bare(
    api, courier, fail, monkeypatch
):
    await fail()
    api.fail("sendMessage", UNPARSED, times=3)
    assert "job-1 failed · exit\n" in (await courier.deliver())[0]
    monkeypatch.setattr(run_texts, "alert", None)
    await fail()
    assert "job-2 failed · exit\n" in (await courier.deliver())[0]


async def test_the_bare_words_of_a_problem_say_whether_it_is_over(app, courier, monkeypatch):
    monkeypatch.setattr(alerts, "alert", None)
    monkeypatch.setattr(alerts, "all_clear", None)
    async with app.store.write() as tx:
        await faults.note(tx, faults.fault(SETTINGS, "line 3", clock.now().at))
    [alert] = await courier.deliver()
    async with app.store.write() as tx:
        await faults.note_success(tx, SETTINGS, clock.now().at)
    [all_clear] = await courier.deliver()
    assert alert.startswith("the settings file has a problem")
    assert all_clear.startswith("the settings file no longer")


async def test_a_kind_that_nobody_words_goes_out_once_with_its_runs_present_state(app, courier):
    """A driver of an earlier release may post one. The run has ended since it was quiet."""
    await fail_runs(app.store)
    await courier.deliver()
    await courier.post(StoredNotice("run:1", "quiet", clock.now().at, "1", run=1))
    [said] = await courier.deliver()
    assert said.startswith("❌ job-1 failed")
    assert "(quiet) could not be sent" in said
    assert await pending_kinds(app) == []


def a_transcript():
    return Upload(["transcript", "1"]).addressed("reply", clock.now().at, chat=OPERATOR)


async def test_an_upload_that_keeps_failing_is_given_up_with_a_word(app, api, courier, monkeypatch):
    monkeypatch.setattr(output, "whole", lambda folder, limit: b"a long transcript")
    await fail_runs(app.store)
    async with app.store.write() as tx:
        await tx.change("UPDATE runs SET share_output = 'file'")
    await courier.post(a_transcript())
    api.fail("sendDocument", Drop(arrives=False), times=None)
    assert "(upload) could not be sent" in (await courier.deliver())[1]
    assert any(call.method == "sendDocument" for call in api.calls)


async def test_a_failed_upload_makes_no_alert_wait_and_is_no_outage(app, api, courier, monkeypatch):
    monkeypatch.setattr(output, "whole", lambda folder, limit: b"a long transcript")
    await fail_runs(app.store)
    await courier.deliver()
    async with app.store.write() as tx:
        await tx.change("UPDATE runs SET share_output = 'file'")
    await courier.post(a_transcript())
    api.fail("sendDocument", Drop(arrives=False), times=None)
    courier.now += 60
    await courier.step()
    await fail_runs(app.store)
    await courier.step()
    assert "job-2 failed" in api.messages[-1].text
    [given_up] = await courier.deliver()
    assert "could not be sent" in given_up


async def test_an_edit_that_changes_nothing_is_done_and_a_deleted_message_is_sent_anew(
    app, api, courier
):
    await courier.reply("same")
    await courier.deliver()
    for is_deleted in (False, True):
        if is_deleted:
            api.messages.clear()
        async with app.store.write() as tx:
            await outbox.revise(tx, "reply", Reply)
        assert len(await courier.deliver()) == is_deleted
        assert await outbox.pending(app.store.read) == []


async def test_check_does_not_call_a_run_failed_that_came_good_before_the_answer(app, courier):
    await fail_runs(app.store)
    failed = await runs.by_number(app.store.read, 1)
    async with app.store.write() as tx:
        await runs.add(tx, replace(failed, number=2, run_id="job-2", state="completed"))
    facts = {"checked": 2, "runs": [1, 2]}
    await courier.post(StoredNotice("reply", "check", clock.now().at, facts=facts, chat=OPERATOR))
    assert "2 records checked · 1 newly failed · 1 alert\n" in (await courier.deliver())[1]


async def test_a_failed_result_is_a_new_message_except_where_its_alert_goes(
    machine, app, api, courier
):
    alert_in(machine, app, "")
    await fail_runs(app.store)
    for chat in (OPERATOR, COLLEAGUE):
        await courier.post(StoredNotice("run:1", "result", 0, str(chat), run=1, chat=chat))
    await courier.deliver()
    assert [message.chat for message in api.matching("job-1 failed")] == [OPERATOR, COLLEAGUE]


async def test_check_only_looks_until_its_button_is_pressed(app, api, courier):
    """A whole service would fail the run before anyone could ask."""

    async def answer():
        await courier.intake.take(api.unconfirmed[-1], api.username)
        await asyncio.gather(*app.runner.background.tasks)
        return await courier.deliver()

    now = clock.now()
    async with app.store.write() as tx:
        await runs.add(tx, a_run(1, boot=now.boot, triggered_tick=now.tick - 100))
    api.say("/check")
    [looked] = await answer()
    assert "0 newly failed · 0 alerts · 1 overdue\n⚠️ job-1 overdue" in looked
    assert (await runs.by_number(app.store.read, 1)).is_open
    api.press(api.messages[0], "Mark failed")
    alert, marked = await answer()
    assert alert.startswith("❌ job-1 failed")
    assert "1 record checked · 1 newly failed · 1 alert" in marked


UNHEARD_OF = Refuse(400, "Bad Request: SOMETHING_NEW")


async def test_after_three_refusals_of_any_kind_alerts_go_whole_to_an_operator(
    machine, app, api, courier, fail
):
    alert_in(machine, app, f"chat = {GROUP}")
    api.closed_chats[GROUP] = UNHEARD_OF
    await fail()
    await courier.deliver()
    assert [call.params["chat_id"] for call in api.calls] == [GROUP] * 3 + [OPERATOR]
    [(part, (failures, reason))] = faults_of(machine).items()
    assert (part, failures) == ("alert chat", BROKEN_AFTER)
    assert "something_new" in reason.lower()

    courier.now = later = courier.now + 60
    await fail()
    await courier.deliver()
    assert courier.now == later

    api.closed_chats.clear()
    courier.now += LONGEST_BACKOFF
    await fail()
    await courier.deliver()
    api.fail("sendMessage", UNHEARD_OF, times=2)
    await fail()
    await courier.deliver()
    assert [message.chat for message in api.messages] == [OPERATOR, OPERATOR, GROUP, GROUP]
    assert all("failed: exit 3" in message.text for message in api.messages)
    assert faults_of(machine) == {}


@pytest.mark.parametrize("failures", [1, 2, 10])
async def test_an_operator_who_refuses_too_is_passed_over(machine, app, api, courier, failures):
    alert_in(machine, app, f"chat = {GROUP}")
    api.closed_chats |= {GROUP: UNHEARD_OF, OPERATOR: UNHEARD_OF}
    failed = await fail_jobs(app.store, job_names(failures))
    texts = await courier.deliver(within=20)
    assert named_in(texts) == sorted(failed)
    assert all("exit 3" in text for text in texts)
    assert {message.chat for message in api.messages} == {COLLEAGUE}


async def test_when_every_chat_refuses_the_alert_is_kept_and_delivery_is_broken(
    machine, app, api, courier, fail
):
    alert_in(machine, app, f"chat = {GROUP}")
    api.fail("sendMessage", UNHEARD_OF, times=None)
    await fail()
    assert await courier.deliver(within=60) == []
    assert faults_of(machine)[DELIVERY][0] == BROKEN_AFTER
    assert len(api.calls) < 30
    api.fix()
    assert "job-1 failed" in (await courier.deliver())[0]


@pytest.mark.parametrize("refusal", [UNHEARD_OF, Refuse(403, "Forbidden")], ids=str)
async def test_an_alert_for_the_chat_that_asked_goes_elsewhere_if_that_refuses(
    machine, app, api, courier, refusal
):
    alert_in(machine, app, f"chat = {GROUP}")
    api.closed_chats[GROUP] = refusal
    await fail_runs(app.store, origin="import")
    async with app.store.write() as tx:
        assert await tx.change("UPDATE outbox SET chat = ?", GROUP) == 1
    await courier.deliver()
    assert [message.chat for message in api.matching("job-1 failed: exit 3")] == [OPERATOR]


@pytest.mark.parametrize("refusal", [UNHEARD_OF, Refuse(403, "Forbidden")], ids=str)
async def test_a_message_past_the_outbox_goes_to_the_first_chat_that_takes_it(
    machine, app, api, courier, refusal
):
    alert_in(machine, app, f"chat = {GROUP}")
    places = Audience(app).places
    for chat in (GROUP, OPERATOR, COLLEAGUE):
        await tell_directly(courier.telegram, places, message(line("The disk is full")))
        api.closed_chats[chat] = refusal
    with pytest.raises(telegram_api.ApiError):
        await tell_directly(courier.telegram, places, message(line("The disk is full")))
    assert [sent.chat for sent in api.messages] == [GROUP, OPERATOR, COLLEAGUE]


async def test_a_digest_gives_a_repeated_headline_once(courier):
    for episode in "abcd":
        await courier.post(SettingsChanged({}).addressed("settings", clock.now().at, episode))
    assert await courier.deliver() == ["⚙️ Settings reloaded (4 times)"]


async def test_a_digest_names_every_alert_of_the_outbox(app, courier):
    failed = await fail_runs(app.store, 10, origin="import")
    [digest] = await courier.deliver()
    assert named_in([digest]) == sorted(failed)


async def test_a_digest_counts_each_jobs_failures_and_its_all_clears_are_one_message(app, courier):
    await fail_runs(app.store, 3, "joba", origin="schedule")
    await fail_jobs(app.store, ["jobb", "jobc", "jobd"])
    [digest] = await courier.deliver()
    assert digest == "❌ 6 runs failed\nexit 3: joba-3 ×3, jobb-4, jobc-5, jobd-6"
    for name in ("joba", "jobb", "jobc", "jobd"):
        await pass_a_run(app.store, name)
    [all_clear] = await courier.deliver()
    assert all_clear == "✅ 4 jobs had trouble, and recovered\njoba ×3, jobb, jobc, jobd"


async def test_a_digest_that_may_have_arrived_is_repeated_with_a_mark(app, api, courier):
    await fail_jobs(app.store, job_names(5))
    api.fail("sendMessage", Drop(arrives=True))
    first, repeat = await courier.deliver()
    assert repeat == f"{first}\n↻ possible repeat: you may have it"


async def test_an_all_clear_that_may_have_arrived_is_repeated_with_a_mark(app, api, courier):
    await fail_runs(app.store)
    await courier.deliver()
    await pass_a_run(app.store)
    api.fail("sendMessage", Drop(arrives=True))
    first, repeat = await courier.deliver()
    assert first.startswith("✅ job-2 recovered after 1 failure")
    assert repeat == f"{first}\n↻ possible repeat: you may have it"


async def test_an_alert_that_may_have_arrived_gets_its_all_clear(app, api, courier):
    await fail_runs(app.store)
    api.fail("sendMessage", Drop(arrives=True))
    await courier.step()
    await pass_a_run(app.store)
    await courier.deliver()
    alert, all_clear = (message.text for message in api.messages)
    assert (alert[0], all_clear[0]) == ("❌", "✅")


async def test_failures_in_an_outage_are_one_alert_with_their_count(app, api, courier):
    api.fail("sendMessage", Refuse(401, "Unauthorized"), times=None)
    for _ in range(3):
        await fail_runs(app.store)
        await courier.deliver(within=20)
    api.fix()
    alert, note = await courier.deliver()
    assert ("job-3 failed" in alert, "3 failures in a row" in alert) == (True, True)
    assert "Delivery is back" in note


async def test_what_came_and_went_in_an_outage_is_one_all_clear_with_its_reason(app, api, courier):
    api.fail("sendMessage", Refuse(401, "Unauthorized"), times=None)
    await fail_runs(app.store, 2)
    await courier.deliver(within=20)
    await pass_a_run(app.store)
    courier.now += 2 * HOUR
    await courier.deliver(within=60)
    api.fix()
    past, note = await courier.deliver()
    assert ("recovered after 2 failures" in past, "exit 3" in past) == (True, True)
    assert "Delivery is back" in note


async def test_a_further_failure_edits_its_alert_or_if_that_is_deleted_comes_without_sound(
    app, api, courier
):
    for _ in range(2):
        await fail_runs(app.store, origin="schedule")
        await courier.deliver()
    [alert] = api.messages
    assert ("2 failures in a row" in alert.text, alert.silent) == (True, False)
    api.messages.clear()
    for _ in range(2):
        await fail_runs(app.store, origin="schedule")
        await courier.deliver()
    [anew] = api.messages
    assert ("4 failures in a row" in anew.text, anew.silent) == (True, True)


async def test_an_edit_that_fails_is_tried_again_and_is_never_a_marked_repeat(app, api, courier):
    await fail_runs(app.store, origin="schedule")
    await courier.deliver()
    await fail_runs(app.store, origin="schedule")
    api.fail("editMessageText", Drop(arrives=False))
    await courier.deliver()
    [alert] = api.messages
    assert ("2 failures in a row" in alert.text, REPEAT in alert.text) == (True, False)


async def test_a_mute_holds_for_the_steps_of_a_jobs_steps(app, courier):
    now = clock.now().at
    async with app.store.write() as tx:
        await jobs.put(tx, jobs.Job("night all", "night all", "night", "action"))
        await runs.add(tx, a_run(1, "night", job_key="night all"))
        await runs.add(tx, a_run(2, "night", parent=1))
        await runs.add(tx, worker := a_run(3, "worker", parent=2, state="completed"))
    await courier.post(about(worker, RunEnded(), now, "before"))
    assert len(await courier.deliver()) == 1
    async with app.store.write() as tx:
        await mutes.put(tx, ["night"], now, 2**40)
    await courier.post(about(worker, RunEnded(), now, "during"))
    assert await courier.deliver() == []
    assert await outbox.pending(app.store.read) == []


async def note_low(app, name, reason):
    async with app.store.write() as tx:
        await problems.note(tx, "low", name, reason, clock.now().at)


async def test_a_kind_of_problem_that_the_core_does_not_know_is_shown_and_told(
    machine, app, courier
):
    await note_low(app, "disk", "3% free")
    (alert,) = await courier.deliver()
    assert alert.startswith("⚠️ disk low: 3% free · since ")
    assert machine.problems() == [("low", "disk")]
    assert machine.run("status").stdout.startswith(f"⚠️ 1 low · 0 running\n{alert}\n")

    await note_low(app, "disk", "2% free")
    assert await courier.deliver() == []
    assert "2% free" in courier.api.messages[0].text

    await note_low(app, "disk", None)
    (all_clear,) = await courier.deliver()
    assert re.fullmatch("✅ disk is no longer low\nIt was low from .*: 2% free", all_clear)
    await note_low(app, "disk", None)
    assert (await courier.deliver(), machine.problems()) == ([], [])


async def test_problems_of_such_a_kind_wait_for_a_mute_and_join_a_digest(app, courier):
    names = [f"disk{n}" for n in range(BURST + 1)]
    async with app.store.write() as tx:
        await mutes.put(tx, [mutes.EVERYTHING], clock.now().at, clock.now().at + HOUR)
    for name in names:
        await note_low(app, name, "3% free")
    assert await courier.deliver() == []
    courier.now += HOUR
    assert await courier.deliver() == [f"⚠️ 4 are low\n3% free: {', '.join(names)}"]
    for name in names:
        await note_low(app, name, None)
    assert await courier.deliver() == [f"✅ 4 were low, and are no longer\n{', '.join(names)}"]


async def test_a_jobs_problem_of_such_a_kind_is_held_by_that_jobs_mute_alone(app, courier):
    now = clock.now().at
    async with app.store.write() as tx:
        await mutes.put(tx, ["backup"], now, now + HOUR)
        for job in ("backup", "sync"):
            await problems.note(tx, "low", job, "3% free", now, job=job)
    assert [text.partition(":")[0] for text in await courier.deliver()] == ["⚠️ sync low"]
