import shutil

import pytest

from tests.cookbook import servers
from tests.cookbook.recipes import Owner

PROGRAMS = ("restic", "psql", "rsync", "curl", "gnuplot", "ssh", servers.SSHD, "crontab")


@pytest.fixture(scope="session", autouse=True)
def _the_real_programs():
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        remedy = "CONTRIBUTING.md names the packages"
        pytest.exit(f"Install {', '.join(missing)}: {remedy}.", pytest.ExitCode.USAGE_ERROR)


@pytest.fixture
def owner(machine, api):
    """With a site to look after. `pytest -s` shows what the phone was sent."""
    owner = Owner(machine)
    owner.sh("mkdir site; echo one > site/index.html; echo ok > site/health")
    yield owner
    for message in api.messages:
        buttons = " ".join(f"[{button['text']}]" for button in message.buttons)
        print(f"\n{'·' if message.silent else '🔔'} {message.text}\n{buttons}")


@pytest.fixture
def web(machine):
    with servers.web(machine.home) as server:
        yield server


@pytest.fixture
def postgres(owner):
    with servers.postgres(owner) as data:
        yield data


@pytest.fixture
def far_home(owner):
    with servers.sshd(owner) as folder:
        yield folder
