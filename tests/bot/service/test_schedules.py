from tests.rig.machine import wait_for


def test_a_schedule_is_silent_shows_in_the_push_and_can_be_paused(machine):
    machine.configure("[status_push]\nevery = 2")
    machine.action("tick", "true", "schedule = '* * * * * *'")
    machine.serve()
    push = machine.api.wait_message("Nothing is wrong", "1 job ok", "next run: tick")
    assert push.silent

    machine.ask("/pause tick", "tick will not start", "paused: tick")
    assert "paused: tick" in machine.run("status").stdout
    held = machine.run_ids()
    machine.api.wait_message("1 job ok", "paused: tick", after=len(machine.api.messages))
    assert machine.run_ids() == held

    machine.tap(machine.ask("/unpause", "Which action"), "tick", "runs on its schedule again")
    wait_for(lambda: len(machine.run_ids()) > len(held))


def test_status_says_what_it_counts_and_keeps_a_pause_apart_from_the_results(machine):
    machine.action("nightly", "true", "schedule = '@yearly'")
    machine.action("broken", "false")
    assert machine.run("status").stdout.splitlines()[1] == "2 jobs with no result yet"
    machine.run("pause", "nightly")
    machine.run("run", "broken", "--wait")
    assert machine.run("status").stdout.splitlines()[2:6] == [
        "1 job with no result yet · 1 run failed in 24 h",
        "⏸ paused: nightly",
        "",
        "Latest results:",
    ]


def test_a_push_with_a_failure_in_it_makes_a_sound(machine):
    machine.configure("[status_push]\ncron = '* * * * * *'")
    machine.run("exec", "--", "false")
    machine.serve()
    assert not machine.api.wait_message("1 run failed in 24 h").silent


def test_after_downtime_comes_one_alert_and_one_push(machine):
    machine.configure("[status_push]\nevery = '1h'")
    machine.action("yearly", "true", "schedule = '0 0 1 1 *'\ngrace = 1")
    service = machine.serve()
    wait_for(lambda: len(machine.rows("SELECT 1 FROM marks WHERE kind = 'next'")) == 2)
    service.terminate()
    service.wait()
    three_years = 1096 * 24 * 3600
    machine.rows(
        "UPDATE marks SET value = json_set(value, '$[1]', json_extract(value, '$[1]') - ?)"
        " WHERE kind = 'next'",
        three_years - 24 * 3600,
    )
    machine.serve()
    alert = machine.api.wait_message("yearly is late", "runvigil was down")
    machine.api.wait_message("1 late", "yearly late")
    machine.drain()
    assert len(machine.api.messages) == 2
    assert machine.run_ids() == []
    machine.tap(alert, "Run now", "✅", "yearly-1 has come again, and passed")


def test_schedules_work_while_telegram_is_out_of_reach(machine):
    machine.action("tick", "exit 3", "schedule = '* * * * * *'")
    machine.api.go_down()
    machine.serve(wait=False)
    wait_for(lambda: (machine.state / "runs/2/result.json").exists())
    machine.api.come_up()
    machine.api.wait_message("tick-1 failed: exit 3")
