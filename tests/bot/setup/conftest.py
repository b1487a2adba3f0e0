import pytest


@pytest.fixture(autouse=True)
def _no_real_service_manager(stand_ins):
    pass
