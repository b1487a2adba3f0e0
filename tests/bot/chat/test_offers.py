import pytest

from bot.settings import loading
from tests.bot.chat.cast import labels
from tests.rig.bot_api import OPERATOR

SITES = "choices.site = ['staging', 'production']"
COLLEAGUE = 77


def test_an_offer_carries_its_choice_and_keeps_its_own_rights_and_confirmation(machine, serve_here):
    machine.configure(operators=(OPERATOR, COLLEAGUE))
    machine.action("deploy", "true", f"{SITES}\noffer = ['rollback', 'purge']")
    terms = f"{SITES}\nconfirm = true\noperators = [{OPERATOR}]"
    machine.action("rollback", "echo {site} > rolled", terms)
    machine.action("purge", "true", "choices.site = ['cdn']")
    serve_here()
    machine.ask("/run deploy production", "deploy-1 completed")
    machine.drain()
    result = machine.api.matching("deploy-1 completed")[-1]
    assert labels(result) == ["Log", "rollback production", "purge"]
    machine.tap(result, "rollback", "not an operator of rollback", user=COLLEAGUE)
    question = machine.tap(result, "rollback", "Run rollback production?")
    machine.tap(result, "purge", "which site")
    assert machine.run_ids() == ["deploy-1"]
    machine.tap(question, "Yes", "rollback-2 completed")
    assert (machine.home / "rolled").read_text() == "production\n"
    machine.tap(result, "rollback", "has been used")


def test_an_alert_has_the_offers_of_the_pipeline_and_of_its_failed_step(machine, serve_here):
    machine.configure("[actions.release]\nsteps = ['build', 'deploy']\noffer = ['logs']")
    machine.action("build", "true", "offer = ['clean']")
    machine.action("deploy", "false", "offer = ['rollback', 'logs']")
    for name in ("logs", "clean", "rollback"):
        machine.action(name, "true")
    machine.run("run", "release", "--wait")
    serve_here()
    for said in (machine.api.wait_message("release-1 failed"), machine.ask("/status 1", "failed")):
        assert [x for x in labels(said) if x.islower()] == ["logs", "rollback"]


def test_an_offer_from_the_defaults_leaves_out_the_action_itself(machine, serve_here):
    machine.configure("[defaults]\noffer = ['logs']")
    machine.action("logs", "true")
    machine.run("run", "logs", "--wait")
    serve_here()
    assert "logs" not in labels(machine.ask("/status 1", "logs-1 completed"))


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ("offer = ['rolback']", "actions.a.offer: 'rolback' is no action: write the name"),
        ("offer = ['b db']", "without choices"),
        ("offer = ['a']", "actions.a.offer: a is the action itself: remove it"),
        ("offer = ['b', 'b']", "actions.a.offer: b is there twice"),
        (f"offer = {['b'] * 9}", "over the limit of 8"),
        ("offer = 'b'", "actions.a.offer"),
        ("[defaults]\noffer = ['']", "defaults.offer: '' is no action"),
    ],
)
def test_an_offer_that_makes_no_sense_is_refused(machine, keys, error):
    machine.action("b", "true")
    machine.action("a", "true", keys)
    with pytest.raises(loading.SettingsError) as refused:
        loading.load(machine.file)
    assert error in str(refused.value)
