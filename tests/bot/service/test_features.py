"""The service loads only the features that are in use."""

import re

from actions.base import clock
from actions.features import FEATURES, Feature
from bot.delivery.owed import Owed
from bot.service.features import FeatureLoader
from bot.service.loop import Loops
from store import problems


def test_with_no_feature_in_use_the_service_loads_none(machine):
    machine.env["PYTHONVERBOSE"] = "1"  # Unlike -X importtime, it shows `import_module` too.
    machine.action("job", "false")
    machine.serve()
    machine.ask("/run job", "failed")
    machine.ask("/status", "job")
    loaded = set(re.findall(r"import '(?:actions|bot|store)\.(\w+)", machine.log))
    assert "service" in loaded
    assert not loaded & FEATURES.keys()


async def test_the_problems_of_a_feature_that_has_left_end_with_no_all_clear(app, monkeypatch):
    monkeypatch.setitem(FEATURES, "inbox", Feature("inbox", ("inbox",), problems=("crowded",)))
    async with app.store.write() as tx:
        for kind in ("crowded", "low"):
            await problems.note(tx, kind, "inbox", "4 files", clock.now().at)
        await problems.assume_told(tx, "!crowded inbox", clock.now().at)
    await FeatureLoader(app, Loops(lambda: None)).step()
    assert [each.kind for each in await problems.still_open(app.store.read)] == ["low"]
    owed = (await Owed(app.store).read()).to_send
    assert [each.news.says for each in owed if each.subject == "!crowded inbox"] == []
