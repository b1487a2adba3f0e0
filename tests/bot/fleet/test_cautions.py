"""A machine's cautions, at its hub."""

import pytest

from actions.base.clock import Moment
from actions.fleet import rollouts
from bot.fleet import rollout_texts, texts
from store import fleet as stored
from store.fleet import Rollout
from tests.bot.fleet.rig import needs_the_server
from tests.rig.cautions import CHEAT, QUOTE, amend
from tests.rig.machine import wait_for

RECORD = {"run_id": "job-1", "state": "completed"}


@needs_the_server
def test_the_hub_shows_them_and_an_offer_asks_there_too(fleet, web1):
    hub = fleet.hub
    web1.action("job", "true", "remote = true\noffer = ['deploy']")
    web1.action("deploy", "true", "remote = true")
    web1.run("run", "job", "--wait")
    amend(web1, "job-1", cautions=[CHEAT])
    web1.rows("UPDATE jobs SET last_cautions = '[\"tests-changed\"]'")
    fleet.start("web1", web1)
    wait_for(lambda: hub.json("jobs")["jobs"])
    hub.ask("/jobs", "⚠️ web1:job passed", "(tests-changed)")
    hub.ask("/status", "latest: ⚠️ web1:job-1 completed (tests-changed)")
    [caution] = hub.record("web1:job-1")["cautions"]
    assert (caution["kind"], QUOTE in caution["text"]) == ("tests-changed", False)
    card = hub.ask("/status web1:job-1", "⚠️ web1:job-1 completed (tests-changed)", "test_app.py")
    question = hub.tap(card, "deploy", "Run deploy after job-1?", "tests-changed")
    assert web1.run_ids() == ["job-1"]
    hub.tap(question, "Yes", "web1:deploy-2 completed")


@pytest.mark.parametrize(
    ("cautions", "said"),
    [
        (None, "✅ job-1 completed"),
        ([{"kind": "no-change", "text": ""}] * 2, "⚠️ job-1 completed (no-change)"),
        ([{"kind": "/run x"}, 7], "⚠️ job-1 completed (caution)"),
        ("odd", "⚠️ job-1 completed (caution)"),
    ],
)
def test_a_machines_record_is_green_only_without_any(cautions, said):
    assert texts.remote_record(RECORD | {"cautions": cautions}).text == said


async def test_a_rollout_goes_on_past_one_and_ends_with_it(hub):
    wish, targets = {"words": ["run", "job"]}, {"web1": None, "web2": None}
    async with hub.store.write() as tx:
        await stored.add_rollout(tx, Rollout("key", wish, targets, 1000))
    for name, cautions in (("web1", [{"kind": "tests-changed", "text": ""}]), ("web2", [])):
        await rollouts.advance(hub.store, 1, Moment(1000, 1000, "boot"))
        async with hub.store.write() as tx:
            answer = {"run": RECORD | {"cautions": cautions}}
            await stored.settle_request(tx, f"key {name}", "answered", answer)
    await rollouts.advance(hub.store, 1, Moment(1001, 1001, "boot"))
    ended = await stored.get_rollout(hub.store.read, "key")
    assert ended.has_passed
    assert rollout_texts.result(ended).text.splitlines()[:2] == [
        "⚠️ all:job completed · 2 of 2 machines done (tests-changed)",
        "⚠️ web1: tests-changed",
    ]
