"""Worktrees that are set up, and proofs that must test them and not the owner's checkout."""

import json
import sys
import venv

import pytest

from bot.settings import loading
from tests.actions.agents.stand_ins import APPROVE, codex_answers, plan_of, stand_in
from tests.rig.running import finish, resume

KINDS = {
    "agent": "agent = 'codex'\naccess = 'write'\nprompt = 'task.md'\nworktree = true",
    "cycle": "agent = 'codex'\ncycle = 'task.md'",
    "pipeline": "steps = ['edit']\nworktree = true",
}
EDIT = "[actions.edit]\nagent = 'codex'\naccess = 'write'\nprompt = 'task.md'"


@pytest.fixture
def job(machine, site):
    def declare(keys, work="echo new > a", kind="agent"):
        (machine.home / "task.md").write_text("Do it.")
        machine.configure(
            f"{EDIT}\ncwd = 'site'\n[actions.job]\ncwd = 'site'\n{KINDS[kind]}\n{keys}"
        )
        script = f"""
            case $RUNVIGIL_RUN_ID in
            *-planner-*) {codex_answers(plan_of("it"))};;
            *-reviewer-*) {codex_answers(APPROVE)};;
            *-debugger-*) {codex_answers("No idea.")};;
            *) (set -e; {work}); [ $? = 0 ] && {codex_answers("Done.")};;
            esac"""
        stand_in(machine, "codex", script)

    return declare


def sh(script):
    return json.dumps(["sh", "-ec", script])


def assert_nothing_began(machine, site):
    assert not list(machine.home.glob("*.prompt"))
    assert site.git("branch", "--format=%(refname:short)") == "main"
    assert len(site.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("kind", KINDS)
async def test_set_up_and_copied_files_are_there_and_never_committed(app, site, job, kind):
    site.commit_file(".gitignore", ".env\ncache/\n")
    site.git("switch", "-qc", "elsewhere")
    site.commit_file("not-on-main", "x")
    site.write(".env", "KEY=1\n")
    site.write("config/local [1].json", "{}")
    before = site.as_the_owner_sees_it()
    setup = "test -s .env; mkdir deps cache; touch deps/one cache/one; echo stamp >> README.md"
    ready = "test -s .env; test -e deps/one; test -e cache/one; grep -q stamp README.md"
    proof = f"{ready}; test -s a; touch droppings"
    job(
        f"base = 'main'\ncopy = ['.env', 'config/*.json']\nsetup = {sh(setup)}\n"
        f"proof.command = {sh(proof)}\nproof.only_paths = ['a', 'config/app', '.gitignore']",
        f"{ready}; echo new > a; touch deps/two config/app; : > .gitignore",
        kind,
    )
    run = await finish(app, "job")
    assert (run.failure_reason, run.branch) == (None, "runvigil/job-1")
    assert site.changed_on(run.branch) == [".gitignore", "a", "config/app"]
    assert run.report.base == site.git("rev-parse", "main")
    assert run.report.copied == [".env", "config/local [1].json"]
    assert site.as_the_owner_sees_it() == before
    assert len(site.git("worktree", "list").splitlines()) == 1


async def test_copy_does_not_go_round_a_cycle_of_links(app, site, job):
    site.commit_file(".gitignore", "web/\n")
    for path in ("web/.env", "web/cache/one", "web/lib/cache"):
        site.write(path, "KEY=1\n")
    (site.path / "web/up").symlink_to("..")
    (site.path / "web/here").symlink_to(".")
    job("copy = ['**/.env', '**/cache/']", "test -s web/.env; test -s web/cache/one; echo new > a")
    run = await finish(app, "job")
    assert (run.failure_reason, run.report.copied) == (None, ["web/.env", "web/cache"])


async def test_a_copied_file_that_the_agent_commits_is_in_no_commit_of_the_branch(app, site, job):
    site.write(".env", "KEY=1\n")
    job("copy = ['.env']", "touch a; git add -A; git -c user.name=a -c user.email=a@b commit -qm x")
    run = await finish(app, "job")
    assert site.git("log", "--format=", "--name-only", f"main..{run.branch}") == "a"


@pytest.mark.parametrize("kind", ["agent", "cycle"])
async def test_a_new_dependency_is_installed_before_the_proof(app, site, job, kind):
    site.commit_file("package.json", "none\n")
    site.commit_file("x.lock", "none\n")
    setup = "mkdir deps; cp package.json deps/; echo stamp >> x.lock"
    keys = f"setup = {sh(setup)}\nproof.command = ['grep', 'pad', 'deps/package.json']"
    job(keys, "echo pad | tee package.json > x.lock", kind)
    run = await finish(app, "job")
    assert (run.failure_reason, site.changed_on(run.branch)) == (None, ["package.json", "x.lock"])


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("setup = ['false']", "setup command false failed: exit 1"),
        ("setup = ['no-such-thing']", "setup command not found: no-such-thing"),
        ("setup = ['sleep', '600']\nsetup_timeout = 0.1", "raise setup_timeout"),
        ("copy = ['.env']", "copy: .env is not in its folder"),
        ("copy = ['../task.md']", "is not inside its repository"),
        ("base = 'mian'", "has no branch mian"),
        ("proof.command = ['no-such-thing']", "proof command no-such-thing was not found"),
        ("proof.command = ['node_modules/.bin/jest']", ".bin/jest is not in its worktree"),
        ("proof.command = ['make', '-C', '~/site']", "would test your checkout"),
        ("proof.command = ['sh', '-c', 'cd ~/site && true']", "would test your checkout"),
    ],
)
async def test_what_could_never_finish_is_not_begun(machine, app, site, job, keys, reason):
    job(keys, kind="cycle")
    assert reason in (await finish(app, "job")).failure_reason
    assert_nothing_began(machine, site)


@pytest.fixture
def editable(site):
    """A virtual environment in the checkout, with the project in it as `pip install -e` has it."""
    site.commit_file(".gitignore", ".venv\n__pycache__\n")
    site.commit_file("check.sh", "python -c 'import app'\n")
    venv.create(site.path / ".venv", symlinks=True)
    [packages] = site.path.glob(".venv/lib/*/site-packages")
    (packages / "__editable__.app.pth").write_text(f"{site.path}/src\n")
    site.write(".venv/bin/pytest", f"#!{site.path}/.venv/bin/python\nimport app\n")
    (site.path / ".venv/bin/pytest").chmod(0o755)
    return site.path / ".venv/bin"


@pytest.mark.parametrize(
    "keys",
    [
        "proof.command = ['~/site/.venv/bin/pytest']",
        "proof.command = ['sh', 'check.sh']\nenv.PATH = 'BIN:/usr/bin:/bin'",
        "proof.command = ['sh', '-c', '. BIN/activate && pytest']",
        "proof.command = ['.venv/bin/python', '-c', 'import app']\ncopy = ['.venv']",
        f"proof.command = ['{sys.executable}', '-V']\nenv.PYTHONPATH = 'BIN/../../src'",
    ],
)
async def test_a_proof_that_imports_the_checkout_is_refused(
    machine, app, site, job, editable, keys
):
    job(keys.replace("BIN", str(editable)), "echo 'def (' > src/app.py")
    reason = (await finish(app, "job")).failure_reason
    assert "would test your checkout, not the worktree: Python imports app" in reason
    assert "Have setup make a .venv" in reason
    assert_nothing_began(machine, site)


async def test_the_checkouts_tools_may_test_the_worktree(app, job, editable):
    keys = f"proof.command = ['{editable}/pytest']\nenv.PYTHONPATH = 'src'"
    job(keys, "echo 'def (' > src/app.py")
    assert (await finish(app, "job")).failure_reason.endswith("pytest failed: exit 1")


async def test_a_failed_agent_leaves_its_branch_free_and_resumes_on_it(app, site, job):
    job(f"proof.command = {sh('touch droppings; test $(wc -l < a) = 2')}", "echo x >> a")
    failed = await finish(app, "job")
    site.git("switch", "-q", failed.branch)
    site.git("switch", "-q", "main")
    resumed = await resume(app, failed)
    assert (resumed.state, resumed.branch) == ("completed", failed.branch)
    assert site.changed_on(failed.branch) == ["a"]


def test_an_agent_never_takes_worktree_from_the_defaults(machine, site):
    machine.configure(f"[defaults]\nworktree = true\nsetup = ['true']\n{EDIT}\ncwd = 'site'")
    assert not loading.load(machine.file).actions["edit"].worktree
    machine.configure(f"{EDIT}\ncwd = 'site'\ncopy = ['.env']")
    assert "copy is only for a worktree" in machine.run("run", "edit").stderr


async def test_a_shared_environment_is_led_back_from_the_parts(machine, app, site, job, editable):
    [link] = site.path.glob(".venv/lib/*/site-packages/*.pth")
    machine.program("pip", f"echo $PWD/src > {link}")
    keys = f"setup = ['pip', 'install', '-e', '.']\nproof.command = ['{editable}/pytest']"
    job(keys, kind="cycle")
    run = await finish(app, "job")
    assert run.state == "completed", run.failure_reason


async def test_a_part_whose_set_up_fails_leaves_no_branch(app, site, job):
    job(f"setup = {sh('test ${PWD##*/} = worktree')}", kind="cycle")
    assert "setup command sh failed" in (await finish(app, "job")).failure_reason
    assert not site.git("branch", "--list", "*part*")


@pytest.mark.parametrize(
    ("kind", "keys", "is_named"),
    [
        ("cycle", "", True),
        ("agent", "copy = ['README.md']", True),
        ("cycle", "copy = ['.venv']", False),
        ("cycle", "setup = ['true']", False),
    ],
)
def test_doctor_names_a_proof_that_git_ignores(machine, job, editable, kind, keys, is_named):
    job(f"proof.command = ['.venv/bin/pytest']\n{keys}", kind=kind)
    assert ("job: git ignores .venv/bin/pytest" in machine.run("doctor").stdout) == is_named
