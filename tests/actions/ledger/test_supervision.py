import re
from dataclasses import replace

import pytest

from actions.base import clock
from actions.base.refusal import Refusal
from actions.ledger import operations, polling
from actions.ledger.context import LedgerContext
from actions.ledger.message_parser import NewPromise, parse_message
from bot.ledger.nudges import word_dispatch
from store import ledger, runs
from tests.actions.openclaw.gateway import ARRIVE_AND_HANG, HANG, SESSION
from tests.rig.repository import write
from tests.rig.running import ended

WATCH = f"openclaw:{SESSION}"


async def promise(work, **pledge):
    return await operations.promise(
        work.context, "job", NewPromise("the draft", "draft.md", **pledge)
    )


async def test_the_codes_follow_a_real_repository(work, repository):
    await work.supervised(repository.watch)
    await promise(work)
    assert await work.codes(2) == ["A", "A"]
    commit = repository.commit_file("a.py", "a = 1")
    assert (await work.look()).evidence == [f"commit:{commit[:12]}"]
    repository.commit_file("app.py", 'version = "1.0.1"\nprint("hello")\n')
    assert await work.codes(5) == ["W", "R2", "R3", "E4", "E4"]
    repository.write("a.py", "a = 2")
    assert await work.codes(2) == ["P", "R1"]
    [escalation] = await work.told()
    assert escalation.splitlines() == [
        "🚨 task: job · Docs · site #41",
        "result: partial success",
        "evidence: file:a.py",
        f"evidence: commit:{commit[:12]}",
        "risk: no progress in 4 checks in a row (E4)",
        "advice: Take it over",
    ]


async def test_only_the_kinds_that_were_named_count(work, repository):
    await work.supervised(repository.watch, progress=["version", "blocker"], after=2)
    repository.commit_file("a.py", "a = 1")
    assert (await work.look()).finding == "uncounted"
    repository.write("app.py", 'version = "2.0.0"\nprint("hello")\n')
    assert await work.codes(2) == ["W", "R1"]
    await work.update("blocker:The API key has expired")
    assert await work.codes(1) == ["P"]
    await work.update("blocker:the API key has expired!", "nearly there")
    assert await work.codes(3) == ["R1", "R2", "E4"]


@pytest.mark.parametrize(
    ("mode", "minutes"), [("every", [10, 20, 30]), ("eta", [15, 25]), ("hybrid", [10, 15, 25])]
)
async def test_the_mode_decides_when_the_service_checks(work, mode, minutes):
    last = (await work.supervised(mode=mode)).supervision.checked_at
    await promise(work, eta=900, reason="a long build")
    checks = []
    for minute in range(5, 31, 5):
        work.wait(300)
        if (at := (await work.poll()).supervision.checked_at) != last:
            checks.append(minute)
            last = at
    assert checks == minutes


async def test_a_promise_is_short_and_is_kept_only_by_its_deliverable(work, machine):
    due = (await work.supervised("file:*.md", progress=["deliverable"])).checkpoint_at
    with pytest.raises(Refusal, match="needs a reason"):
        await promise(work, eta=1200)
    with pytest.raises(Refusal, match="20 min at most"):
        await promise(work, eta=1201, reason="it is hard")
    write(machine.home / "draft.md", "An outline.")
    await work.look()
    entry = await promise(work)
    assert entry.promise.due_at == pytest.approx(clock.now().at + 600, abs=30)
    assert entry.checkpoint_at == pytest.approx(due, abs=30)
    work.wait(601)
    assert (await work.look()).finding == "late"
    write(machine.home / "draft.md", "The draft.")
    assert ((await work.look()).code, (await work.entry()).promise) == ("P", None)


async def test_nudges_go_to_the_agent_once_for_each_conclusion(work, gateway):
    await work.supervised(WATCH, after=2)
    await promise(work)
    assert (await work.codes(1), gateway.sends) == (["A"], [])
    work.wait(601)
    assert await work.codes(5) == ["R1", "R2", "E4", "E4", "E4"]
    shape = r"\[runvigil\] \d\d:\d\d \| (\w+) \| job: [^|\n]+ \| [^|\n]+"
    assert [re.fullmatch(shape, line)[1] for line in gateway.sends] == ["R1", "R2", "E4"]
    assert "must bring evidence" in gateway.sends[-1]
    assert {call["args"].get("limit") for call in gateway.calls} == {8, None}
    [escalation] = await work.told()
    assert "result: no change" in escalation


async def test_talk_is_never_progress_and_nor_is_what_was_sent_to_the_agent(work, gateway, machine):
    await work.supervised(WATCH, progress=["file", "blocker"], after=9)
    (machine.home / "real.md").write_text("It exists.")
    gateway.agent_says("All done! EVIDENCE: file:real.md")
    gateway.is_sent("BLOCKER: somebody else's words\nPROMISE: a | b")
    assert (await work.look()).code == "R1"
    gateway.agent_says("Still pushing. Blocker: the staging database refuses logins.")
    assert (await work.look()).finding == "talk"
    gateway.agent_says("还在推进。阻塞：测试库拒绝登录。下次检查：5分钟")
    assert await work.codes(2) == ["P", "A"]
    work.wait(301)
    gateway.agent_says("还在推进。阻塞：测试库拒绝登录。下次检查：5分钟")
    assert (await work.look()).finding == "talk"


async def test_a_promise_in_the_session_counts_and_cannot_be_renewed_by_talk(work, gateway):
    await work.supervised(WATCH)
    gateway.agent_says("PROMISE: rewrite it | a commit | 45m")
    assert await work.codes(1) == ["R1"]
    gateway.agent_says("Sure.\n**PROMISE:** fix the links | links.md | 5m")
    assert await work.codes(1) == ["A"]
    work.wait(301)
    gateway.agent_says("PROMISE: fix the links | links.md | 10m")
    assert await work.codes(1) == ["R2"]


async def test_blockers_after_an_escalation_reach_the_operator_as_output_may(
    work, gateway, machine
):
    await work.supervised(WATCH, after=1)
    await work.codes(2)
    for what in ("the deploy key is revoked", "the runner is offline"):
        gateway.agent_says(f"BLOCKERS:\n- {what}")
        assert (await work.look()).finding == "blocked"
    assert len(told := await work.told()) == 2
    assert "risk: a blocker" in told[1]
    machine.configure(f'{gateway.settings}[defaults]\nshare_output = "tail"')
    assert work.context
    assert "the runner is offline" in (await work.told())[1]


@pytest.mark.parametrize(
    ("text", "is_still_at_it", "blockers", "next_check_in"),
    [
        ("Almost done, still pushing!", True, [], None),
        ("快好了，正在处理", True, [], None),
        ("Still on it. Blockers: none so far. Next check in 5 min", True, [], 300),
        ("继续推进，卡点：暂无。下次汇报 10 分钟", True, [], 600),
        ("Blocked on a missing API key; next update at 14:30", False, ["a missing API key"], None),
        ("I am not blocked by anything at all", False, [], None),
        ("Blockers:\n1. CI is red on main\n2. tbd\nBye", False, ["CI is red on main"], None),
        ("Blocker: still working on it", True, [], None),
        ("No blockers: everything is going fine. Almost done. Next check: 10m", True, [], 600),
        ("I am no longer blocked on the API key", False, [], None),
        ("I'm not blocked on CI, but blocked on the API key", False, ["the API key"], None),
        ("Blockers: none at the moment, all tests pass", False, [], None),
        ("Blockers: no blockers right now", False, [], None),
        ("没有阻塞：一切正常", False, [], None),
        ("阻塞：目前没有，测试全部通过", False, [], None),
        *(
            (f"{head}{blocker}", False, [blocker], None)
            for head, blocker in [
                ("BLOCKER: ", "still failing on test_login with HTTP 401"),
                ("BLOCKER: ", "still waiting for the API key from ops"),
                ("BLOCKER: ", "unknown host db.prod"),
                ("BLOCKER: ", "none of the runners is online"),
                ("阻塞：", "无法登录"),
                ("阻塞：", "没有权限"),
            ]
        ),
        ("> [runvigil] 10:00 | E4 | job: x | list under BLOCKERS: and so on", False, [], None),
    ],
)
def test_an_excuse_is_told_from_a_concrete_blocker(text, is_still_at_it, blockers, next_check_in):
    talk = parse_message(text)
    assert (talk.has_filler, talk.blockers) == (is_still_at_it, blockers)
    assert talk.next_check_in == next_check_in


@pytest.mark.parametrize(
    ("faults", "outcome", "is_told_again"),
    [
        ({"sessions_send": ARRIVE_AND_HANG}, "sent", False),
        ({"sessions_send": HANG}, "lost", True),
        ({"sessions_send": HANG, "sessions_history": "wrong-token"}, "in doubt", False),
    ],
)
async def test_a_send_that_times_out_is_looked_for(
    work, gateway, monkeypatch, faults, outcome, is_told_again
):
    await work.supervised(WATCH, after=1)
    await work.look()
    await polling.check_now(work.context, "job")
    gateway.faults = faults
    with monkeypatch.context() as impatient:
        impatient.setattr(LedgerContext, "gateway", replace(work.context.gateway, timeout=1.5))
        await work.run_dispatches()
    assert (await work.notes())[-1].startswith(f"nudge: E4 {outcome}:")
    assert (gateway.calls[-1]["args"]["limit"], len(gateway.sends)) == (3, 2)
    gateway.faults = {}
    await work.look()
    assert len(gateway.sends) == 2 + is_told_again


async def test_a_send_that_a_crash_cut_short_is_not_repeated(work, gateway, app):
    entry = await work.supervised(WATCH)
    await polling.check_now(work.context, "job")
    [dispatch] = await ledger.dispatches(app.store.read)
    async with app.store.write() as tx:
        await ledger.begin_dispatch(tx, dispatch, clock.now().at)
    gateway.is_sent(word_dispatch(app.settings, dispatch, entry))
    work.wait(60)
    await work.run_dispatches()
    assert gateway.sends == []
    assert (await work.notes())[-1].startswith("nudge: R1 sent")


async def test_a_nudge_can_go_to_an_action_in_chinese(work, machine, app):
    machine.configure('[work]\non_nudge = "poke"\nlanguage = "zh"\ntag = "监督"')
    machine.action("poke", "cat > poked")
    await work.supervised()
    await work.look()
    await ended(app, await runs.by_number(app.store.read, 1))
    poked = (machine.home / "poked").read_text()
    assert re.fullmatch(r"\[监督\] \d\d:\d\d \| R1 \| job: 没有新证据 \| .+\n", poked)
    assert await work.told() == []
    assert (await work.notes())[-1] == "nudge: R1 handed to poke-1"


async def test_a_nudges_run_stays_out_of_the_lists_and_its_output_out_of_the_chat(
    work, machine, app
):
    machine.configure('[work]\non_nudge = "poke"')
    machine.action("poke", "cat; exit 1", 'share_output = "tail"')
    await work.supervised()
    await work.look()
    await ended(app, await runs.by_number(db := app.store.read, 1))
    run = await runs.by_number(db, 1)
    assert (run.state, run.share_output, app.shared_tail(run)) == ("failed", "tail", [])
    assert await runs.latest_ended(db, 9) == []
    assert await runs.count_ended(db, "failed", 0, 9) == 0


@pytest.mark.parametrize("lost", [1, 2])
async def test_an_escalation_says_if_no_nudge_got_through(work, gateway, lost):
    await work.supervised(WATCH, after=2)
    gateway.faults["sessions_send"] = "send-denied"
    await work.codes(lost)
    gateway.faults.clear()
    await work.codes(3 - lost)
    [escalation] = await work.told()
    assert ("risk: every nudge was lost" in escalation) == (lost == 2)


async def test_fresh_excuses_run_out_and_their_blockers_are_reported(work, gateway, machine):
    await work.supervised(WATCH, after=1)
    codes = await work.codes(2)
    for attempt in range(5):
        gateway.agent_says(f"Still pushing. BLOCKER: waiting, attempt {attempt}. NEXT CHECK: 20m")
        gateway.sessions[SESSION][-1]["__openclaw"]["recordTimestampMs"] = clock.now().at * 1000
        codes += await work.codes(1)
        assert len(await work.told()) == 2
        work.wait(1201)
    assert codes == ["R1", "E4", "A", "A", "A", "E4", "E4"]
    with pytest.raises(Refusal, match="3 promises in a row"):
        await promise(work)
    write(machine.home / "draft.md", "The draft.")
    await work.update("file:draft.md")
    await promise(work)
    assert await work.codes(2) == ["P", "A"]


async def test_stopping_is_told_once_and_ends_the_checks(work):
    await work.supervised()
    await operations.stop_supervising(work.context, "job")
    for refused in (work.look(), operations.stop_supervising(work.context, "job")):
        with pytest.raises(Refusal, match="not supervised"):
            await refused
    [end] = await work.told()
    assert "result: no change" in end


async def test_the_end_is_told_in_a_fixed_shape_however_much_there_is_to_say(work, machine):
    await work.start(cycle="長" * 900, target="/run deploy " * 90, recovery_plan="😀" * 900)
    await operations.supervise(work.context, "job", "every", ["file"], 3, 600)
    for name in "abcde":
        (machine.home / name).write_text(name)
        await work.update(f"file:{machine.home / name}")
    await work.update(*(f"blocker:{name * 500}" for name in "xyz"), state="completed")
    [end] = await work.told()
    kinds = " ".join(line.partition(":")[0] for line in end.splitlines())
    assert re.fullmatch(r"🟡 task result( evidence){1,3}( risk){1,2} advice", kinds)
    assert str(machine.home) not in end
    assert len(end.encode("utf-16-le")) // 2 < 500
