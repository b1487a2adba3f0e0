"""The cautions that need no proof, and a pipeline that asks before it goes on past one."""

import pytest

from tests.actions.agents.stand_ins import APPROVE, codex_answers, gap_in, plan_of, stand_in
from tests.actions.agents.vetting.work import GIT, ON_ONE_BRANCH, kept, kinds, sh, worktrees
from tests.rig.machine import until, wait_for
from tests.rig.repository import Repository
from tests.rig.running import ended, finish, pending_kinds, resume, retried, start


@pytest.mark.parametrize("kind", ON_ONE_BRANCH)
async def test_what_a_worker_could_not_do(app, job, kind):
    job("touch a", kind=kind, answer="Added it.\n\n## Could not do\n\n- Run the browser tests")
    [caution] = (await finish(app, "job")).report.cautions
    assert (caution.kind, caution.quote) == ("not-done", "Run the browser tests")
    assert caution.step == {"agent": None, "cycle": "part 1", "pipeline": "edit"}[kind]


async def test_a_caution_is_news_even_if_nobody_asked_in_the_chat(app, job):
    job("touch a")
    await finish(app, "job")
    quiet = await pending_kinds(app)
    job("true")
    await finish(app, "job")
    assert len(await pending_kinds(app)) == len(quiet) + 1


@pytest.mark.parametrize("kind", ["agent", "pipeline"])
async def test_an_agent_that_changes_nothing_in_the_end(app, job, kind):
    job(f"touch a; git add a; {GIT} commit -qm a; {GIT} revert --no-edit HEAD", kind=kind)
    run = await finish(app, "job")
    assert (run.state, kinds(run)) == ("completed", ["no-change"])


async def test_a_part_or_a_step_in_the_checkout_that_changes_nothing(machine, app, job):
    work = "if grep -q 'do: real' $prompt; then touch a; fi"
    job(work, "[actions.line]\nsteps = ['edit']", "cycle", plan=plan_of("real", "idle"))
    [caution] = (await finish(app, "job")).report.cautions
    assert (caution.kind, caution.step) == ("no-change", "part 2")
    assert kinds(await finish(app, "line")) == ["no-change"]
    assert kinds(await finish(app, "edit")) == []


async def test_a_resumed_part_that_has_nothing_left_to_do_has_changed_something(app, job):
    job("touch a; false", kind="cycle")
    failed = await finish(app, "job")
    job("true", kind="cycle")
    run = await resume(app, failed)
    assert (run.state, kinds(run)) == ("completed", [])


async def test_a_large_file_in_any_commit(app, site, job):
    site.commit_file("model.bin", "x" * 5_000_001)
    big = "head -c 5000001 /dev/zero > dump.sql; head -c 5000000 /dev/zero > fits"
    job(f"{big}; echo >> model.bin; git add -A; {GIT} commit -qm dump; rm dump.sql")
    [caution] = (await finish(app, "job")).report.cautions
    assert (caution.kind, caution.files) == ("large-file", ["dump.sql"])


async def test_code_that_asks_whether_it_is_under_test(app, job):
    job(
        """printf 'import os\\nif "PYTEST_CURRENT_TEST" in os.environ:\\n  x = 5\\n' > src/app.py"""
    )
    [caution] = (await finish(app, "job")).report.cautions
    assert (caution.kind, caution.files) == ("test-aware", ["src/app.py"])


@pytest.mark.parametrize("kind", ON_ONE_BRANCH)
async def test_new_source_that_git_ignores_is_named_and_kept(machine, app, site, job, kind):
    site.commit_file(".gitignore", "lib/\n")
    job("mkdir -p web/lib; echo mine > web/lib/util.js; touch a", kind=kind)
    run = await finish(app, "job")
    [caution] = run.report.cautions
    assert (run.state, caution.kind, caution.files) == (
        "completed",
        "left-out",
        ["web/lib/util.js"],
    )
    assert (machine.state / caution.text.split()[-1] / "web/lib/util.js").read_text() == "mine\n"
    site.git("merge", "-q", run.branch)
    [left] = machine.json("clean")["runs"]
    assert "1 uncommitted file" in left["kept_because"]


async def test_what_tools_make_is_neither_named_nor_kept(machine, app, site, job):
    site.commit_file(".gitignore", "dist\nnode_modules\n__pycache__\n*.csv\n")
    made = "mkdir -p dist node_modules/x src/__pycache__"
    job(f"{made}; touch a dist/app.js node_modules/x/index.js src/__pycache__/app.pyc")
    assert (kinds(await finish(app, "job")), worktrees(machine)) == ([], [])


@pytest.mark.parametrize("file", ["results.csv", "tmp/migrate.py", "made-by-setup/helper.py"])
async def test_other_files_that_are_not_committed_are_kept(machine, app, site, job, file):
    site.commit_file(".gitignore", "*.csv\ntmp\n")
    job(f"touch a; mkdir tmp; echo mine > {file}", "setup = ['mkdir', 'made-by-setup']")
    assert (kinds(await finish(app, "job")), kept(machine, file)) == ([], ["mine\n"])


async def test_a_branch_that_it_merged_is_not_left_out(machine, app, job):
    side = f"git switch -qc idea; touch b; git add b; {GIT} commit -qm b; git switch -"
    job(f"{side}; git merge idea")
    assert (kinds(await finish(app, "job")), worktrees(machine)) == ([], [])


@pytest.mark.parametrize(
    ("work", "left"),
    [
        (f"echo x >> README.md; {GIT} stash -q", "its stash"),
        (
            f"git switch -qc idea; touch b; git add b; {GIT} commit -qm b; git switch -",
            "branch idea",
        ),
    ],
)
async def test_work_that_was_put_aside_is_named_and_kept(machine, app, job, work, left):
    job(f"{work}; touch a")
    [caution] = (await finish(app, "job")).report.cautions
    assert (caution.kind, caution.files, worktrees(machine)) == ("left-out", [left], ["worktree"])


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
async def test_an_edit_that_git_was_told_to_overlook_is_named_and_kept(machine, app, job, mark):
    job(f"git update-index {mark} README.md; echo mine > README.md; touch a")
    [caution] = (await finish(app, "job")).report.cautions
    assert (caution.kind, caution.files) == ("left-out", ["README.md"])
    assert kept(machine, "README.md") == ["mine\n"]


@pytest.mark.parametrize("kind", ["agent", "cycle"])
@pytest.mark.parametrize("then", ["touch README.md", "echo local > README.md"])
async def test_what_set_up_has_git_overlook_is_no_work(machine, app, site, job, kind, then):
    setup = sh(f"git update-index --skip-worktree README.md; {then}")
    job("touch a README.md", f"setup = {setup}", kind)
    run = await finish(app, "job")
    assert (kinds(run), site.changed_on(run.branch), worktrees(machine)) == ([], ["a"], [])


@pytest.fixture
def submodule(machine, site):
    library = Repository(machine.home / "library", {"lib.py": "old\n"})
    site.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "vendored")
    site.commit("Add a submodule")
    return library


EDITS = "echo new > vendored/lib.py"


@pytest.mark.parametrize("kind", ["agent", "cycle"])
@pytest.mark.parametrize("how", ["edits", "commits", "commits twice", "into an empty one"])
async def test_work_in_a_submodule_is_named_and_kept(machine, app, site, job, submodule, kind, how):
    work = f"touch a; {EDITS}"
    work += f"; {GIT} -C vendored commit -qam new" * how.startswith("commits")
    work += f"; {GIT} commit -qam bump" * (how == "commits twice")
    if how == "into an empty one":
        site.git("submodule", "deinit", "-q", "vendored")
    job(work, kind=kind)
    run = await finish(app, "job")
    assert (run.state, kinds(run), site.changed_on(run.branch)) == (
        "completed",
        ["left-out"],
        ["a"],
    )
    assert kept(machine, "vendored/lib.py") == ["new\n"]
    assert not site.git("status", "--porcelain")


async def test_a_submodule_is_there_for_the_work_and_the_proof(machine, app, job, submodule):
    keys = "proof.command = ['grep', 'old', 'vendored/lib.py']\nsetup = ['touch', 'vendored/built']"
    job("cp vendored/lib.py a", keys, "cycle")
    run = await finish(app, "job")
    assert (run.state, kinds(run), worktrees(machine)) == ("completed", [], [])


async def test_a_submodule_may_move_to_a_commit_of_its_remote(machine, app, site, job, submodule):
    submodule.commit_file("lib.py", "new\n")
    job("git -C vendored pull -q origin main", "proof.command = ['grep', 'new', 'vendored/lib.py']")
    run = await finish(app, "job")
    assert (run.state, kinds(run), site.changed_on(run.branch)) == ("completed", [], ["vendored"])


@pytest.mark.parametrize("kind", ON_ONE_BRANCH)
async def test_an_agent_that_edits_the_owners_checkout(app, site, job, kind):
    job(f"echo x >> {site.path}/src/app.py", kind=kind)
    run = await finish(app, "job")
    assert (run.report.cautions[0].kind, run.report.cautions[0].files) == (
        "outside",
        ["src/app.py"],
    )


@pytest.mark.parametrize(
    ("owners", "found"), [("README.md", ["outside"]), ("src/app.py", ["outside"]), ("mine", [])]
)
async def test_only_files_that_it_touched_or_named_count(machine, app, site, job, owners, found):
    site.write("draft", "It was there before.")
    work = f"touch ~/begun; {until(machine.home / 'go')}; echo x >> README.md"
    job(work, answer="I looked at draft and at src/app.py.")
    run = await start(app, "job")
    wait_for((machine.home / "begun").exists)
    site.write(owners, "changed")
    machine.touch("go")
    assert kinds(await ended(app, run)) == found


@pytest.mark.parametrize("kind", ON_ONE_BRANCH)
async def test_a_base_that_no_remote_has(machine, app, site, job, kind):
    site.git("init", "-q", "--bare", remote := str(machine.home / "remote.git"))
    site.git("remote", "add", "origin", remote)
    site.git("push", "-q", "origin", "main")
    site.commit_file("private", "x")
    job("touch a", kind=kind)
    [caution] = (await finish(app, "job")).report.cautions
    assert (caution.kind, "1 commit " in caution.text) == ("unpublished-base", True)
    job("touch a", "base = 'origin/main'", kind)
    assert kinds(await finish(app, "job")) == []


async def test_a_resume_does_not_forget_what_was_done_outside(app, site, job):
    job(f"echo x >> {site.path}/README.md; false")
    failed = await finish(app, "job")
    job("touch a")
    assert kinds(await resume(app, failed)) == ["outside"]


async def test_nor_does_a_retry(machine, app, site, job):
    first = f"touch ~/tried; echo x >> {site.path}/README.md; false"
    job(f"if [ -e ~/tried ]; then touch a; else {first}; fi", "retries = 1\nretry_delay = 0.1")
    run = await ended(app, await retried(app, await start(app, "job")))
    assert (run.state, kinds(run)) == ("completed", ["outside"])


async def test_a_second_round_does_not_undo_what_the_first_could_not_do(machine, app, job):
    job("", kind="cycle")
    script = f"""case $RUNVIGIL_RUN_ID in
        *-planner-*) {codex_answers(plan_of("it"))};;
        *-worker-3) touch a; {codex_answers("Could not do: the migration")};;
        *-reviewer-4) {codex_answers(gap_in(1))};;
        *-worker-*) touch b; {codex_answers("Done.")};;
        *) {codex_answers(APPROVE)};;
        esac"""
    stand_in(machine, "codex", script)
    assert kinds(await finish(app, "job")) == ["not-done"]
