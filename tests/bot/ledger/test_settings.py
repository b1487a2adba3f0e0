"""The ledger's settings."""

import pytest

from tests.bot.chat import test_steps


@pytest.mark.parametrize(
    ("keys", "error"),
    [("[work]\non_stall = 'a'", "work.on_stall: .* no confirm or step_only")],
)
def test_no_setting_starts_a_step_only_action_by_itself(machine, keys, error):
    test_steps.test_no_setting_starts_a_step_only_action_by_itself(machine, keys, error)
