"""One guest for all these tests, since a boot is slow. Each leaves it on, with no run going."""

import pytest

from tests.rig.bot_api import BotApi
from tests.vm.disks import BUILT
from tests.vm.guest import Guest


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    """With runvigil installed, set up and serving. `guest.api` is its Telegram."""
    if not (BUILT / "built").exists():
        pytest.exit("Run tests/vm/build.sh first.", pytest.ExitCode.USAGE_ERROR)
    folder = tmp_path_factory.mktemp("guest")
    with BotApi() as api:
        guest = Guest(folder, api)
        try:
            guest.boot()
            guest.set_up()
            yield guest
        finally:
            guest.cut_power()
            for disk in folder.glob("*.img"):
                disk.unlink()
    assert api.violations == []
