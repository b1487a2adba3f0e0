"""The channels beside Telegram, with the real Apprise."""

import re

import psutil
import pytest
from apprise.plugins import N_MGR
from apprise.plugins.discord import NotifyDiscord
from markdown_it import MarkdownIt

from actions.base import clock
from actions.base.durations import DAY
from actions.base.refusal import Refusal
from actions.health import mutes
from actions.problems import faults
from actions.runs import retention
from bot.delivery.delivery import Delivery
from bot.delivery.notifiers import notifier, orders, sender
from bot.delivery.notifiers.orders import Order
from bot.delivery.owed import Owed
from bot.service import alarm, loop
from bot.settings import loading
from bot.settings.tables import Notify
from store import deliveries, pruning
from tests.bot.chat.cast import fail_jobs, fail_runs, faults_of, job_names, pass_a_run
from tests.rig.bot_api import Refuse
from tests.rig.machine import wait_for
from tests.rig.receivers import PASSWORD, Mailbox, Webhook

ALWAYS, SOON = "when = 'always'", "after = '1s'"
REPEAT = "possible repeat"
BAIT = "@everyone x@here _@all <@123> <!channel> <http://a.invalid|b> ``` [text](http://a.invalid)"


@pytest.fixture
def mail():
    with Mailbox() as mailbox:
        yield mailbox


@pytest.fixture
def hook():
    with Webhook() as webhook:
        yield webhook


def channel(name, url, keys=""):
    return f"[notify.{name}]\nurl = '{url}'\n{keys}\n"


def behind(machine):
    """The notifiers that have yet to be sent something, or to record that they were."""
    rows = machine.rows(
        "SELECT channel FROM deliveries WHERE state = 'waiting' UNION SELECT channels.name"
        " FROM problems, channels LEFT JOIN told ON problem = id AND channel = channels.name"
        " WHERE (told.revision IS NOT problems.revision OR in_doubt) AND subject != 'muted'"
    )
    return [name for (name,) in rows]


def settled(machine):
    wait_for(lambda: not behind(machine))


def test_with_telegram_down_and_the_bot_killed_each_channel_gets_each_word_once(
    machine, api, mail, hook
):
    with (machine.home / ".env").open("a") as dotenv:
        dotenv.write(f"RUNVIGIL_NOTIFY__MAIL__URL={mail.url}\n")
    machine.configure(f"[notify.mail]\n{SOON}\n{channel('hook', hook.url, ALWAYS)}")
    machine.action("backup", "echo '<b>no</b> & room'; test -e fixed", "share_output = 'tail'")
    api.go_down()
    machine.run("run", "backup", "--wait")
    service = machine.serve(wait=False)
    alert = mail.wait("backup-1 failed", "<b>no</b> & room")
    assert hook.wait("backup-1 failed") == alert
    [sent] = mail.mails
    assert (sent.get_content_type(), sent["Subject"]) == ("text/plain", alert.partition("\n")[0])
    settled(machine)
    service.kill()
    service.wait()

    api.come_up()
    machine.serve()
    # If the kill fell within a try, the bot cannot know that it was refused.
    assert re.sub(f"\n↻ {REPEAT}.*", "", api.wait_message("backup-1 failed").text) == alert
    machine.touch("fixed")
    machine.run("run", "backup", "--wait")
    all_clear = api.wait_message("backup", "recovered").text
    settled(machine)
    assert mail.texts == hook.texts == [alert, all_clear]
    assert PASSWORD not in machine.log


def test_a_hanging_channel_delays_no_other_and_a_kill_leads_to_a_marked_repeat(
    machine, api, mail, hook
):
    machine.configure(channel("hook", hook.url, ALWAYS) + channel("mail", mail.url, ALWAYS))
    hook.answers.clear()
    service = machine.serve()
    machine.run("exec", "--", "false")
    alert = hook.wait("exec-1 failed")
    machine.run("exec", "--", "sh", "-c", "exit 4")
    mail.wait("exec-2 failed")
    api.wait_message("exec-2 failed")
    machine.drain()
    wait_for(lambda: behind(machine) == ["hook"])
    assert hook.texts == [alert]
    assert not any(PASSWORD in str(p.cmdline()) for p in psutil.Process(service.pid).children())
    service.kill()
    service.wait()
    hook.answers.set()
    machine.serve()
    settled(machine)
    assert [REPEAT in text for text in hook.texts] == [False, True, False]
    assert len(mail.texts) == len(api.matching("failed")) == 2


async def test_a_fallback_is_silent_while_telegram_works_and_a_backlog_is_a_digest(
    machine, api, store, mail, hook, serve_here
):
    machine.configure(channel("mail", mail.url) + channel("hook", hook.url, ALWAYS))
    machine.action("muted", "exit 3")
    for name in job_names(10):
        machine.action(name, "exit 3")
    machine.run("mute", "muted")
    failed = await fail_jobs(store, job_names(10))
    machine.rows("UPDATE problems SET raised_at = raised_at - 600")  # The service was down.
    serve_here()
    machine.run("run", "muted", "--wait")
    machine.ask("/status", "failing")
    settled(machine)
    assert (mail.texts, hook.texts) == ([], [api.wait_message("10 runs failed").text])
    assert all(run_id in hook.texts[0] for run_id in failed)


def test_a_channel_that_keeps_failing_shows_until_a_drill_gets_through(
    machine, mail, hook, serve_here, monkeypatch
):
    monkeypatch.setattr(notifier, "backoff", lambda failures: 0 if failures < 3 else 3600)
    machine.configure(channel("mail", mail.url) + channel("hook", hook.url))
    hook.status = 503
    serve_here()
    said = machine.ask("/failure_test", "❌ failure-test failed", "taken by: telegram, mail").text
    assert "hook did not take it: it answers HTTP 503" in said
    assert len(mail.matching("drill")) == 2
    wait_for(lambda: "channel hook is broken" in machine.ask("/status", "running").text)
    [found] = [c for c in machine.json("doctor")["findings"] if "Channel hook" in c["text"]]
    assert (found["level"], "HTTP 503" in str(found)) == ("error", True)
    hook.status = 200
    assert "taken by: telegram, mail, hook" in machine.run("failure-test").stdout
    assert "broken" not in machine.ask("/status", "running").text


def test_a_drill_goes_through_them_with_no_service(machine, mail, hook):
    wrong = mail.url.replace(PASSWORD, "Wr0ng-password")
    machine.configure(channel("mail", wrong) + channel("hook", hook.url))
    report = machine.json("failure-test")
    assert (report["command_status"], len(hook.matching("drill"))) == ("failed", 2)
    assert [[*each.values()] for each in report["channels"]] == [
        ["telegram", None, "the service is not running"],
        ["mail", False, "the mail server does not accept the user and password"],
        ["hook", True, None],
    ]


def test_a_channel_comes_and_goes_with_the_settings_and_its_url_reaches_no_worker(
    machine, api, hook
):
    machine.env["RUNVIGIL_NOTIFY__HOOK__URL"] = machine.env["ELSEWHERE"] = hook.url
    machine.configure(f"[notify.hook]\n{ALWAYS}")
    script = "env | grep -c json:; grep url runvigil.toml | tail -1; exit 3"
    machine.action("nosy", script, "share_output = 'tail'")
    machine.serve()
    settings = machine.file.read_text()
    machine.file.write_text(settings + channel("old", f"{hook.url}-2", ALWAYS))
    api.wait_message("channels added: old")
    hook.status = 500
    alert = machine.ask("/run nosy", "❌ nosy-1 failed").text
    assert ("\n0\n" in alert, "•••" in alert, PASSWORD in alert) == (True, True, False)
    wait_for(lambda: "channel old" in faults_of(machine))
    machine.file.write_text(settings)
    api.wait_message("channels removed: old")
    hook.status = 200
    settled(machine)
    assert hook.texts == [alert]
    assert faults_of(machine) == {}
    machine.file.write_text(settings + channel("odd", f"nosuch://{PASSWORD}"))
    assert PASSWORD not in api.wait_message("notify.odd.url").text + machine.log


def test_the_alarm_and_its_all_clear_reach_them(machine, api, mail, hook, serve_here, monkeypatch):
    monkeypatch.setattr(loop, "backoff", lambda _: 0.05)
    monkeypatch.setattr(alarm, "LOOK_AGAIN", 0.05)
    machine.configure(channel("mail", mail.url, SOON) + channel("hook", hook.url, ALWAYS))
    api.fail("sendMessage", Refuse(401, "Unauthorized"), times=None)
    with monkeypatch.context() as bug:
        bug.setattr(retention, "prune", lambda *_: 1 / 0)
        serve_here()
        said = mail.wait("runvigil cannot do its job")
        api.fix()
        api.wait_message("runvigil cannot do its job")
    all_clear = api.wait_message("runvigil works again").text
    settled(machine)
    assert mail.texts == hook.texts == [said, all_clear]


def test_a_service_that_cannot_start_says_so_once_through_a_fallback(machine, api, hook):
    machine.configure(channel("hook", hook.url))
    machine.state.mkdir()
    (machine.state / "runvigil.db").write_bytes(b"no database" * 1000)
    api.go_down()
    assert [machine.run("serve").returncode != 0 for _ in range(2)] == [True, True]
    assert ["runvigil cannot start" in text for text in hook.texts] == [True]


async def test_worker_text_stays_text_in_an_html_mail(mail):
    text = "❌ job-1 failed\n<img src=x> &amp;\nBcc: someone@example.com"
    assert (await orders.ask(Order(f"{mail.url}&format=html", text))).outcome == "done"
    [sent] = mail.mails
    assert "&lt;img" in sent.get_body(["html"]).get_content()
    assert (sent["Subject"], sent["Bcc"]) == ("❌ job-1 failed", None)


def stays_text(markdown):
    """No mention is left whole, and a Markdown reader finds nothing but the text."""
    assert not re.search(r"@(everyone|here|all|123)|<[@!h]|\]\(", markdown)
    tokens = MarkdownIt().parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline} <= {"text", "softbreak"}
    return "\n".join(each.content for each in [*inline, *tokens]).replace("\u200b", "")


def test_worker_text_stays_text_in_mattermost_and_whole_in_a_webhook(machine, hook, serve_here):
    with Webhook() as chat:
        url = f"mmost://{chat.address}/{'a' * 26}"
        machine.configure(channel("chat", url, ALWAYS) + channel("hook", hook.url, ALWAYS))
        machine.action(
            "job", f"echo '{BAIT}'; echo '```'; echo '**a**'; false", "share_output = 'tail'"
        )
        serve_here()
        machine.run("run", "job", "--wait")
        alert = hook.wait("job-1 failed", BAIT)
        [posted] = wait_for(lambda: chat.posts)
    assert stays_text(posted["text"]) == f"{alert}\n"


@pytest.mark.parametrize("options", ["", "?format=markdown"])
def test_worker_text_stays_text_in_discord(hook, monkeypatch, options):
    monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://{hook.address}")
    order = Order(f"discord://{'1' * 18}/{'a' * 64}{options}", f"❌ @everyone [a](b)\n{BAIT}")
    assert sender.carry_out(order).outcome == "done"
    [posted] = hook.posts
    [embed] = posted.get("embeds", [None])
    text = f"{embed['title']}\n{embed['description']}" if embed else posted["content"]
    assert (BAIT in stays_text(text), "allow_mentions" in posted) == (True, False)


def test_the_services_that_we_name_are_apprises():
    known = {plugin.__name__.removeprefix("Notify") for plugin in N_MGR.plugins()}
    assert known >= sender.VERBATIM | sender.RENDER_MARKDOWN


@pytest.mark.parametrize(
    ("status", "options", "outcome"),
    [(301, "", "unsent"), (301, "?redirect=yes", "unsent"), (302, "", "unsure")],
)
async def test_a_redirect_is_no_delivery(hook, status, options, outcome):
    hook.status = status
    why = f"it answers HTTP {status}, a redirect: write the URL that it leads to"
    assert await orders.ask(Order(hook.url + options, "text")) == orders.SendResult(outcome, why)


async def test_a_failure_says_whether_the_message_may_have_arrived(hook):
    with Webhook() as closed:
        pass
    hook.answers.clear()
    urls = [f"{closed.url}?optional=yes", f"{hook.url}?rto=0.2"]
    assert [await orders.ask(Order(url, "text")) for url in urls] == [
        orders.SendResult("unsent", "it cannot be reached: connection refused"),
        orders.SendResult("unsure", "it did not answer in time"),
    ]


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        (channel("mail", PASSWORD), "notify.mail.url: not a URL: write one"),
        (f"[notify.mail]\nurl = ['{PASSWORD}']", "notify.mail.url: write text"),
        (f"[notify]\nurl = 'json://{PASSWORD}'", "write [notify.mail]"),
        (f"[notify]\nmail = 'json://{PASSWORD}'", "notify.mail: write a table"),
        ("[notify.mail]\nwhen = 'always'", "notify.mail.url: it is missing"),
        (channel("mail", "json://h", "when = 'often'"), "'fallback' or 'always'"),
        (channel("mail", "json://h", "afetr = '1m'"), "did you mean after?"),
        *(
            (
                channel("mail", f"json://h/a{between}json://i/{PASSWORD}"),
                "a [notify.NAME] of its own",
            )
            for between in (",", ", ", " ", ";", "?b=c,", "?actions=view,a,https://h,")
        ),
        (
            channel("mail", f"json://me:{PASSWORD}@x@h"),
            "write the @ in its user or password as %40",
        ),
        (channel("mail", "mailto://me@x.invalid:pw@h"), "as %40"),
        *(
            (channel("mail", url.replace("PW", PASSWORD)), "write @ as %40, / as %2F and ? as %3F")
            for url in (
                "json://me:PW@127.0.0.1:2/rest@127.0.0.1:1/hook",
                "json://me:PW@s.s/word@hooks.invalid/hook",
                "json://me:12/PW@hooks.invalid/hook",
                "json://me:PW@ss?x@127.0.0.1/a",
                "json://me:PW@ss?x=y@127.0.0.1/a",
                "json://me:PW@ss/a/b@nas",
                "ntfys://me:PW@ss/word@ntfy.invalid/t",
                "ntfys://me:PW@ss/@ntfy.invalid/t",
                "mailtos://me:PW@ss/word@mail.invalid",
                "mailtos://me:PW@s.s?x@mail.invalid?to=a@b.invalid",
            )
        ),
        (channel("mail", f"json://me:1#{PASSWORD}@h"), "as %23"),
        (channel("mail", f"json://me:a:{PASSWORD}@h"), "as %3A"),
        (channel("Telegram", "json://h"), "choose another"),
    ],
)
def test_bad_settings_get_the_key_and_the_remedy(machine, table, problem):
    machine.configure(table)
    with pytest.raises(loading.SettingsError) as refused:
        loading.load(machine.file)
    assert (problem in str(refused.value), PASSWORD in str(refused.value)) == (True, False)


@pytest.mark.parametrize("verb", ["serve", "doctor", "failure-test"])
def test_a_url_that_apprise_cannot_read_is_refused_unseen(machine, verb):
    machine.configure(channel("mail", f"mailtoo://me:{PASSWORD}@127.0.0.1"))
    done = machine.run(verb)
    said = done.stdout + done.stderr
    assert (done.returncode != 0, "notify.mail.url" in said, PASSWORD in said) == (1, 1, 0)


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("ntfys://ntfy.invalid", "no topic.*ntfys://HOST/TOPIC"),
        ("ntfys://me:pw@nas/", "no topic"),
        ("ntfy://nas:8080", "no topic"),
        ("ntfy://localhost", "no topic"),
        ("ntfys://ntfy.invalid?to=alerts", "no topic"),
        ("ntfys://me:p/w@ntfy.invalid/alerts", "percent-encode"),
        ("mailto://me:pw@mail.invalid?to=nobody", "no recipient"),
    ],
)
async def test_a_url_that_leads_nowhere_or_elsewhere_is_refused(url, problem):
    with pytest.raises(Refusal, match=problem):
        await notifier.check({"push": Notify(url=url)})


@pytest.mark.parametrize(
    "url",
    [
        "ntfys://alerts",
        "ntfys://ntfy.sh/alerts",
        "ntfy://me:p%40w@nas:8080/a,b?click=https://a.invalid&actions=view, Open, https://a.invalid",
        "mailtos://me:pw@mail.invalid/a@b.invalid?cc=c@d.invalid,e@f.invalid",
        "tgram://123456789:abcdefg_hijklmnop/@channel",
        "matrixs://me:pw@chat.invalid/#room:chat.invalid",
        "matrixs://me:pw@synapse/@bob:chat.invalid:8448/@eve:chat.invalid",
        "mailto://me:pw@nas?to=a@b.invalid&from=Me<me@b.invalid>&user=me@b.invalid",
        "mailto://me:pw@localhost/a@b.invalid/c@d.invalid/",
        "mailto://me:pw@nas:25/a@b.invalid?from=me@b.invalid",
        "mailto://me:p%40ss%2Fword@nas/a%40b.invalid?from=me@b.invalid",
        "slack://bot@T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ/@bob/a@b.invalid",
        "rocket://me:pw@nas/@bob.smith/#ops",
        "sendgrid://key:me@b.invalid/a@b.invalid/c@d.invalid",
        "onesignal://template:app@key/a@b.invalid",
        "json://me:pw@hooks.invalid/users/a@b.invalid?:@type=card",
        "ntfy://me:pw@nas/a?email=a@b.invalid&click=https://a.invalid/@b.invalid/c",
    ],
)
def test_a_good_url_with_such_signs_is_read(url):
    """Without a text, nothing is sent."""
    assert sender.carry_out(Order(Notify(url=url).url.get_secret_value())).outcome == "done"


@pytest.mark.parametrize(
    "url",
    [
        "xmpps://me:pw@nas/bob/eve@b.invalid",
        "mmost://bot@nas:8065/token?channel=@bob",
        "mmost://nas:8065/token/@bob",
    ],
)
def test_the_settings_leave_other_recipients_to_apprise(url):
    assert Notify(url=url).url.get_secret_value() == url


async def test_a_missing_extra_gets_the_install_command(monkeypatch):
    monkeypatch.setattr(orders, "find_spec", lambda name: None)
    with pytest.raises(Refusal, match=r"notify.mail needs Apprise.*pip install 'apprise"):
        await notifier.check({"mail": Notify(url="json://127.0.0.1")})


@pytest.mark.parametrize("origin", ["terminal", "import"], ids=["a problem", "a message"])
async def test_what_waits_for_a_channel_is_not_pruned(store, origin):
    async with store.write() as tx:
        await deliveries.add_channel(tx, "mail")
    await fail_runs(store, origin=origin)
    always = Notify(url="json://127.0.0.1", when="always")
    for owed, settings in [(Owed(store), None), (Owed(store, "mail"), always)]:
        assert await pruning.expired_runs(store.read, clock.now().at + DAY, 9) == []
        [alert] = (await owed.read(settings)).to_send
        async with store.write() as tx:
            await owed.note_sent(tx, alert, 1, 1)
    assert await pruning.expired_runs(store.read, clock.now().at + DAY, 9) == [1]


class Beside:
    """A webhook's real delivery, a step at a time. Telegram gets only what the test says."""

    def __init__(self, app, hook, move_clock):
        self.app, self.hook, self._move_clock, self._waited = app, hook, move_clock, 0

    async def open(self, when):
        settings = Notify(url=self.hook.url, when=when, after=60)
        self._delivery = Delivery(self.app, notifier.Notifier("hook", settings))
        async with self.app.store.write() as tx:
            await deliveries.add_channel(tx, "hook")

    async def after(self, seconds=0):
        """The first lines of what arrives now, and once that much time has passed."""
        seen = len(self.hook.texts)
        for more in (0, seconds):
            self._waited += more
            self._move_clock(self._waited, self._waited)
            while await self._delivery.step() == 0:
                pass
        return [text.partition("\n")[0] for text in self.hook.texts[seen:]]

    async def tell_telegram(self):
        front = Owed(self.app.store)
        for notice in (await front.read()).to_send:
            async with self.app.store.write() as tx:
                await front.note_sent(tx, notice, 1, 1)


@pytest.fixture
def beside(app, hook, move_clock):
    return Beside(app, hook, move_clock)


async def test_the_last_word_on_a_channel_is_the_latest(app, beside):
    await beside.open("always")
    await fail_runs(app.store)
    await pass_a_run(app.store)
    await fail_runs(app.store)
    assert await beside.after() == ["❌ job-3 failed: exit 3"]
    assert "2 failures" in beside.hook.texts[-1]
    await fail_runs(app.store, origin="schedule")
    assert await beside.after() == []
    await pass_a_run(app.store)
    [all_clear] = await beside.after()
    assert all_clear.startswith("✅ job-5 recovered after 3 failures")


@pytest.mark.parametrize("origin", ["terminal", "import"], ids=["a problem", "a message"])
async def test_a_fallback_waits_for_telegram_and_gets_only_what_that_did_not(app, beside, origin):
    await beside.open("fallback")
    await fail_runs(app.store, origin=origin)
    assert await beside.after(30) == []
    await beside.tell_telegram()
    assert await beside.after(600) == []
    await fail_runs(app.store, action="other", origin=origin)
    assert await beside.after(30) == []
    assert await beside.after(31) == ["❌ other-2 failed: exit 3"]
    assert await beside.after(600) == []


async def test_a_fallback_gets_the_all_clear_of_its_own_alert_at_once_and_no_other(app, beside):
    await beside.open("fallback")
    await fail_runs(app.store, action="told")
    await beside.tell_telegram()
    await fail_runs(app.store)
    assert await beside.after(61) == ["❌ job-2 failed: exit 3"]
    await beside.tell_telegram()
    for action in ("told", "job"):
        await pass_a_run(app.store, action)
    [all_clear] = await beside.after()
    assert all_clear.startswith("✅ job-4 recovered")
    await beside.tell_telegram()
    assert await beside.after(600) == []


async def test_a_fallback_gets_no_all_clear_that_a_new_failure_has_overtaken(app, beside):
    await beside.open("fallback")
    await fail_runs(app.store, origin="schedule")
    assert await beside.after(61) == ["❌ job-1 failed: exit 3"]
    await pass_a_run(app.store, origin="schedule")
    await fail_runs(app.store, origin="schedule")
    assert await beside.after(600) == []


async def test_a_fallback_is_told_once_of_what_came_and_went_with_telegram_down(app, beside):
    await beside.open("fallback")
    await fail_runs(app.store)
    await pass_a_run(app.store)
    assert await beside.after(30) == []
    [past] = await beside.after(31)
    assert past.startswith("✅ job-2 recovered after 1 failure")
    assert "exit 3" in beside.hook.texts[-1]


@pytest.mark.parametrize("origin", ["terminal", "import"], ids=["a problem", "a message"])
@pytest.mark.parametrize("telegram_has_it", [False, True])
async def test_what_a_channel_refuses_for_a_day_is_given_up_only_if_telegram_has_it(
    app, hook, beside, origin, telegram_has_it
):
    await beside.open("always")
    await fail_runs(app.store, origin=origin)
    if telegram_has_it:
        await beside.tell_telegram()
    hook.status = 400
    await beside.after(DAY + 1)
    hook.status = 200
    assert await beside.after(600) == ["❌ job-1 failed: exit 3"] * (not telegram_has_it)


async def test_a_mute_holds_on_a_channel_and_its_end_tells_only_what_is_still_wrong(app, beside):
    await beside.open("always")
    async with app.store.write() as tx:
        await mutes.put(tx, [mutes.EVERYTHING], now := clock.now().at, now + 600)
    await fail_jobs(app.store, ["job", "mended"])
    await pass_a_run(app.store, "mended")
    assert await beside.after(300) == []
    assert await beside.after(301) == ["❌ job-1 failed: exit 3"]
    assert await beside.after(600) == []


async def test_a_channel_hears_of_broken_settings_and_not_of_a_broken_line(app, beside):
    await beside.open("always")
    async with app.store.write() as tx:
        now = clock.now().at
        await faults.note_failure(tx, faults.POLLING, "a rival", now, headline="Deaf")
        await faults.note(tx, faults.fault(faults.SETTINGS, "line 3", now))
    assert await beside.after() == ["⚠️ the settings file is broken:"]
    async with app.store.write() as tx:
        for part in (faults.POLLING, faults.SETTINGS):
            await faults.note_success(tx, part, clock.now().at)
    assert await beside.after() == ["✅ all clear: the settings file works again"]
