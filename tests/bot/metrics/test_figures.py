import re
import shutil
import time

import pytest

from actions.base.durations import DAY
from actions.catalogue.launch import Request
from actions.runs import retention
from bot.metrics import exposition, measuring
from tests.rig.installation import CHECKOUT
from tests.rig.metrics import printed, samples
from tests.rig.running import finish
from tests.test_docs import ROOT, code_in, missing


async def measured(app):
    return samples(exposition.page(await measuring.figures(app)).decode())


def of(metric, found):
    prefix = f"{metric} "
    return {k.removeprefix(prefix): v for k, v in found.items() if k.startswith(prefix) and v}


async def prune_everything(machine, app):
    machine.rows("UPDATE outbox SET sent_revision = revision")
    await retention.prune(app.store, DAY, time.time() + 9 * DAY)
    assert machine.run_ids() == []


async def test_each_job_has_its_health_times_and_totals(machine, app):
    machine.action("backup", "sleep 0.2; test {part} = db", "choices = { part = ['db', 'mail'] }")
    machine.action("unused", "true")
    passed = [await finish(app, "backup", "db") for _ in range(2)][-1]
    await finish(app, "backup", "mail")

    found = printed(machine)

    assert found["job_healthy backup db"] == found["job_healthy unused"] == 1
    assert found["job_healthy backup mail"] == found["runs_total unused failed"] == 0
    assert of("runs_total", found) == {"backup db completed": 2, "backup mail failed": 1}
    last_success = of("job_last_success_timestamp_seconds", found)
    assert last_success == {"backup db": pytest.approx(passed.completed_at, abs=0.001)}
    took = found["job_last_duration_seconds backup db"]
    assert took == pytest.approx(passed.completed_at - passed.started_at)
    assert "job_last_duration_seconds unused" not in found
    names = {f"runvigil_{key.split()[0]}" for key in found}
    assert missing(names, code_in(ROOT / "docs/reference/metrics.md")) == []


async def test_the_service_has_its_runs_messages_and_entries(machine, app, work):
    machine.configure(top="max_running = 1")
    machine.action("broken", "false")
    for name in ("first", "second", "third"):
        machine.action(name, "sleep 600")
    await finish(app, "broken")
    await work.start(due=3600)
    for name in ("first", "second", "third"):
        await app.runner.trigger(
            app.settings.catalogue.launch(name, []), Request("schedule", queues=True)
        )

    found = await measured(app)
    assert (found["runs_going"], found["runs_waiting"], found["messages_waiting"]) == (1, 2, 1)
    assert (found["ledger_entries_open"], found["ledger_entries_stalled"]) == (1, 0)
    assert found["last_good_poll_timestamp_seconds"] == 0
    work.wait(3700)
    found = await measured(app)
    assert (found["ledger_entries_open"], found["ledger_entries_stalled"]) == (1, 1)


def test_no_run_id_or_argument_is_a_label(machine):
    machine.run("exec", "--id", "by-hand", "--", "false", "secret-1")
    machine.run("exec", "--", "false", "secret-2")
    page = machine.run("metrics").stdout
    assert of("runs_total", samples(page)) == {"false failed": 1}
    assert [word for word in ("by-hand", "secret", "exec-") if word in page] == []


async def test_any_name_stays_one_label_in_any_locale(machine, app):
    machine.action("odd", "true # {it}", """choices = { it = ['数据 "b\\'] }""")
    await finish(app, "odd", '数据 "b\\')
    machine.env |= {"LANG": "C", "PYTHONIOENCODING": "ascii"}
    assert of("runs_total", printed(machine)) == {'odd 数据 "b\\ completed': 1}


async def test_an_action_that_takes_a_lines_name_shares_its_series(machine, app):
    machine.run("exec", "--name", "sync", "--", "false")
    machine.action("sync", "true")
    await finish(app, "sync")
    found = await measured(app)
    assert of("runs_total", found) == {"sync completed": 1, "sync failed": 1}
    assert found["job_healthy sync"] == 0


async def test_pruning_lowers_no_total_even_of_a_line_that_it_forgets(machine, app):
    machine.action("job", "true")
    for times in (1, 2):
        await finish(app, "job")
        machine.run("exec", "--name", "rare", "--", "true")
        totals = {"job completed": times, "rare completed": times}
        assert of("runs_total", await measured(app)) == totals
        await prune_everything(machine, app)
        found = await measured(app)
        assert of("runs_total", found) == totals
        assert "job_last_duration_seconds job" in found
        assert "job_healthy rare" not in found

    machine.run("exec", "--name", "rare", "--", "true")
    machine.run("forget", "rare")
    assert of("runs_total", await measured(app)) == {"job completed": 2}


def test_a_store_of_the_first_release_starts_with_its_runs(machine):
    release = CHECKOUT / "tests/released/0.1.0"
    shutil.copytree(release / "state", machine.state)
    machine.configure((release / "actions.toml").read_text())
    found = printed(machine)
    assert of("runs_total", found) == {"audit completed": 1, "release failed": 1}
    assert of("job_last_success_timestamp_seconds", found).keys() == {"audit"}
    assert of("job_last_duration_seconds", found).keys() == {"audit", "release"}


async def test_a_schedules_failure_counts_until_it_passes_and_one_by_hand_for_a_day(
    machine, app, work
):
    machine.action("weekly", "false", "schedule = '@weekly'")
    machine.action("by-hand", "false")
    for name in ("weekly", "by-hand"):
        await finish(app, name)
    assert of("job_healthy", await measured(app)) == {}
    work.wait(2 * DAY)
    assert of("job_healthy", await measured(app)) == {"by-hand": 1}


async def test_no_query_of_a_scrape_reads_the_runs_that_have_ended(app, monkeypatch):
    rows, plans = app.store.read.rows, []

    async def explained(sql, *values):
        plans.extend(step for *_, step in await rows(f"EXPLAIN QUERY PLAN {sql}", *values))
        return await rows(sql, *values)

    monkeypatch.setattr(app.store.read, "rows", explained)
    await measured(app)
    assert {plan for plan in plans if re.search(r"\b(runs|events|outbox)\b", plan)} == {
        "SCAN runs USING INDEX runs_live",
        "SCAN outbox USING INDEX outbox_pending",
    }
