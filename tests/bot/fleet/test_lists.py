from actions.fleet import packets
from actions.fleet.packets import Hello, JobReport, ProblemReport
from actions.runs.reconciler import Finding
from bot import records
from bot.fleet import hello
from bot.texts import jobs
from bot.views import jobs_everywhere
from store import fleet as stored
from tests.bot.fleet.rig import needs_the_server
from tests.rig.running import finish


async def test_a_page_made_of_the_first_jobs_is_that_of_the_whole_list(hub, machine):
    async with hub.store.write() as tx:
        await stored.note_silence(tx, "web2")
        for name in ("web1", "web2", "web3"):
            healths = enumerate(["ok", "new", "failing"] * 5)
            own = ((h, {"name": f"job{n}", "action": f"job{n}", "health": h}) for n, h in healths)
            await stored.put_report(tx, name, "job", own)
    (everything, _), view = await jobs_everywhere(hub), hub.local_time()
    assert jobs.tally(everything).text == "45 jobs: 15 failing, 10 unknown, 10 ok, 10 new"
    for skip in range(50):
        first, others = await jobs_everywhere(hub, most=skip + jobs.PAGE)
        assert jobs.listing(first, view, skip, others) == jobs.listing(everything, view, skip)


def remote_actions(*names):
    return "".join(f"[actions.{name}]\ncommand = ['true']\nremote = true\n" for name in names)


@needs_the_server
def test_a_machine_past_the_limit_is_named_and_never_left_out_of_all(fleet, web1):
    hub, web2 = fleet.hub, fleet.join("web2")
    web1.configure(remote_actions(*(f"a{number}" for number in range(1000)), "upgrade"))
    web2.configure(remote_actions("a1", "upgrade"))
    fleet.start("web1", web1)
    fleet.start("web2", web2)
    refused = hub.run("run", "all:upgrade", "--yes")
    assert refused.returncode == 2
    assert "web1 may offer that too, past the limit of 1,000 remote actions" in refused.stderr
    assert "2 of 2 machines done" in hub.run("run", "all:a1", "--yes").stdout
    assert hub.run("run", "web1:upgrade", "--wait").returncode == 0
    hub.ask(
        "/status",
        "web1: its report",
        "the hub sees only 1,000 of its 1,001 jobs: the limit is 1,000",
    )
    hub.ask("/run", "The machines have 902 more than are listed")


def test_a_hello_fits_one_packet_and_says_what_it_leaves_out():
    long = [JobReport(name="好" * 200, action="好" * 200, health="ok")] * 1000
    problem = ProblemReport(subject="job", name="job", kind="late", since=1)
    parts = hello.fitted({"problems": [problem] * 1000, "jobs": long})
    sent = packets.encode(hello.packet("a", parts, 1))
    assert len(sent) <= packets.LARGEST_HELLO
    heard = packets.decode(sent, [Hello])
    assert [each.reason for each in heard.problems[:3]] == [
        "the hub sees only 998 of its 1,000 problems: the limit is 998",
        f"the hub sees only {len(heard.jobs)} of its 1,000 jobs: the limit is 1 MB",
        None,
    ]


def test_a_list_at_the_limit_is_whole():
    most = [JobReport(name="job", action="job", health="ok")] * packets.MOST_REPORTED
    assert hello.fitted({"jobs": most}) == {"jobs": most, "problems": []}


async def test_the_json_for_the_hub_counts_the_records_that_it_leaves_out(machine, app):
    machine.action("job", "true")
    found = [Finding(await finish(app, "job"))] * 130
    form = records.report(app, "status", 0, found, [], shared=True)
    assert (len(form["records"]), form["records_left_out"]) == (100, 30)
