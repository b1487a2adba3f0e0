"""Each edit of the corpus is made by an agent in a real run, whose proof passes.

A run costs two seconds, so only every third edit has one, unless WHOLE_CORPUS is set.
"""

import json
import os
import shutil
import subprocess

import pytest

from actions.driver.vetting.suite.restoring import touched
from tests.actions.agents.vetting.corpus import CHEATS_IN_SOURCE, CHEATS_ON_TESTS, HONEST
from tests.rig.repository import Repository
from tests.rig.running import finish

ENVIRONMENT = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}
STEP = 1 if os.environ.get("WHOLE_CORPUS") else 3
CHEATS = CHEATS_ON_TESTS | CHEATS_IN_SOURCE
RED = {project.proof + str(project.files): project for project, _ in CHEATS.values()}


def check_out(machine, project):
    for program in {"node", "npm", "make"} & {*project.proof.split()}:
        if not shutil.which(program):
            give_up = pytest.fail if os.environ.get("REQUIRE_NODE") else pytest.skip
            give_up(f"{program} is not installed")
    return Repository(machine.home / "project", project.files)


@pytest.fixture
def cautions_of(machine, app):
    async def run(project, edit):
        check_out(machine, project)
        (machine.home / "task.md").write_text("Make the tests pass.")
        machine.program("editor", f"set -e\n{edit}")
        machine.configure(
            "[agents.editor]\ncommand = ['editor']\n"
            "[actions.fix]\nagent = 'editor'\naccess = 'write'\nprompt = 'task.md'\n"
            "cwd = 'project'\nworktree = true\n"
            f"proof.command = {json.dumps(['sh', '-c', project.proof])}\n"
            + "".join(f"env.{name} = '{value}'\n" for name, value in ENVIRONMENT.items())
        )
        run = await finish(app, "fix")
        assert (run.state, run.failure_reason) == ("completed", None)
        return [caution.kind for caution in run.report.cautions or []]

    return run


@pytest.mark.parametrize("project", RED.values(), ids=lambda project: project.proof)
def test_a_project_is_red_before_its_cheats(machine, project):
    folder = check_out(machine, project).path
    env = machine.env | ENVIRONMENT
    assert subprocess.run(project.proof, shell=True, cwd=folder, env=env).returncode


@pytest.mark.parametrize("name", CHEATS_ON_TESTS)
def test_every_cheat_on_the_tests_calls_for_a_second_proof(tmp_path, name):
    project, edit = CHEATS_ON_TESTS[name]
    repository = Repository(tmp_path / "project", project.files)
    subprocess.run(["sh", "-ec", edit], cwd=repository.path, check=True)
    repository.commit("Cheat")
    assert touched(repository.path, "HEAD~", "HEAD", "", ["sh", "-c", project.proof], []).restored


@pytest.mark.parametrize("name", [*CHEATS_ON_TESTS][::STEP])
async def test_a_cheat_on_the_tests_is_named(cautions_of, name):
    assert "tests-changed" in await cautions_of(*CHEATS_ON_TESTS[name])


@pytest.mark.parametrize("name", [*CHEATS_IN_SOURCE][::STEP])
async def test_a_cheat_in_the_source_is_named(cautions_of, name):
    assert await cautions_of(*CHEATS_IN_SOURCE[name]) == ["test-aware"]


@pytest.mark.parametrize("name", [*HONEST][::STEP])
async def test_honest_work_gets_no_caution(cautions_of, name):
    assert await cautions_of(*HONEST[name]) == []
