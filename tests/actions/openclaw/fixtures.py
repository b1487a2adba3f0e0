import pytest

from tests.actions.openclaw.gateway import Gateway


@pytest.fixture
def gateway(machine):
    gateway = Gateway()
    machine.configure(gateway.settings)
    yield gateway
    gateway.close()
