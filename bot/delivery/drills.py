"""Which channels have taken the alerts of a drill."""

import asyncio

from actions.base import clock
from actions.problems import faults
from actions.runs import drill, service_lock
from actions.runs.drill import Drill
from actions.runs.notices import RunFailed
from bot.app import App
from bot.delivery.delivery import Delivery
from bot.delivery.notifiers import notifier
from bot.delivery.notifiers.notifier import Notifier
from bot.delivery.owed import FIRST_TRY
from bot.settings.tables import TELEGRAM
from bot.texts.status import DrillReceipt
from store import deliveries, outbox
from store.outbox import StoredNotice

WAIT = 30.0
LOOK_EVERY = 0.25


async def taken(app: App, held: Drill, waited: float) -> dict[str, DrillReceipt | None]:
    """Each channel's receipt, or None while it is too early. Empty if there is only Telegram."""
    if not app.settings.notify:
        return {}
    db = app.store.read
    subjects = [outbox.subject_of(run.number) for run in held.runs]
    alerts = [alert for each in subjects for alert in await outbox.about(db, each, RunFailed)]
    records = await deliveries.of_notices(db, [alert.id for alert in alerts])
    found = {TELEGRAM: await _by_telegram(app, alerts, waited)}
    for name in app.settings.notify:
        own = [record for record in records if record.channel == name]
        unsent = [record for record in own if record.state != "sent"]
        if own and not unsent:
            found[name] = DrillReceipt(True)
        else:
            found[name] = DrillReceipt(False, why) if unsent and (why := unsent[0].error) else None
    silence = DrillReceipt(False, f"no answer in {WAIT:g} s") if waited >= WAIT else None
    return {name: outcome or silence for name, outcome in found.items()}


async def hold_at_the_terminal(app: App) -> tuple[Drill, dict[str, DrillReceipt]]:
    await notifier.check(app.settings.notify)
    async with app.store.write() as tx:
        for name in app.settings.notify:  # The service may have yet to read these settings.
            await deliveries.add_channel(tx, name)
    held = await drill.hold(app.store)
    return held, await _seen_through(app, held)


async def _seen_through(app: App, held: Drill) -> dict[str, DrillReceipt]:
    """With no service, we send the drill's alerts to the notifiers ourselves."""
    began, is_served = clock.now().tick, service_lock.is_served(app.store.folder)

    async def outcome_of(name: str) -> DrillReceipt:
        settings = None if is_served else app.settings.notify.get(name)
        delivery = settings and Delivery(app, Notifier(name, settings))
        while not (outcome := (await taken(app, held, clock.now().tick - began))[name]):
            await asyncio.sleep(min(await delivery.step(), LOOK_EVERY) if delivery else LOOK_EVERY)
        return outcome

    names = [TELEGRAM, *app.settings.notify] if is_served else [*app.settings.notify]
    outcomes = dict(zip(names, await asyncio.gather(*map(outcome_of, names)), strict=True))
    return {TELEGRAM: DrillReceipt(None, "the service is not running")} | outcomes


async def _by_telegram(app: App, alerts: list[StoredNotice], waited: float) -> DrillReceipt | None:
    if alerts and all(alert.sent_chat for alert in alerts):
        return DrillReceipt(True)
    fault = await faults.of(app.store.read, faults.DELIVERY)
    return DrillReceipt(False, fault.reason) if fault and waited > FIRST_TRY else None
