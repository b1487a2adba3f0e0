"""`runvigil fleet`: one bot for many machines."""

import sys
from typing import Annotated

import typer

from actions.base import atomic, clock
from actions.base.refusal import Refusal
from actions.fleet import invitation, membership, roster, view
from actions.runs import service_lock
from bot import records
from bot.app import App
from bot.commands import panels
from bot.fleet import texts
from bot.fleet.settings import Fleet, FleetSettings, check_extra
from bot.fleet.views import fleet_of
from bot.settings import last_good, loading
from bot.terminal.verb import Json, note_in_audit, with_app
from bot.texts.times import rfc3339
from store import fleet as stored

verbs = typer.Typer(name="fleet", rich_help_panel=panels.FLEET, help="One bot for many machines.")

MachineName = Annotated[str, typer.Argument(metavar="NAME")]


async def invite(
    app: App,
    name: MachineName,
    sleeps: Annotated[bool, typer.Option("--sleeps", help="Its silence is no alert.")] = False,
) -> int:
    """On the hub: print an invitation, which is good once and for an hour.

    Example: `runvigil fleet invite web1 | ssh web1 runvigil fleet join -`
    """
    settings = _of_the_hub(app)
    check_extra()
    from bot.fleet import joining

    made = await joining.invite(app, settings, name, sleeps)
    await note_in_audit(app, f"fleet invite {name}", "invited")
    if not await joining.is_in_force(app):
        _note("The hub's server is not up, so nobody can join yet. See: runvigil doctor")
    print(made, flush=True)
    if sys.stdout.isatty():
        _note(f"On {name}, within an hour: runvigil fleet join THAT")
    return 0


async def join(app: App, given: Annotated[str, typer.Argument(metavar="INVITATION")]) -> int:
    """On a machine: join the hub that made the invitation. With `-`, read it from stdin."""
    check_extra()
    from bot.fleet import joining

    if app.settings.of(FleetSettings).fleet:
        raise Refusal("This is a hub", "To join another, remove [fleet] from its settings.")
    if membership.exists(app.store.folder):
        raise Refusal("This machine is in a fleet already", "First: runvigil fleet leave")
    text = sys.stdin.buffer.read(10_000).decode(errors="replace") if given == "-" else given
    own = await joining.join(app.store.folder, invitation.read(text))
    if (file := app.settings.file) is None:  # The service's unit names the file.
        (file := loading.locate(None)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        atomic.write(file, texts.FIRST_SETTINGS.encode())
    await note_in_audit(app, "fleet join", f"joined as {own.name}")
    is_served = service_lock.is_served(app.store.folder)
    step = "Restart runvigil serve" if is_served else "Now: runvigil service --install"
    print(f"Joined as {own.name}. Its actions go in {file}\n{step}")
    if app.settings.telegram.token:
        _note("This machine's own bot will then be silent: the hub's speaks for it.")
    return 0


async def show_list(app: App, as_json: Json = False) -> int:
    """On the hub: list the machines."""
    settings, now = _of_the_hub(app), clock.now().at
    everything = await stored.machines(app.store.read)
    known = [each for each in everything if (each.invited_until or now) >= now]
    if as_json:
        listed = [
            {
                "name": machine.name,
                "state": view.state_of(machine, now, settings.silent_after),
                "last_seen_at": rfc3339(machine.last_seen_at),
                "version": machine.version,
                "sleeps": machine.sleeps,
            }
            for machine in known
        ]
        records.show({"machines": listed})
    elif fleet := await fleet_of(app):
        lines = [texts.machine(each, fleet, app.local_time()).text for each in known]
        print(
            "\n".join(lines) or "There are no machines yet. Invite one: runvigil fleet invite NAME"
        )
    return 0


async def remove(app: App, name: MachineName) -> int:
    """On the hub: shut a machine out at once, or withdraw its invitation."""
    _of_the_hub(app)
    check_extra()
    from bot.fleet import joining

    async with app.store.write() as tx:
        machine = await roster.remove(tx, name, clock.now().at)
    await note_in_audit(app, f"fleet remove {machine.name}", "removed")
    await joining.is_in_force(app)
    if machine.invitation:
        print(f"The invitation for {machine.name} is withdrawn.")
    else:
        print(f"{machine.name} is removed. Its runs and schedules go on there.")
    return 0


async def leave(app: App) -> int:
    """On a machine: leave the fleet, and delete its credentials."""
    check_extra()
    from bot.fleet import joining

    if app.settings.of(FleetSettings).fleet and not membership.exists(app.store.folder):
        raise Refusal("This is the hub", "To shut a machine out: runvigil fleet remove NAME")
    own = membership.read(app.store.folder)
    if not await joining.leave(app.store.folder, own):
        _note(f"The hub could not be told. There: runvigil fleet remove {own.name}")
    await note_in_audit(app, "fleet leave", "left")
    print("This machine has left its fleet.")
    if app.settings.telegram.token:
        print("For its own bot to speak again, restart runvigil serve.")
    else:
        print(texts.WITHOUT_A_BOT)
    return 0


def _of_the_hub(app: App) -> Fleet:
    if app.settings.front:
        raise Refusal("This is a machine of a fleet, and not its hub", "Run that on the hub.")
    if (table := app.settings.of(FleetSettings).fleet) is None:
        remedy = 'Add [fleet] to the settings, with address = "HOST:4650".'
        raise Refusal("This is no hub", remedy)
    return table


def _note(text: str) -> None:
    print(text, file=sys.stderr)


verbs.command("invite")(with_app(invite))
verbs.command("join")(with_app(join, load=last_good.as_written))
verbs.command("list")(with_app(show_list))
verbs.command("remove")(with_app(remove))
verbs.command("leave")(with_app(leave))
