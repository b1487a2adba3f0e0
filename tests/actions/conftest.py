import pytest

from tests.rig.repository import Repository


@pytest.fixture
def site(machine):
    return Repository(machine.home / "site")
