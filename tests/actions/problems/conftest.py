import pytest


@pytest.fixture(autouse=True)
def _no_flood_control(api):
    api.flood_control = False
