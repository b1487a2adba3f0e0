"""A start, with a slip in the settings."""

import shutil

import pytest

from actions.base.refusal import Refusal
from actions.runs import service_lock
from bot.delivery.notifiers import orders
from bot.service import wiring
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import TIMEOUT, wait_for
from tests.rig.receivers import Webhook
from tests.rig.slips import SLIPS, append, copies_of

COLLEAGUE = 222
STARTED = "started on the last good settings"


def stop(service):
    service.terminate()
    assert service.wait(TIMEOUT) == 0


def test_a_slip_is_one_incident_over_restarts_and_ends_with_an_all_clear(machine):
    machine.configure("[status_push]\nevery = '2s'")
    machine.action("tick", "touch ticked", "schedule = '* * * * * *'")
    good = machine.file.read_text()
    stop(machine.serve())
    append(machine.file, "timout = 5")
    for _ in range(2):
        (machine.home / "ticked").unlink(missing_ok=True)
        seen, service = len(machine.api.messages), machine.serve()
        wait_for((machine.home / "ticked").exists)
        machine.api.wait_message("the settings file is broken since", "timout", after=seen)
        stop(service)
    machine.serve()
    machine.api.wait_message(STARTED, "did you mean timeout?")
    [fault] = machine.json("status")["faults"]
    assert "did you mean timeout?" in fault

    machine.file.write_text(f"{good}[actions.new]\ncommand = ['true']")
    machine.api.wait_message("all clear")
    machine.api.wait_message("actions added: new")
    assert machine.json("status")["faults"] == []
    assert len(machine.api.matching(STARTED)) == 1


@pytest.mark.parametrize("slip", SLIPS)
def test_the_service_starts_whatever_the_slip(machine, slip):
    machine.action("deploy", "true")
    machine.run("status")
    make, said = SLIPS[slip]
    make(machine)
    machine.serve()
    alert = machine.api.wait_message(STARTED, said)
    assert str(machine.home) not in alert.text
    machine.ask("/run deploy", "deploy-1 completed")


def test_a_slip_that_was_told_at_a_reload_is_not_told_at_a_restart_and_another_is_an_edit(machine):
    good, service = machine.file.read_text(), machine.serve()
    append(machine.file, "oops")
    machine.api.wait_message("not reloaded", "not valid TOML")
    machine.file.write_text(f"{good}chta = 1")
    machine.api.wait_message("not reloaded", "did you mean chat?")
    stop(service)
    service = machine.serve()
    machine.drain()
    assert len(machine.api.messages) == 1
    stop(service)

    machine.file.write_text(good)
    assert machine.json("status")["faults"] == []
    machine.serve()
    machine.api.wait_message("all clear")


@pytest.mark.parametrize("verb", ["status", "doctor", "exec true"])
def test_what_a_verb_has_seen_removed_never_comes_back(machine, verb):
    machine.configure("[actions.wipe]\ncommand = ['true']", operators=[OPERATOR, COLLEAGUE])
    stop(machine.serve())
    machine.configure()
    machine.run(*verb.split())
    append(machine.file, "oops")
    machine.serve()
    machine.api.say("/help", user=COLLEAGUE)
    machine.ask("/run wipe", "Unknown action")
    assert not machine.api.matching(chat=COLLEAGUE)


def test_a_removal_holds_though_the_verb_that_saw_it_had_another_home(machine):
    machine.action("wipe", "true")
    stop(machine.serve())
    machine.configure()
    (other := machine.home / "other").mkdir()
    machine.run("status", env=machine.env | {"HOME": str(other)})
    append(machine.file, "oops")
    machine.serve()
    machine.ask("/run wipe", "Unknown action")


def test_with_no_good_settings_ever_serve_exits_2(machine):
    append(machine.file, "oops")
    done = machine.run("serve")
    assert (done.returncode, "not valid TOML" in done.stderr) == (2, True)
    assert not machine.api.messages


def test_a_bot_that_has_run_before_and_has_no_copy_says_once_that_it_cannot_start(machine):
    good = machine.file.read_text()
    stop(machine.serve())
    shutil.rmtree(copies_of(machine))  # As after an upgrade from a release that kept none.
    append(machine.file, "[actions.job]\ncommand = [")
    assert [machine.run("serve").returncode for _ in range(2)] == [2, 2]
    [alert] = machine.api.messages
    assert "cannot start: The settings file is broken" in alert.text
    machine.file.write_text(good)
    machine.serve()
    machine.api.wait_message("all clear")


def test_a_token_that_telegram_refuses_is_a_slip_at_a_reload_and_at_a_start(machine):
    dotenv, service = machine.home / ".env", machine.serve()
    good = dotenv.read_text()
    dotenv.write_text(f"{good.strip()}x\n")
    machine.api.wait_message("Telegram refuses the new one")
    stop(service)
    machine.run("status")
    machine.serve()
    machine.ask("/status", "the settings file is broken", "telegram.token")
    dotenv.write_text(good)
    machine.api.wait_message("all clear")


def test_a_mistyped_token_that_meets_a_late_network_does_not_lose_the_good_one(machine):
    dotenv = machine.home / ".env"
    good = dotenv.read_text()
    stop(machine.serve())
    dotenv.write_text(f"{good.strip()}x\n")
    for _ in range(2):  # The second start knows of the slip, and must give no all-clear.
        failures = machine.log.count("Polling failed")
        machine.api.go_down()
        service = machine.serve(wait=False)
        wait_for(lambda before=failures: machine.log.count("Polling failed") > before)
        machine.api.come_up()
        machine.ask("/status", "the settings file is broken", "telegram.token")
        machine.drain()
        stop(service)
    assert len(machine.api.matching("A part of the settings")) == 1
    assert not machine.api.matching("all clear")


def test_a_verb_with_the_token_in_its_environment_leaves_the_copy_its_token(machine):
    stop(machine.serve())
    (machine.home / ".env").unlink()
    machine.run("status", env=machine.env | {"RUNVIGIL_TELEGRAM__TOKEN": machine.api.token})
    machine.serve()
    machine.api.wait_message(STARTED, "token is missing")


def test_a_token_may_move_from_the_dotenv_to_the_environment_of_the_service(machine):
    stop(machine.serve())
    (machine.home / ".env").unlink()
    machine.env["RUNVIGIL_TELEGRAM__TOKEN"] = machine.api.token
    machine.serve()
    machine.ask("/status", "Nothing is wrong")
    assert not any(machine.api.token in each.read_text() for each in copies_of(machine).iterdir())


def test_a_channel_with_a_slip_keeps_its_last_url_and_hears_of_the_incident(machine):
    with Webhook() as hook:
        channel = "[notify.hook]\nwhen = 'always'\nurl = '{}'"
        machine.configure(channel.format(hook.url))
        stop(machine.serve())
        machine.configure(channel.format("jsno://127.0.0.1"))
        machine.serve()
        hook.wait("notify.hook.url")
        machine.configure(channel.format(hook.url))
        hook.wait("all clear")


async def started_without_its_extra(machine, table):
    """The settings that are in force then, for a service that has run before."""
    machine.configure(f"{table}\n[actions.job]\ncommand = ['true']")
    with pytest.raises(Refusal, match="the extra"):
        await wiring.prepare(machine.file)

    machine.state.mkdir()
    with service_lock.sole_service(machine.state):
        pass
    settings, found = await wiring.prepare(machine.file)
    assert [*settings.actions] == ["job"]
    assert "the extra" in found.complaint.problem
    return settings


@pytest.mark.parametrize("table", ["[notify.mail]\nurl = 'json://127.0.0.1'"])
async def test_a_missing_extra_stops_only_a_service_that_has_never_run(machine, monkeypatch, table):
    monkeypatch.setattr(orders, "find_spec", lambda name: None)
    assert (await started_without_its_extra(machine, table)).notify == {}


def name_another_state_dir(machine):
    machine.file.write_text(machine.file.read_text().replace('"state"', '"stat"'))


def test_a_new_state_folder_is_taken_at_a_restart_and_keeps_pauses_and_ids(machine):
    machine.action("job", "true", "schedule = '@yearly'")
    machine.run("pause", "job")
    service = machine.serve()
    name_another_state_dir(machine)
    machine.run("exec", "--id", "nightly", "false")
    machine.api.wait_message("nightly failed")
    machine.api.wait_message("not reloaded", "state_dir has changed")
    stop(service)
    assert not (machine.home / "stat").exists()
    machine.serve()
    machine.api.wait_message("state folder: another is in use")
    machine.ask("/jobs", "paused")
    machine.ask("/run job", "job-2 completed")
    assert (machine.home / "stat/runs/2").is_dir()


def test_a_state_folder_that_is_moved_is_followed(machine):
    service = machine.serve()
    name_another_state_dir(machine)
    machine.api.wait_message("state_dir has changed")
    stop(service)
    machine.state = machine.state.rename(machine.home / "stat")
    machine.serve()
    machine.api.wait_message("all clear")


def test_a_worker_that_calls_runvigil_goes_by_the_same_settings(machine):
    machine.action("outer", "runvigil exec --id inner true")
    machine.serve()
    machine.file.write_text("")
    machine.ask("/run outer", "outer-1 completed")
    assert machine.run_ids() == ["outer-1", "inner"]
