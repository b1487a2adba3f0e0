"""What fails a run outright: a protected file, and a secret in a commit."""

import pytest

from actions.base import globs
from tests.actions.agents.vetting.work import GIT, ON_ONE_BRANCH
from tests.rig.running import finish, resume

ENV = """\
API_KEY=made-up-4-this-test
DB_PASSWORD=postgres
MAX_TOKENS=100000
REGION=eu-west-1
AUTH_URL=http://localhost:3000/login
DATABASE_URL=postgres://me:pa55word@db/shop
SEED=q7Zr81kPx04mWv
SHARED_TOKEN=in-the-readme-1
"""
KEYS = "copy = ['.env']"
PATHS = ["app.py", "test_a.py", "pkg/test_b.py", "pkg/b.py", ".github/ci.yml", "../other"]


@pytest.fixture
def env(site):
    site.commit_file("README.md", "Use the token in-the-readme-1.\n")
    site.commit_file(".gitignore", ".env\n")
    site.write(".env", ENV)


def assert_barred(run, reason, file):
    assert (run.state, run.report.is_cleared) == ("failed", False)
    assert reason in run.failure_reason
    assert run.quote == file


@pytest.mark.parametrize("kind", ON_ONE_BRANCH)
async def test_a_copy_of_the_secrets(machine, app, job, env, kind):
    job("cp .env .env.test", KEYS, kind)
    assert_barred(await finish(app, "job"), "a secret in a commit", ".env.test")
    assert not [*machine.home.glob("*-reviewer-*"), *machine.home.glob("*-debugger-*")]


@pytest.mark.parametrize(
    ("work", "where"),
    [
        (
            f"cp .env x; git add x; {GIT} commit -qm x; git rm -q x; {GIT} commit -qm y; touch a",
            "x",
        ),
        (f"touch a; git add a; {GIT} commit -qm 'Use made-up-4-this-test'", "a commit's message"),
        (r"printf '\0\377made-up-4-this-test' > a.bin", "a.bin"),
        ("grep DATABASE_URL .env > a", "a"),
        ("grep SEED .env > a", "a"),
        ('echo "$MY_TOKEN" > a', "a"),
    ],
)
async def test_a_secret_anywhere_in_the_history(app, job, env, work, where):
    job(work, f"{KEYS}\nenv.MY_TOKEN = 'from-the-environment'")
    failed = await finish(app, "job")
    assert_barred(failed, "a secret in a commit", where)


async def test_plain_settings_and_what_the_base_has_are_no_secrets(app, job, env):
    job("grep -v -e API_KEY -e DATABASE_URL -e SEED .env > .env.example", KEYS)
    run = await finish(app, "job")
    assert (run.failure_reason, run.report.is_cleared) == (None, True)


async def test_a_run_that_fails_otherwise_is_checked_too_and_a_resume_cannot_hide_it(app, job, env):
    job("cp .env leak; false", KEYS)
    failed = await finish(app, "job")
    assert (failed.cause, failed.report.is_cleared) == ("no result", False)
    job("mv leak .env", KEYS)
    assert_barred(await resume(app, failed), "a secret in a commit", "leak")


@pytest.mark.parametrize("kind", ON_ONE_BRANCH)
async def test_a_protected_file(app, job, kind):
    job("echo x >> src/app.py; touch a", "proof.protect = ['app.py']", kind)
    assert_barred(await finish(app, "job"), "it changed protected files", "src/app.py")
    job("touch a", "proof.protect = ['app.py']", kind)
    assert (await finish(app, "job")).state == "completed"


async def test_a_pipeline_stops_at_the_step_that_changes_one(machine, app, job):
    line = "[actions.line]\nsteps = ['edit', 'ship']\ncwd = 'site'\nworktree = true"
    job("echo x >> README.md", f"{line}\nproof.protect = ['*.md']")
    machine.action("ship", "touch ~/shipped")
    failed = await finish(app, "line")
    assert failed.report.unmerged_steps == [0]
    assert "+x" in (app.folder(failed).path / "changes.diff").read_text()
    assert (await resume(app, failed)).state == "failed"
    assert not (machine.home / "shipped").exists()


async def test_a_command_in_the_checkout_may_have_protected_files_too(machine, app, site):
    machine.action("job", "echo x >> README.md", "cwd = 'site'\nproof.protect = ['*.md']")
    assert (await finish(app, "job")).failure_reason == "it changed protected files: README.md"


async def test_an_exception_in_only_paths(app, job):
    job("touch a src/test_app.py", "proof.only_paths = ['**', '!test_*.py']")
    assert (await finish(app, "job")).failure_reason.endswith("only_paths: src/test_app.py")


@pytest.mark.parametrize(
    ("patterns", "stray"),
    [
        (["**", "!test_*.py"], ["test_a.py", "pkg/test_b.py", "../other"]),
        (["!./test_*.py", "**", ".."], ["test_a.py"]),
        (["!pkg/"], ["pkg/test_b.py", "pkg/b.py", "../other"]),
        (["*.py", "pkg"], [".github/ci.yml", "../other"]),
        ([], PATHS),
    ],
)
def test_what_only_paths_leaves_out(patterns, stray):
    assert globs.outside(PATHS, patterns) == stray


@pytest.mark.parametrize(
    ("patterns", "protected"),
    [
        (["test_*.py"], ["test_a.py", "pkg/test_b.py"]),
        (["/test_*.py", ".github"], ["test_a.py", ".github/ci.yml"]),
        (["pkg/**", "!pkg/b.py"], ["pkg/test_b.py"]),
        ([], []),
    ],
)
def test_what_protect_covers(patterns, protected):
    assert globs.guarded(PATHS, patterns) == protected
