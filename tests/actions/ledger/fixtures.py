import pytest

from tests.actions.ledger.rig import Work


@pytest.fixture
def work(app, machine, monkeypatch):
    monkeypatch.chdir(machine.home)
    return Work(app, monkeypatch)
