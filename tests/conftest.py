import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from actions.base import clock
from bot.app import open_app
from bot.settings import loading
from store.database import open_store
from tests.rig.bot_api import BotApi
from tests.rig.machine import Machine
from tests.rig.repository import Repository
from tests.rig.warm import warm_starts

# A feature keeps the fixtures that several folders need in tests/actions/NAME/fixtures.py.
pytest_plugins = [
    f"tests.actions.{file.parent.name}.fixtures"
    for file in sorted(Path(__file__).parent.glob("actions/*/fixtures.py"))
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _nothing_of_the_developers_own(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("RUNVIGIL_", "OPENCLAW_", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def api():
    with BotApi() as server:
        yield server
    assert server.violations == []


@pytest.fixture(scope="session")
def warm():
    with warm_starts() as warm:
        yield warm


@pytest.fixture
def machine(tmp_path, api, warm):
    machine = Machine(tmp_path.resolve(), api, warm)
    yield machine
    machine.close()


@pytest.fixture
async def store(tmp_path):
    async with open_store(tmp_path / "state") as store:
        yield store


@pytest.fixture
async def app(machine, monkeypatch):
    """The machine's store and runner in this process. `app.adopt` takes in later settings."""
    monkeypatch.setenv("PATH", machine.env["PATH"])
    async with open_app(loading.load(machine.file)) as app:
        yield app
        app.runner.launcher.reap()


@pytest.fixture
def move_clock(monkeypatch):
    """A sleep or a clock that is set moves `at` alone. Time that passes moves `tick` as well."""

    def move(at=0, tick=0, boot=None):
        def moved():
            now = real()
            return clock.Moment(now.at + at, now.tick + tick, boot or now.boot)

        monkeypatch.setattr(clock, "now", moved)

    real = clock.now
    return move


@pytest.fixture
def repository(machine):
    return Repository(machine.home / "site", {"app.py": 'version = "1.0.0"\nprint("hello")\n'})
