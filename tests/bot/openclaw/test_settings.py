"""The gateway's address, which may hold a password."""

import pytest

from tests.bot.delivery import test_notifiers
from tests.bot.delivery.test_notifiers import PASSWORD


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        (f"[openclaw]\nurl = 'https://me:{PASSWORD}@ss/word@h.invalid/a'", "write @ as %40"),
        (f"[openclaw]\nurl = 'https://h/a,https://i/{PASSWORD}'", "more than one address"),
    ],
)
def test_bad_settings_get_the_key_and_the_remedy(machine, table, problem):
    test_notifiers.test_bad_settings_get_the_key_and_the_remedy(machine, table, problem)
