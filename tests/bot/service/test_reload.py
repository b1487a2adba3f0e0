import asyncio
import os
import signal

import pytest

from bot.service import judging
from bot.service.wiring import open_service
from bot.settings import loading
from store.errors import StoreError
from tests.rig.bot_api import OPERATOR
from tests.rig.machine import TIMEOUT, wait_for

COLLEAGUE = 222


def test_a_change_is_adopted_and_announced_and_a_removed_operator_is_out_at_once(machine):
    machine.configure(operators=[OPERATOR, COLLEAGUE])
    machine.serve()
    machine.ask("/help", "/status", user=COLLEAGUE)
    machine.configure("[actions.deploy]\ncommand = ['true']")
    machine.api.say("/run deploy", user=COLLEAGUE)
    machine.api.wait_message("operators removed: 222", "actions added: deploy", chat=OPERATOR)
    machine.drain()
    assert machine.run_ids() == []
    machine.ask("/run deploy", "deploy-1 completed")


def test_a_broken_file_keeps_the_old_settings_and_says_so_once(machine):
    machine.action("deploy", "true")
    service = machine.serve()
    machine.action("backup", "true", "timout = 5")
    complaint = machine.api.wait_message("not reloaded", "did you mean timeout?")
    assert str(machine.home) not in complaint.text
    service.send_signal(signal.SIGHUP)
    machine.ask("/run deploy", "deploy-1 completed")
    status = machine.ask("/status", "the settings file is broken since", "did you mean timeout?")
    assert status.text.startswith("⚠️")
    machine.configure("[actions.backup]\ncommand = ['true']")
    machine.api.wait_message("actions added: backup", "actions removed: deploy")
    machine.ask("/status", "Nothing is wrong")
    assert len(machine.api.matching("not reloaded")) == 1


def test_new_and_changed_schedules_are_announced_in_words(machine):
    kept = "[actions.kept]\ncommand = ['true']\nschedule = '@yearly'\n"
    machine.env["TZ"] = "CST-8"
    machine.configure(kept)
    machine.serve()
    machine.configure(
        f"{kept}[actions.job]\ncommand = ['true']\nschedule = '0 4 * * sat-sun'\n"
        "[status_push]\ncron = '@monthly'"
    )
    notice = machine.api.wait_message(
        "schedule of job: at 04:00 on Saturday and Sunday",
        "status push: at 00:00 on the first day of every month",
    )
    assert "kept" not in notice.text


def test_a_change_is_a_silent_note_that_says_first_when_a_schedule_has_gone(machine):
    machine.configure("[status_push]\ncron = '@yearly'")
    for name in ("backup", "removed"):
        machine.action(name, "true", "schedule = '@yearly'")
    machine.serve()
    machine.configure("[actions.backup]\ncommand = ['sh', '-c', 'true']")
    note = machine.api.wait_message("Settings reloaded")
    assert note.silent
    label, gone = note.text.splitlines()[1].split(": ")
    assert (label, {*gone.split(", ")}) == (
        "no longer scheduled",
        {"backup", "removed", "the status push"},
    )


def test_settings_that_do_not_answer_are_told_once_and_hold_up_no_command(machine):
    machine.action("deploy", "true")
    service = machine.serve()
    os.mkfifo(stuck := machine.home / "stuck")
    stuck.replace(machine.file)
    machine.api.wait_message("not reloaded", "does not answer")
    machine.ask("/run deploy", "deploy-1 completed")
    machine.configure("[actions.backup]\ncommand = ['true']")
    machine.api.wait_message("actions added: backup")
    assert len(machine.api.matching("not reloaded")) == 1
    service.terminate()
    assert service.wait(TIMEOUT) == 0


def test_sighup_reloads(machine):
    service = machine.serve()
    service.send_signal(signal.SIGHUP)
    wait_for(lambda: "Settings reloaded" in machine.log)
    assert service.poll() is None


def test_a_confirmation_is_void_once_its_action_has_changed(machine):
    machine.action("deploy", "touch staging", "confirm = true")
    machine.serve()
    question = machine.ask("/run deploy", "Run deploy?")
    machine.configure()
    machine.action("deploy", "touch production", "confirm = true")
    machine.tap(question, "Yes", "void")
    assert machine.run_ids() == []


def test_the_service_exits_when_its_database_is_taken_from_under_it(machine):
    service = machine.serve()
    machine.state.rename(machine.home / "moved")
    assert service.wait(TIMEOUT) == 2
    assert "moved or removed" in machine.log


async def test_an_idle_service_notices_that_without_waiting_for_its_tick(machine, monkeypatch):
    monkeypatch.setattr(judging, "IDLE_TICK", 600)
    async with open_service(loading.load(machine.file)) as service:
        serving = asyncio.create_task(service.run(asyncio.Event()))
        await asyncio.to_thread(machine.ask, "/status")
        machine.state.rename(machine.home / "moved")
        with pytest.raises(StoreError, match="moved or removed"):
            await asyncio.wait_for(serving, TIMEOUT)


def test_the_service_ends_cleanly_when_it_was_started_with_no_stdin(machine):
    service = machine.spawn("serve", preexec_fn=lambda: os.close(0))
    machine.api.wait_polling(TIMEOUT)
    service.terminate()
    assert service.wait(TIMEOUT) == 0


def test_default_operators_also_guard_the_runs_of_exec(machine):
    machine.configure(f"[defaults]\noperators = [{OPERATOR}]", operators=[OPERATOR, COLLEAGUE])
    machine.run("exec", "--detach", "sleep", "600")
    machine.serve()
    machine.ask("/cancel 1", "not an operator of exec", user=COLLEAGUE)
