"""50 jobs for 90 days on a test clock: the real store, health, outbox, wording and delivery.

Only the workers and Telegram are played. What should have been said is worked out here from the
results alone, and held against the texts that arrived.
"""

import random
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from types import SimpleNamespace

import pytest

from actions.base import clock
from actions.base.durations import DAY, HOUR
from actions.catalogue.launch import Request
from actions.health import incidents, mutes, registry
from actions.runs import freezing, reconciler
from actions.runs.judge import Verdict
from bot.notify import delivery
from bot.notify.api import Unreachable
from bot.notify.audience import Audience
from bot.notify.telegram_channel import TelegramChannel
from bot.settings import loading
from store import outbox, runs
from store.runs import Ending

NAMES = [f"job{a}{b}" for a in "abcde" for b in "abcdefghij"]
TICK = 6 * HOUR
MOODS = {"well": 0.02, "broken": 1.0, "flaky": 0.5}
"""How often a run fails."""


@dataclass
class Model:
    alert_after: int
    runs_every: int
    mood: str = "well"
    results: list[bool] = field(default_factory=list)
    is_flapping: bool = False
    word: str = "ok"
    """What the operator should believe."""
    may_ring: int = 0
    has_untold_trouble: bool = False

    def take(self, passed, is_muted):
        self.results.append(passed)
        changes = sum(a != b for a, b in pairwise(self.results[-10:]))
        is_steady = len(self.results) >= 5 and len(set(self.results[-5:])) == 1
        self.is_flapping = not is_steady and (self.is_flapping or changes >= 4)
        if not is_muted:
            self.speak()

    def speak(self, again=False):
        in_a_row = len(self.results) - len("".join("PF"[not r] for r in self.results).rstrip("F"))
        is_failing = in_a_row >= (self.alert_after if self.word == "ok" else 1)
        word = "flapping" if self.is_flapping else "failing" if is_failing else "ok"
        if word != self.word or (again and word != "ok"):
            self.may_ring += 1
            self.has_untold_trouble |= word != "ok"
        self.word = word


class Telegram:
    def __init__(self):
        self.is_down, self.sent = False, 0
        self.last_word, self.rings, self.named = defaultdict(lambda: "ok"), defaultdict(int), set()

    async def send(self, place, said, keys=(), reply_to=None):
        if self.is_down:
            raise Unreachable("Telegram cannot be reached")
        assert len(said.text) < 500
        for text in said.text.splitlines() if "🔀" in said.text[:1] else [said.text]:
            for name in set(re.findall(r"job[a-j]{2}", text)):
                self.last_word[name] = {"✅": "ok", "❌": "failing", "🔀": "flapping"}[text[0]]
                self.rings[name] += not said.silent
                self.named.add(name)
        self.sent += 1
        return self.sent

    async def edit(self, *_):
        if self.is_down:
            raise Unreachable("Telegram cannot be reached")


@pytest.mark.parametrize("seed", [1])
async def test_the_last_word_is_true_every_incident_is_told_and_none_rings_too_often(
    machine, app, monkeypatch, seed
):
    dice, time, telegram = random.Random(seed), SimpleNamespace(now=clock.now().at), Telegram()
    monkeypatch.setattr(clock, "now", lambda: clock.Moment(time.now, time.now, "boot"))
    monkeypatch.setattr(delivery, "time", SimpleNamespace(monotonic=lambda: time.now))
    models = {name: Model(dice.choice([1, 1, 3]), dice.choice([2, 4, 4, 8, 28])) for name in NAMES}
    for name, model in models.items():
        machine.action(name, "true", f"schedule = '@daily'\nalert_after = {model.alert_after}")
    app.adopt(loading.load(machine.file))
    launches = {name: app.settings.catalogue.launch(name) for name in NAMES}
    courier, ends = delivery.Delivery(app, TelegramChannel(app, telegram, Audience(app))), {}
    seen = defaultdict(int)

    def is_muted(name):
        return name in ends or mutes.EVERYTHING in ends

    async def run(tx, name, passed):
        number, launch = await runs.last_number(tx) + 1, launches[name]
        record = freezing.record_of(launch, Request("schedule"), number)
        await runs.add(tx, record := await registry.note_trigger(tx, record, launch))
        status = 0 if passed else dice.randint(1, 3)
        state, reason = ("completed", None) if passed else ("failed", f"exit {status}")
        ending = Ending(state, "exit", time.now, reason, status)
        await reconciler.record(tx, record, Verdict(ending=ending))
        models[name].take(passed, is_muted(name))

    for tick in range(int(90 * DAY / TICK)):
        time.now += TICK
        over = [target for target, end in ends.items() if end <= time.now]
        for target in over:
            del ends[target]
        for name in NAMES:
            if {name, mutes.EVERYTHING}.intersection(over) and not is_muted(name):
                models[name].speak(again=True)
        await incidents.look(app.store, time.now)

        if dice.random() < 0.15:
            target = mutes.EVERYTHING if dice.random() < 0.1 else dice.choice(NAMES)
            ends[target] = time.now + dice.choice([HOUR, DAY, 5 * DAY])
            async with app.store.write() as tx:
                await mutes.put(tx, target, ends[target])
            seen["mutes"] += 1
        if dice.random() < (0.2 if telegram.is_down else 0.05):
            telegram.is_down = not telegram.is_down
            seen["outages"] += telegram.is_down
        if dice.random() < 0.05:  # A restart: all that the service keeps in memory.
            courier = delivery.Delivery(app, TelegramChannel(app, telegram, Audience(app)))
            seen["restarts"] += 1
        is_a_blackout = dice.random() < 0.01
        async with app.store.write() as tx:
            for name, model in models.items():
                if dice.random() < (0.01 if model.mood == "well" else 0.05):
                    model.mood = dice.choice([*MOODS]) if model.mood == "well" else "well"
                if tick % model.runs_every == 0:
                    await run(tx, name, not is_a_blackout and dice.random() >= MOODS[model.mood])

        rest = await courier.step()
        while not telegram.is_down and await outbox.pending(app.store.read):
            time.now += rest + 0.001
            rest = await courier.step()
        for name, model in models.items():
            assert telegram.rings[name] <= model.may_ring, (tick, name)
            if not telegram.is_down:
                assert telegram.last_word[name] == model.word, (tick, name)
                assert name in telegram.named or not model.has_untold_trouble, (tick, name)
                model.has_untold_trouble = False
                seen[model.word] += 1
        if not telegram.is_down:
            telegram.named.clear()

    for status in await app.jobs():
        results = models[status.name].results
        assert (status.job.completed, status.job.failed) == (sum(results), results.count(False))
    assert min(seen[what] for what in ("mutes", "outages", "restarts", "failing", "flapping")) > 5
