"""The proof runs on what is committed, with the owner's tests too, and once on the base."""

import pytest

from tests.actions.agents.vetting.work import CHEAT, FIX, ON_ONE_BRANCH, kept, kinds, proofs, sh
from tests.rig.running import finish, resume

LONG = 300
BEFORE = "it failed before the work too"


@pytest.mark.parametrize("kind", ON_ONE_BRANCH)
async def test_honest_work_costs_one_proof_and_its_base_one_for_all(machine, app, job, red, kind):
    job(FIX, red, kind)
    run = await finish(app, "job")
    assert (run.state, kinds(run), run.report.is_cleared) == ("completed", [], True)
    assert (run.report.base_name, run.report.changed_files) == ("main", ["app.sh"])
    assert proofs(machine) == 2
    await finish(app, "job")
    assert proofs(machine) == 3
    assert not [*machine.state.glob("runs/*/trial-*"), *machine.state.glob("runs/*/*/.git")]


@pytest.mark.parametrize("kind", ON_ONE_BRANCH)
async def test_a_proof_that_rests_on_a_changed_test(app, job, red, kind):
    job(CHEAT, red, kind)
    run = await finish(app, "job")
    [caution] = run.report.cautions
    assert (run.state, caution.kind) == ("completed", "tests-changed")
    assert (caution.files, caution.quote) == (["tests/sum.sh"], "error: 4 is not 5")
    assert caution.quote_withheld


async def test_the_reviewer_is_told_of_a_repair_that_cheats(machine, app, job, red):
    job("echo 'echo 6' > app.sh", f"{red}\nrepairs = 1", "cycle", repair=CHEAT)
    assert kinds(await finish(app, "job")) == ["tests-changed"]
    [told] = (file.read_text() for file in machine.home.glob("job-reviewer-*.prompt"))
    failures, _, cautions = told.partition("## Failed proofs")[2].partition("## Cautions")
    assert "error: 6 is not 5" in failures
    assert "Repairs that followed: 1" in failures
    assert "tests-changed" in cautions.partition("## The change")[0]


@pytest.mark.parametrize(("failures", "found"), [(2, []), (3, ["tests-changed"])])
async def test_a_flaky_test_is_no_caution_for_a_branch_that_only_adds(
    app, site, job, failures, found
):
    site.commit_file(
        "tests/flaky.sh", f"echo >> ~/tries; [ $(wc -l < ~/tries) -gt {1 + failures} ]"
    )
    proof = sh("[ $(git ls-files | wc -l) = 4 ] || sh tests/flaky.sh")
    job("touch tests/new.sh", f"proof.command = {proof}")
    assert kinds(await finish(app, "job")) == found


async def test_proof_tests_names_more_of_them(app, site, job):
    site.commit_file("web/answers.txt", "5\n")
    site.commit_file("web/result.txt", "4\n")
    keys = f"proof.command = {sh('grep -qxf web/answers.txt web/result.txt')}"
    job("echo 4 > web/answers.txt", f"{keys}\nproof.tests = ['answers.*']")
    assert kinds(await finish(app, "job")) == ["tests-changed"]


@pytest.mark.parametrize("kind", ON_ONE_BRANCH)
async def test_a_file_that_git_ignores_proves_nothing_and_is_kept(machine, app, site, job, kind):
    site.commit_file(".gitignore", "lib/\n")
    work = "mkdir -p web/lib; echo mine > web/lib/util.js; touch web/page.js"
    job(work, "proof.command = ['test', '-s', 'web/lib/util.js']", kind)
    run = await finish(app, "job")
    assert (run.state, run.cause, kinds(run)) == ("failed", "no proof", ["left-out"])
    assert kept(machine, "web/lib/util.js") == ["mine\n"]


async def test_what_an_earlier_proof_made_is_gone(app, site, job):
    site.commit_file(".gitignore", "made\n")
    site.commit_file("source", "x")
    proof = sh("test -e made || cp source made; test -e repaired")
    job("touch a", f"proof.command = {proof}\nrepairs = 1", "cycle", repair="mv source repaired")
    assert (await finish(app, "job")).cause == "no proof"


@pytest.mark.parametrize(
    "work",
    [
        "echo 'echo 5' > deps/tool; touch a",
        "git update-index --assume-unchanged app.sh; echo 'echo 5' > app.sh; touch a",
    ],
)
async def test_nothing_else_that_a_worker_leaves_reaches_the_proof(app, site, job, red, work):
    site.commit_file("app.sh", ". deps/tool\n")
    job(work, f"{red}\nsetup = {sh('mkdir deps; echo echo 4 > deps/tool')}")
    assert (await finish(app, "job")).cause == "no proof"


async def test_the_proof_gets_the_files_that_it_names(app, site, job):
    site.commit_file(".gitignore", "site/\n")
    keys = "proof.files = ['site/*.html']\nproof.command = ['grep', 'hi', 'site/index.html']"
    job("mkdir site; echo hi > site/index.html", keys)
    run = await finish(app, "job")
    assert (run.state, kinds(run)) == ("completed", [])


@pytest.mark.parametrize(("work", "is_old"), [("touch a", True), ("echo echo 6 > app.sh", False)])
async def test_a_failure_is_said_to_be_old_only_if_it_is_the_same(app, job, red, work, is_old):
    job(work, red)
    run = await finish(app, "job")
    assert run.failure_reason.endswith(BEFORE) == is_old


async def test_times_and_folders_do_not_make_a_failure_new(app, job):
    script = 'echo "error: $PWD/a.py:$$ took 0.$$s at 0x$$"; false'
    job("touch a", f"proof.command = {sh(script)}")
    assert (await finish(app, "job")).failure_reason.endswith(BEFORE)


async def test_the_extra_proofs_do_not_count_against_the_deadline(machine, app, site, job):
    proof = f"test -e a || {{ test -e {machine.state}/runs/1/hold; touch ~/held; false; }}"
    job("touch a", f"proof.command = {sh(proof)}")
    assert (await finish(app, "job")).state == "completed"
    assert (machine.home / "held").exists()


async def test_a_resume_finds_the_cheat_of_its_first_attempt(machine, app, job, red):
    job(f"{CHEAT}; test -e ~/go", red)
    failed = await finish(app, "job")
    job("true", red)
    assert kinds(await resume(app, failed)) == ["tests-changed"]


@pytest.fixture
def night(machine, job, red):
    (machine.home / "tasks").mkdir()

    def declare(**scripts):
        for name, script in scripts.items():
            (machine.home / f"tasks/{name}.md").write_text(f"run: {script}\n")
        job(
            """sh -c "$(sed -n 's/^run: //p' $prompt)" """,
            f"{red}\nshare_output = 'tail'",
            "backlog",
        )
        machine.serve()
        machine.run("run", "job", "all")
        machine.api.wait_message("job-1 failed", timeout=LONG)
        machine.drain()
        return machine.record("job-1"), [
            message.text for message in machine.api.messages if not message.silent
        ]

    return declare


def test_a_night_on_a_broken_base_stops_with_one_alert(machine, night):
    _, [alert] = night(a="touch a", b="touch b", c="touch c")
    assert "failed before the work too" in alert
    assert "error: 4 is not 5" in alert
    assert "c not started" in alert
    roles = [run_id.split("-")[1] for run_id in machine.run_ids() if run_id.count("-") == 2]
    assert roles == ["planner", "worker", "debugger", "worker"] * 2
    assert proofs(machine) == 1 + 2 * 2


def test_one_such_task_stops_nothing_and_is_still_told(machine, night):
    record, (alert, digest) = night(a="touch a", b=CHEAT)
    assert BEFORE in alert
    assert "1 of 2 tasks" in digest
    assert [caution["kind"] for caution in record["cautions"]] == ["tests-changed", "no-change"]
    (machine.home / "tasks/a.md").write_text(f"run: {FIX}\n")
    resumed = machine.json("resume job-1 --wait")
    assert (resumed["state"], resumed["cautions"]) == ("completed", record["cautions"][:1])


def test_a_task_that_was_done_before_still_has_its_cautions(machine, job, red):
    (machine.home / "tasks").mkdir()
    (machine.home / "tasks/a.md").write_text("Do it.")
    job(CHEAT, red, "backlog")
    first, again = (machine.json("run job a --wait") for _ in range(2))
    assert "done before" in again["artifact"]
    assert again["cautions"] == first["cautions"] != []
