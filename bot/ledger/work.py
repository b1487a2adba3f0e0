"""The `work` verbs that keep the ledger. Those that supervise are in `work_supervision`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from actions.base import clock
from actions.base.refusal import Refusal
from actions.ledger import asks, commands, judge, rounds, selftest
from actions.ledger.asks import Checkpoint, Opening, Update
from actions.ledger.change import find
from actions.ledger.judge import Standing
from bot import records
from bot.app import App
from bot.ledger import pages, texts
from bot.ledger import records as work_records
from bot.terminal import panels
from bot.terminal.verb import Json, with_app
from store import ledger
from store.ledger import Entry

verbs = typer.Typer(
    name="work",
    rich_help_panel=panels.WORK,
    help="Keep a ledger of work that runvigil did not start, and supervise it.",
)


def text_option(help: str, metavar: str = "TEXT") -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


EntryId = Annotated[str, typer.Argument(metavar="ID", help="The ledger entry.")]
NoteOption = Annotated[str | None, text_option("What has happened.")]
SessionRef = Annotated[str | None, text_option("Where the work goes on.", "REF")]
CheckpointOption = Annotated[
    str | None, text_option("When evidence is due: 30m, or 2030-01-31T09:30.", "WHEN")
]
EvidenceOption = Annotated[
    list[str] | None,
    text_option("file:PATH, commit:SHA, run:ID, blocker:TEXT, a link or text. Repeatable."),
]
Watches = Annotated[
    list[str] | None,
    text_option(
        "git:DIR, file:GLOB, pid:N, run:ID, openclaw:KEY or action:NAME. Repeatable.", "WHAT"
    ),
]
StateOption = Annotated[str | None, text_option(f"{', '.join(asks.STATES)}.", "NAME")]


async def start(
    app: App,
    cycle: Annotated[str | None, text_option("What the work belongs to.")] = None,
    role: Annotated[str | None, text_option(f"{', '.join(asks.ROLES)}.", "NAME")] = None,
    target: Annotated[str | None, text_option("What is worked on, such as an issue.")] = None,
    session_ref: SessionRef = None,
    checkpoint: CheckpointOption = None,
    liveness_method: Annotated[str | None, text_option("How progress will show.")] = None,
    recovery_plan: Annotated[str | None, text_option("What to do if it stalls.")] = None,
    entry_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="A unique name.")
    ] = None,
    state: StateOption = None,
    evidence: EvidenceOption = None,
    note: NoteOption = None,
    watch: Watches = None,
    public: Annotated[bool, typer.Option("--public", help="Run on_stall if it stalls.")] = False,
    as_json: Json = False,
) -> int:
    """Record a piece of work, and print its id. The first seven options are required.

    Example: `runvigil work start --cycle Docs --role Development --target "site #41"
    --session-ref terminal --checkpoint 1h --liveness-method commits
    --recovery-plan "Take over" --watch git:.`
    """
    given = required(
        {
            "--cycle": cycle,
            "--role": role,
            "--target": target,
            "--session-ref": session_ref,
            "--checkpoint": checkpoint,
            "--liveness-method": liveness_method,
            "--recovery-plan": recovery_plan,
        }
    )
    cycle, role, target, session_ref, checkpoint, liveness_method, recovery_plan = given
    opening = Opening(
        *(cycle, role, target, session_ref),
        _checkpoint(app, checkpoint),
        *(liveness_method, recovery_plan),
        id=entry_id,
        state="active" if state is None else state,
        evidence=evidence or (),
        note=note,
        watches=watch or (),
        public=public,
    )
    entry = await commands.start(app.ledger, opening)
    if as_json:
        return await show(app, entry, as_json)
    print(entry.id)
    return 0


async def update(
    app: App,
    entry_id: EntryId,
    note: Annotated[str, text_option("What has happened.")],
    state: StateOption = None,
    checkpoint: CheckpointOption = None,
    session_ref: SessionRef = None,
    evidence: EvidenceOption = None,
    watch: Watches = None,
    event: Annotated[str | None, text_option("The kind of event to record.", "KIND")] = None,
    as_json: Json = False,
) -> int:
    """Add evidence or a note, or change the state.

    Example: `runvigil work update docs --evidence commit:1a2b3c4 --note "first draft"`
    """
    due = _new_checkpoint(app, checkpoint)
    asked = Update(note, state, due, session_ref, evidence or (), watch or (), event)
    return await show(app, await commands.update(app.ledger, entry_id, asked), as_json)


async def restart(
    app: App,
    entry_id: EntryId,
    checkpoint: CheckpointOption = None,
    session_ref: SessionRef = None,
    watch: Watches = None,
    note: NoteOption = None,
    as_json: Json = False,
) -> int:
    """Record a new attempt, with a new checkpoint. Refused while a watched worktree is dirty."""
    due = _new_checkpoint(app, checkpoint)
    asked = Update(note or "restarted", None, due, session_ref, watches=watch or ())
    return await show(app, await commands.restart(app.ledger, entry_id, asked), as_json)


async def take_over(
    app: App,
    entry_id: EntryId,
    checkpoint: CheckpointOption = None,
    session_ref: SessionRef = None,
    note: NoteOption = None,
    as_json: Json = False,
) -> int:
    """Record that the main session now has the work."""
    due = _new_checkpoint(app, checkpoint)
    asked = Update(note or "taken over by the main session", None, due, session_ref)
    return await show(app, await commands.take_over(app.ledger, entry_id, asked), as_json)


async def status(
    app: App,
    entry_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Only this.")] = None,
    open_only: Annotated[bool, typer.Option("--open-only", help="Leave out ended work.")] = False,
    as_json: Json = False,
) -> int:
    """List the entries, or show one with its evidence and events."""
    db = app.store.read
    standings = [s for s in await _standings(app, entry_id) if s.entry.is_open or not open_only]
    view = app.local_time()
    if as_json:
        records.show({"sessions": await work_records.sessions(app, standings)})
    elif entry_id is not None and standings:
        number = standings[0].entry.number
        pieces, events = await ledger.evidence(db, number), await ledger.events(db, number)
        print(pages.in_full(standings[0], pieces, events, view))
    else:
        standings.sort(key=lambda standing: (not standing.stall, not standing.entry.is_open))
        print(pages.listing(standings, view))
    return 0


async def report(app: App) -> int:
    """Print the ledger as Markdown, by state."""
    standings = await _standings(app, None)
    numbers = [standing.entry.number for standing in standings]
    evidence = {number: await ledger.evidence(app.store.read, number) for number in numbers}
    print(pages.report(standings, evidence, app.local_time()))
    return 0


async def self_test(app: App, as_json: Json = False) -> int:
    """Take an entry through a stall and a revival, in a throwaway ledger."""
    held = await selftest.hold(app.ledger)
    if as_json:
        records.show(records.command_status(all(held.values())) | {"checks": held})
    else:
        print(pages.self_test(held))
    return int(not all(held.values()))


def required(given: Mapping[str, Any]) -> list[Any]:
    """Name all that is missing at once, so that a caller needs only one more try."""
    if missing := [
        name for name, value in given.items() if value is None or not str(value).strip()
    ]:
        raise Refusal(f"Missing {', '.join(missing)}", "Add that, or see --help.")
    return list(given.values())


async def show(app: App, entry: Entry, as_json: bool) -> int:
    standing = judge.standing(entry, clock.now())
    if as_json:
        records.show({"sessions": await work_records.sessions(app, [standing])})
    else:
        print(texts.entry_line(standing, app.local_time()).text)
    return 0


async def _standings(app: App, entry_id: str | None) -> list[Standing]:
    async def entries() -> list[Entry]:
        db = app.store.read
        return await ledger.everything(db) if entry_id is None else [await find(db, entry_id)]

    await rounds.refresh(app.ledger, [entry for entry in await entries() if entry.is_open])
    return [judge.standing(entry, clock.now()) for entry in await entries()]


def _checkpoint(app: App, text: str) -> Checkpoint:
    return asks.checkpoint(text, app.settings.zone, clock.now().at)


def _new_checkpoint(app: App, text: str | None) -> Checkpoint | None:
    return None if text is None else _checkpoint(app, text)


for _verb in (start, update, status, report, restart, take_over, self_test):
    verbs.command(_verb.__name__.replace("_", "-"))(with_app(_verb))
