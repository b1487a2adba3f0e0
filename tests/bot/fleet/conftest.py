import pytest

from tests.rig.fleet import Fleet


@pytest.fixture
def fleet(machine):
    with Fleet(machine) as fleet:
        yield fleet


@pytest.fixture
def web1(fleet):
    """Joined to a hub that is up. Its own service is for the test to start."""
    fleet.serve()
    return fleet.join("web1")
