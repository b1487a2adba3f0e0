"""Makes each event happen, to the product and the model. One that cannot happen now is left out."""

import os
from contextlib import nullcontext, suppress

from actions.base.refusal import Refusal
from actions.catalogue.launch import Request
from actions.health.mutes import EVERYTHING
from actions.health.registry import key_of_a_named_line
from actions.jobs import control
from actions.jobs.control import Asker
from actions.jobs.scope import Scope
from actions.ledger import operations
from actions.ledger.requests import Checkpoint, NewEntry, Update
from bot.ledger.views import ledger_context
from bot.service.reload import Reload, SettingsBroken
from bot.views import jobs_of
from store import marks, runs
from tests.simulation.model import CHECKPOINT, Spans
from tests.simulation.scenarios import HOME

HANDLERS = {}


def _on(*kinds):
    def register(handler):
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


async def happen(world, event):
    """Return whether it did."""
    job = world.model.jobs.get(event.target)
    if job and job.is_removed and event.kind not in ("cancel", "release", "lose the keeper"):
        return False
    if (
        job
        and job.plan.is_a_line
        and event.kind in ("run", "pause", "unpause", "rename", "unschedule")
    ):
        return False
    if not (job or event.target in world.hosts or event.target in world.wires):
        return False
    return await HANDLERS[event.kind](world, job or event.target, event) is not False


async def mend_everything(world):
    for name, wire in world.wires.items():
        wire.mishap = None
        await _mend(world, name)
    for name in world.hosts:
        await _start(world, name)


def _host_of(world, job):
    return world.hosts[job.host.name]


# Workers


@_on("mood")
async def _mood(world, job, event):
    job.mood = "fails" if event.value == "dirties" and not job.plan.cleans_up else event.value


@_on("run")
async def run(world, job, event=None):
    host, key = _host_of(world, job), f"request {world.reached['request']}"
    is_taken = world.scenario.has_one_place and any(each.worker for each in job.host.jobs)
    if job.waiting and job.pauses.end(world.clock.at):
        return False  # It would pass the paused run, and the model has one run for each job.
    if not (job.host.is_up or job.waiting):
        await _look(world, job.host.name)  # A verb would stay, to start what is in line.
    if is_taken or (not job.host.is_up and any(each.waiting for each in job.host.jobs)):
        return False
    world.reached["request"] += 1
    if job.ask(key):
        world.requests[job.name] = key
    launch = host.app.settings.catalogue.launch(world.names[job.name])
    return await host.app.runner.start(launch, Request("terminal", key))


@_on("repeat the request")
async def _repeat(world, job, event):
    if not (job.host.is_up and job.name in world.requests):
        return False
    app = _host_of(world, job).app
    launch = app.settings.catalogue.launch(world.names[job.name])
    return await app.runner.start(launch, Request("terminal", world.requests[job.name]))


@_on("cancel", "release", "lose the keeper")
async def _end(world, job, event):
    how = {"cancel": "cancelled", "release": "passed", "lose the keeper": "lost"}[event.kind]
    if not job.worker or (how == "lost" and not job.host.is_up):
        return False
    if how == "passed" and job.worker.mood != "hangs":
        return False
    if how == "cancelled":
        host = _host_of(world, job)
        run = await runs.by_number(host.store.read, world.keepers[job.name].run.number)
        await host.app.runner.cancel(run, "the operator")
    return await world.end(job, how)


@_on("speak")
async def _speak(world, job, event):
    return bool(job.worker) and job.speak()


# The operator


def _asker(world):
    world.reached["hold"] += 1
    return Asker("the operator", f"hold {world.reached['hold']}", [])


@_on("mute", "unmute")
async def _mute(world, target, event):
    now, is_a_host = world.clock.at, isinstance(target, str)
    own = world.model.hosts[target] if is_a_host else target
    store = world.hosts[target if is_a_host else target.host.name].store
    name = None if is_a_host else world.names[target.name]
    key = key_of_a_named_line(name) if name and target.plan.is_a_line else name
    scope = Scope(name, [key or EVERYTHING], [])
    if event.kind == "mute":
        own.mutes.hold(now, now + event.value)
        await control.mute(store, scope, event.value, _asker(world), now)
        return
    for subject in world.model.subjects:
        subject.be_unmuted(own)
    for each in (own, *own.jobs) if is_a_host else (own,):
        each.mutes.hold(now, now)
    await control.unmute(store, scope, _asker(world), now)


@_on("pause", "unpause")
async def _pause(world, job, event):
    if not job.plan.every:
        return False
    now, name, store = world.clock.at, world.names[job.name], _host_of(world, job).store
    job.pauses.hold(now, now + (event.value or 0))
    if event.kind == "pause":
        return await control.pause(store, Scope(name, [name], []), event.value, _asker(world), now)
    return await control.unpause(store, Scope(name, [name], []), _asker(world), now)


@_on("dismiss")
async def _dismiss(world, job, event):
    host = _host_of(world, job)
    if not job.host.is_up:
        await _look(world, host.name)
    if (status := await _status_of(world, job)) is None:
        return False
    job.dismiss()
    with suppress(Refusal):
        return await control.dismiss(host.store, status.problems, status.job, world.clock.at)
    return False


async def _status_of(world, job):
    """A cron line has none until it has come."""
    known = await jobs_of(_host_of(world, job).app)
    return next((each for each in known if each.name == world.names[job.name]), None)


@_on("look")
async def _look(world, name, event=None):
    """At the terminal, with the service down."""
    if world.model.hosts[name].is_up:
        return False
    for subject in world.model.subjects:
        subject.sum_up()
    for job in world.model.hosts[name].jobs:
        job.be_looked_at()
    return await world.inspector.check_the_views(name, every_view=True)


# The settings


@_on("rename")
async def _rename(world, job, event):
    was = world.names[job.name]
    world.names[job.name] = f"{job.name}-renamed" if was == job.name else job.name
    return await _host_of(world, job).adopt()


@_on("remove", "unschedule")
async def _remove(world, job, event):
    may_wait = job.waiting or (job.worker and (job.plan.retries or job.plan.cleans_up))
    if job.worker and event.kind == "remove" and (job.plan.is_a_line or "results" in job.open):
        return False
    if may_wait or not job.host.is_up or not (job.plan.every or event.kind == "remove"):
        return False
    if job.plan.is_a_line and (status := await _status_of(world, job)):
        await control.forget(_host_of(world, job).store, status, world.clock.at)
    job.remove() if event.kind == "remove" else job.unschedule()
    return await _host_of(world, job).adopt()


@_on("break the settings", "fix the settings")
async def _slip(world, name, event):
    host, file = world.hosts[name], world.model.files[name]
    if not host.loops:
        return False
    is_broken = event.kind == "break the settings"
    file.owe(file.begin("fault")) if is_broken else file.end("fault")
    complaint = SettingsBroken("line 3: a bracket is missing") if is_broken else None
    return await Reload(host.app, host.app.adopt)._report(complaint, {})


# The ledger


@_on("start work", "show evidence")
async def _work(world, name, event):
    ledger, work, checkpoint = (
        ledger_context(world.hosts[HOME].app),
        world.model.work,
        Checkpoint(CHECKPOINT),
    )
    if not work.host.is_up or (event.kind == "start work") == bool(world.reached["start work"]):
        return False
    proof = world.stage.folder / "work.txt"
    proof.write_text(
        "".join(f"def part{n}(): return {n}\n" for n in range(world.reached["proof"] + 1))
    )
    os.utime(proof, (world.clock.at, world.clock.at))
    world.reached["proof"] += 1
    evidence = [f"file:{proof}"]
    work.show_evidence()
    if event.kind == "start work":
        asked = NewEntry(
            "c1", "Main", "the site", "s1", checkpoint, "files", "ask", "w", evidence=evidence
        )
        return await operations.start(ledger, asked)
    return await operations.update(
        ledger, "w", Update("more", "active", checkpoint, evidence=evidence)
    )


# Wires


@_on("cut")
async def _cut(world, name, event):
    world.wires[name].is_cut = True


@_on("mend")
async def _mend(world, name, event=None):
    was_cut, world.wires[name].is_cut = world.wires[name].is_cut, False
    for host in world.hosts.values() if was_cut else ():
        host.wake("delivery", "mail", "link")
    return was_cut


@_on("lose an answer", "die in a send")
async def _mishap(world, name, event):
    world.wires[name].mishap = event.kind


@_on("delete the messages")
async def _delete(world, name, event):
    world.wires["telegram"].delete_all()


# Machines


@_on("die after a commit")
async def _doom(world, name, event):
    world.hosts[name].is_doomed = True


@_on("stop")
async def _stop(world, name, event):
    return world.model.hosts[name].is_up and await world.stop(name)


@_on("start")
async def _start(world, name, event=None):
    return not world.model.hosts[name].is_up and await world.start(name)


@_on("sleep")
async def _sleep(world, name, event):
    if any(job.worker and job.plan.is_a_line for job in world.model.jobs.values()):
        return False  # Its next time would start beside it.
    world.clock.at += event.value
    if world.model.hosts[name].is_up:
        world.model.hosts[name].awake_since = world.clock.at
    world.hosts[name].wake()
    return await world.settle(has_time_passed=True)


@_on("reboot")
async def _reboot(world, name, event):
    await world.stop(name)
    world.clock.boots += 1
    for job in world.model.jobs.values():
        if job.worker:
            await world.end(job, "lost")
    await world.start(name)


@_on("save")
async def _save(world, name, event):
    own = world.model.hosts[name]
    if not own.is_up or any(map(_has_more_to_start, own.jobs)):
        return False
    mutes = [(each, Spans([*span] for span in each.mutes)) for each in (own, *own.jobs)]
    world.saved[name] = (
        world.hosts[name].database.save(),
        mutes,
        world.clock.at,
        _untraced(world, own),
    )
    return True


@_on("restore")
async def _restore(world, name, event):
    """The database alone is put back. The runs' folders stay."""
    host, own = world.hosts[name], world.model.hosts[name]
    if name not in world.saved or any(map(_has_more_to_start, own.jobs)):
        return False
    saved, mutes, saved_at, untraced = world.saved.pop(name)
    if untraced != _untraced(world, own) or not own.is_up or world.reached["start work"]:
        return False
    is_behind = any(wire.is_cut or wire.failures for wire in world.wires.values())
    if is_behind or any(each.stale_since for each in world.model.hosts.values()):
        return False
    await world.stop(name)
    host.database.restore(saved)
    host.store.around_a_write = nullcontext  # As on a new connection.
    async with host.store.write() as tx:
        await marks.put(tx, "store", "is a snapshot", True)
    for each, spans in mutes:
        each.mutes = spans
    for job in own.jobs:
        job.be_restored()
    for reader in world.readers:
        reader.be_forgotten(saved_at)
    await host.open(looks_at_the_store=True)
    return await world.start(name)


def _has_more_to_start(job):
    return job.waiting or (job.worker and job.plan.cleans_up)


def _untraced(world, host):
    """What leaves no trace in a run's folder, and so is lost in a restore, as the manual says."""
    kinds = "dismiss", "rename", "remove", "unschedule", "run lost", "start work"
    others = [
        (each.began, each.ended, each.is_owed, len(each.failures))
        for subject in world.model.subjects
        for each in subject.truth.incidents
        if not each.failures or (host.name == HOME and subject.host is not host)
    ]
    return [world.reached[kind] for kind in kinds], others
