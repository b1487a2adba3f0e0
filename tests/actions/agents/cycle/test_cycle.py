"""Whole cycles on a real repository, with scripted agent processes."""

import json

import pytest

from actions.agents.agent import roles
from actions.driver.answers import InvalidAnswer
from bot.settings import loading
from store import runs
from tests.actions.agents.stand_ins import APPROVE, codex_answers, gap_in, plan_of, stand_in
from tests.rig.bot_api import GROUP
from tests.rig.machine import until, wait_for
from tests.rig.running import ended, finish, pending_kinds, resume, start


@pytest.fixture
def cycle(machine, site):
    """A worker runs its part's instructions as a script. Reviews are given in turn."""

    def declare(plan, reviews=(APPROVE,), keys="agent = 'codex'", **settings):
        home = machine.home
        (home / "task.md").write_text("Add a search.")
        machine.configure(f"[actions.job]\ncycle = 'task.md'\ncwd = 'site'\n{keys}", **settings)
        in_turn = "".join(f"{n}) {codex_answers(each)};;\n" for n, each in enumerate(reviews, 1))
        script = f"""
            prompt={home}/$RUNVIGIL_RUN_ID.prompt
            case $RUNVIGIL_RUN_ID in
            *-planner-*) {codex_answers(plan)};;
            *-worker-*) sh -ec "$(sed -n 's/^do: //p' $prompt)" && {codex_answers("Done.")};;
            *-debugger-*) {codex_answers("The disk is haunted.")};;
            *-reviewer-*) echo >> {home}/reviews; case $(wc -l < {home}/reviews) in {in_turn} esac;;
            esac"""
        stand_in(machine, "codex", script)

    machine.api.flood_control = False
    return declare


def roles_run(machine):
    return [run_id.split("-")[1] for run_id in machine.run_ids() if run_id.count("-") == 2]


def branches(site):
    return site.git("branch", "--format=%(refname:short)").split()


def test_parts_run_side_by_side_and_progress_goes_where_the_cycle_was_asked_for(
    machine, site, cycle
):
    home, before = machine.home, site.as_the_owner_sees_it()
    plan = plan_of(
        f"touch {home}/one; {until(home / 'two')}; echo 1 > a",
        f"touch {home}/two; {until(home / 'one')}; echo 2 > b",
        ("cat a b > c", [1, 2]),
    )
    keys = "agent = 'codex'\nmodel = 'a-model'\nproof.command = ['test', '-s', 'c']"
    cycle(plan, keys=keys, telegram=f"chat = {GROUP}\ntopic = 3")
    machine.serve()
    machine.api.say("/run job")
    closing = machine.api.wait_message("job-1 completed", "runvigil/job-1", "part 3", timeout=60)
    machine.drain()

    told = [message.text for message in machine.api.messages]
    assert all(message.chat == closing.chat != GROUP for message in machine.api.messages)
    for news in ("planning", "working · planning took", "3/3 done (100%)", "reviewing · working"):
        assert sum(f"job-1: {news}" in text for text in told) == 1
    assert machine.api.matching("part 2 · a-model · ")
    assert not machine.api.matching("Title of")
    assert site.git("show", "runvigil/job-1:c") == "1\n2"
    assert branches(site) == ["main", "runvigil/job-1"]
    assert site.as_the_owner_sees_it() == before
    assert "+1" in (home / "job-reviewer-6.prompt").read_text()


async def test_a_gap_goes_back_to_its_worker_once(machine, app, site, cycle):
    cycle(plan_of("echo x >> a", "echo x >> b"), [gap_in(2), APPROVE])
    run = await finish(app, "job")
    assert (run.state, run.artifact) == ("completed", "runvigil/job-1")
    assert roles_run(machine) == ["planner", "worker", "worker", "reviewer", "worker", "reviewer"]
    assert [site.git("show", f"{run.branch}:{name}") for name in "ab"] == ["x", "x\nx"]
    rework = (machine.home / "job-worker-6.prompt").read_text()
    assert "It is not handled" in rework
    assert "Handle it" in rework
    assert (await pending_kinds(app)).count("cycle_gap") == 1


def test_a_second_gap_asks_the_operator(machine, cycle):
    keys = "agent = 'codex'\nshare_output = 'tail'"
    cycle(plan_of("echo x >> a"), [gap_in(1)] * 3, keys)
    machine.serve()
    machine.api.say("/run job")
    gap = machine.api.wait_message("found 1 gap · loop 1 of 1", "part 1 · correctness", timeout=60)
    assert "Handle it" in gap.code()
    machine.api.press(
        machine.api.wait_message("still finds", "loop 2", timeout=60), "Another round"
    )
    machine.api.press(machine.api.wait_message("still finds", "loop 3", timeout=60), "Accept")
    machine.api.wait_message("job-1 completed", "accepted with open gaps", timeout=60)
    assert roles_run(machine).count("worker") == 3
    assert [each["kind"] for each in machine.record("job-1")["cautions"]] == ["gaps-accepted"]


async def test_a_lowered_share_output_holds_for_a_cycles_earlier_roles(machine, app, cycle):
    plan = plan_of("echo it broke >&2; false")
    cycle(plan, keys="agent = 'codex'\nshare_output = 'tail'")
    await finish(app, "job")
    worker = await runs.by_id(app.store.read, "job-worker-3")
    assert "it broke" in app.shared_tail(worker)
    cycle(plan)
    app.adopt(loading.load(machine.file))
    assert app.shared_tail(worker) == []


async def test_a_second_gap_that_nobody_answers_is_no_approval(app, cycle):
    cycle(plan_of("echo x >> a"), [gap_in(1)] * 2, "agent = 'codex'\nanswer_within = 0.1")
    assert (await finish(app, "job")).failure_reason.startswith("gaps remain")


def test_a_failed_part_stops_only_its_dependents_and_resume_does_the_rest(machine, site, cycle):
    plan = plan_of(
        f"echo half > a; echo it broke >&2; test -e {machine.home}/fixed",
        f"{until(machine.home / 'go')}; echo x >> b",
        ("echo x > c", [1]),
    )
    cycle(plan, keys="agent = 'codex'\nshare_output = 'tail'")
    machine.serve()
    machine.api.say("/run job")
    machine.api.wait_message("part 1 failed", "it broke", "still running: part 2", timeout=60)
    machine.api.wait_message("diagnosis of part 1", "The disk is haunted.", timeout=60)
    machine.touch("go")
    reason = "part 1 did not succeed, so 3 never began (1 of 3 done)"
    closing = machine.api.wait_message(f"job-1 failed: {reason}", "part 3 not started", timeout=60)
    assert site.changed_on("runvigil/job-1") == ["b"]
    assert site.changed_on("runvigil/job-1-part-1") == ["a"]
    assert "it broke" in (machine.home / "job-debugger-5.prompt").read_text()

    machine.touch("fixed")
    machine.api.press(closing, "Resume")
    machine.api.wait_message("job-6 completed", timeout=60)
    machine.api.wait_message("job-1: 1/3 done")
    machine.api.wait_message("job-6: 3/3 done")
    assert site.changed_on("runvigil/job-1") == ["a", "b", "c"]
    assert site.git("show", "runvigil/job-1:b") == "x"
    assert roles_run(machine).count("planner") == 1


async def test_a_conflict_fails_the_part_that_comes_second(machine, app, site, cycle):
    merged = (
        f"until git -C {site.path} cat-file -e runvigil/job-1:a; do sleep 0.05; done 2> /dev/null"
    )
    begun = machine.home / "begun"
    cycle(plan_of(f"{until(begun)}; echo 1 > a", f"touch {begun}; {merged}; echo 2 > a"))
    run = await finish(app, "job")
    assert run.failure_reason.startswith("part 2 did not succeed (1 of 2 done): it conflicts with")
    assert site.git("show", "runvigil/job-1:a") == "1"
    assert site.git("show", "runvigil/job-1-part-2:a") == "2"


async def test_cancel_stops_the_workers_and_keeps_their_work(machine, app, site, cycle):
    cycle(plan_of(*(f"echo x > {n}; touch {machine.home}/{n}; sleep 600" for n in "abc")))
    run = await start(app, "job")
    wait_for(lambda: (machine.home / "a").exists() and (machine.home / "b").exists())
    await app.runner.cancel(run, "a test")
    assert (await ended(app, run)).state == "cancelled"
    assert roles_run(machine) == ["planner", "worker", "worker"]
    assert machine.rows("SELECT DISTINCT state FROM runs WHERE number > 2") == [("cancelled",)]
    assert machine.workers() == []
    assert site.changed_on("runvigil/job-1-part-2") == ["b"]
    assert not {"failure", "failing", "cycle_part_failed"} & set(await pending_kinds(app))


async def test_resume_after_a_kill_keeps_the_plan_and_the_merged_parts(machine, app, site, cycle):
    home = machine.home
    cycle(plan_of("echo x >> a", (f"touch b {home}/begun; {until(home / 'go')}", [1])))
    run = await start(app, "job")
    wait_for((home / "begun").exists)
    machine.pull_the_plug()
    killed = await ended(app, run)
    assert killed.state == "failed"
    machine.touch("go")
    assert (await resume(app, killed)).state == "completed"
    assert roles_run(machine) == ["planner", "worker", "worker", "worker", "reviewer"]
    assert site.git("show", "runvigil/job-1:a") == "x"
    assert site.changed_on("runvigil/job-1-part-2") == ["a", "b"]
    assert len(site.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize(
    ("plan", "review", "proof", "reason"),
    [
        (plan_of(), APPROVE, "true", "job-planner-2 failed: no proof: no valid plan: it is empty"),
        (plan_of("true"), APPROVE, "true", "no proof: its workers changed nothing"),
        (plan_of("touch a"), "APPROVE", "true", "no valid review: it is not a JSON object"),
        (plan_of("touch a"), gap_in(7), "true", "no valid review: it names an unknown part"),
        (
            plan_of("touch a"),
            APPROVE,
            "false",
            "false failed: exit 1; it failed before the work too",
        ),
    ],
)
async def test_what_is_no_approval(machine, app, cycle, plan, review, proof, reason):
    cycle(plan, [review], f"agent = 'codex'\nproof.command = ['{proof}']")
    assert (await finish(app, "job")).failure_reason.endswith(reason)
    told = [kind for kind in await pending_kinds(app) if kind[6:] in ("proof_failed", "diagnosis")]
    assert told == (["cycle_proof_failed", "cycle_diagnosis"] if proof == "false" else [])


@pytest.mark.parametrize(
    ("plan", "fault"),
    [
        (plan_of(("a", [2]), ("b", [1])), "in a circle"),
        (plan_of(("a", [1])), "in a circle"),
        (plan_of(("a", [9])), "depends on a part that it does not have"),
        (plan_of(*"a" * 13), "13 parts, and the limit is 12"),
        ({"parts": plan_of("a")["parts"] * 2}, "not numbered"),
    ],
)
def test_a_plan_that_cannot_be_followed(plan, fault):
    with pytest.raises(InvalidAnswer, match=fault):
        roles.read_plan(json.dumps(plan))


@pytest.mark.parametrize("review", [gap_in(1) | {"verdict": "APPROVE"}, gap_in(1) | {"gaps": []}])
def test_a_review_that_contradicts_itself(review):
    with pytest.raises(InvalidAnswer):
        roles.read_review(json.dumps(review))


async def test_an_empty_task_and_a_folder_without_git(machine, app, site, cycle):
    cycle(plan_of("touch a"))
    (site.path / ".git").rename(machine.home / "gone")
    assert (await finish(app, "job")).failure_reason.endswith("is not in a git repository")
    (machine.home / "task.md").write_text("\n")
    assert (await finish(app, "job")).failure_reason.startswith("task: task.md is empty")


async def test_each_worker_is_routed_and_the_other_roles_are_fast(machine, app, cycle):
    (machine.home / "mine.md").write_text("My own reviewer.\n")
    keys = "prompts.reviewer = 'mine.md'\n[models]\nfast.agent = 'codex'\nstrong.agent = 'codex'"
    keys += "\nfast.model = 'small'\nstrong.model = 'big'"
    cycle(
        plan_of("touch a # fix a typo", ("touch b # close the XSS vulnerability", [1])), keys=keys
    )
    await finish(app, "job")
    models = machine.rows("SELECT json_extract(details, '$.model') FROM runs WHERE parent")
    fast, strong = ("small",), ("big",)
    assert models == [fast, fast, strong, fast]
    assert (machine.home / "job-reviewer-5.prompt").read_text().startswith("My own reviewer.")


async def test_a_role_can_be_run_alone(machine, app, site):
    machine.configure("[actions.look]\nagent = 'codex'\ncycle_role = 'reviewer'\ncwd = 'site'")
    stand_in(machine, "codex", codex_answers(gap_in(1)))
    run = await finish(app, "look")
    assert run.failure_reason == "found a gap (correctness): It is not handled"
    assert (machine.home / "look-1.prompt").read_text().startswith("You are the reviewer.")


def test_a_cycle_from_the_terminal_can_be_resumed(machine, site, cycle):
    cycle(plan_of("touch a"), [APPROVE] * 2)
    assert "--agent" in machine.run("cycle", "task.md").stderr
    proof = f"test -e {machine.home}/fixed"
    done = machine.run("cycle", "../task.md", "--agent", "codex", "--proof", proof, cwd=site.path)
    assert done.returncode == 1
    assert "diagnosis of the proof: The disk is haunted." in done.stdout
    machine.touch("fixed")
    assert machine.json("resume", "cycle-1", "--wait")["artifact"] == "runvigil/cycle-1"
