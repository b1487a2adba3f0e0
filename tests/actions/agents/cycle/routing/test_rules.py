import pytest

from bot.agents.settings import AgentSettings
from bot.settings import loading


def test_roles_are_fast_unless_set(machine):
    machine.configure('[routing]\nroles.reviewer = "strong"')
    settings = loading.load(machine.file)
    roles = settings.of(AgentSettings).routing.roles
    assert (roles.planner, roles.reviewer, roles.debugger) == ("fast", "strong", "fast")
    assert settings.of(AgentSettings).models == {}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('routing.budget = "cheap"', "routing.budget = 'cheap': it should be 'economy'"),
        ('routing.table.coding = ["fast"]', "routing.table.coding: give the low, medium and high"),
        ('routing.table.poetry = ["fast"]', "routing.table.poetry.*should be 'coding'"),
        ('routing.table.coding = ["a", "b", "c"]', "routing.table.coding.*should be 'fast'"),
        ("routing.medium_from = 10", r"high_from \(10\) must be above medium_from \(10\)"),
        ("routing.korean_ratio = 70", "routing.korean_ratio: write a number from 0 to 1"),
        ("routing.korean_ratio = nan", "routing.korean_ratio: write a number from 0 to 1"),
        ('routing.keywords.content = ["*"]', "routing.keywords.content: a keyword has no letter"),
        ('routing.roles.planer = "fast"', "did you mean planner"),
        ('models.huge.agent = "codex"', "models.huge.*should be 'fast'"),
        ('models.fast.model = "m"', "models.fast.agent: it is missing"),
        ('models.fast = { agent = "codex", model = "" }', "models.fast.model.*it is empty"),
        ('models.fast = { agent = "codex", modle = "m" }', "did you mean model"),
    ],
)
def test_a_wrong_setting_is_named(machine, line, problem):
    machine.configure(top=line)
    with pytest.raises(loading.SettingsError, match=problem):
        loading.load(machine.file)
