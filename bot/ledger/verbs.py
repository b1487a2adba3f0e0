"""The ledger's verbs: those under `work`, and `hook`."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, get_args

import typer

from actions.base import clock
from actions.base.durations import MINUTE
from actions.base.refusal import Refusal
from actions.ledger import dispatcher, judge, operations, polling, requests, selftest
from actions.ledger.changes import find
from actions.ledger.judge import Standing
from actions.ledger.message_parser import NewPromise
from actions.ledger.requests import Checkpoint, NewEntry, Update
from actions.runs import service_lock
from bot import records
from bot.app import App
from bot.commands import panels
from bot.ledger import hook, nudges, terminal_texts, texts
from bot.ledger.views import ledger_context, ledger_record
from bot.terminal.verb import Json, duration_option, with_app
from store import ledger
from store.ledger import Entry, Mode, ProgressKind

CHECK_EVERY = 10 * MINUTE


def _text_option(help: str, metavar: str = "TEXT") -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


EntryId = Annotated[str, typer.Argument(metavar="ID", help="The ledger entry.")]
NoteOption = Annotated[str | None, _text_option("What has happened.")]
SessionRef = Annotated[str | None, _text_option("Where the work goes on.", "REF")]
CheckpointOption = Annotated[
    str | None, _text_option("When evidence is due: 30m, or 2030-01-31T09:30.", "WHEN")
]
EvidenceOption = Annotated[
    list[str] | None,
    _text_option("file:PATH, commit:SHA, run:ID, blocker:TEXT, a link or text. Repeatable."),
]
Watches = Annotated[
    list[str] | None,
    _text_option(
        "git:DIR, file:GLOB, pid:N, run:ID, openclaw:KEY or action:NAME. Repeatable.", "WHAT"
    ),
]
StateOption = Annotated[str | None, _text_option(f"{', '.join(requests.STATES)}.", "NAME")]


async def start(
    app: App,
    cycle: Annotated[str | None, _text_option("What the work belongs to.")] = None,
    role: Annotated[str | None, _text_option(f"{', '.join(requests.ROLES)}.", "NAME")] = None,
    target: Annotated[str | None, _text_option("What is worked on, such as an issue.")] = None,
    session_ref: SessionRef = None,
    checkpoint: CheckpointOption = None,
    liveness_method: Annotated[str | None, _text_option("How progress will show.")] = None,
    recovery_plan: Annotated[str | None, _text_option("What to do if it stalls.")] = None,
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
    given = _required(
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
    opening = NewEntry(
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
    entry = await operations.start(ledger_context(app), opening)
    if as_json:
        return await _show(app, entry, as_json)
    print(entry.id)
    return 0


async def update(
    app: App,
    entry_id: EntryId,
    note: Annotated[str, _text_option("What has happened.")],
    state: StateOption = None,
    checkpoint: CheckpointOption = None,
    session_ref: SessionRef = None,
    evidence: EvidenceOption = None,
    watch: Watches = None,
    event: Annotated[str | None, _text_option("The kind of event to record.", "KIND")] = None,
    as_json: Json = False,
) -> int:
    """Add evidence or a note, or change the state.

    Example: `runvigil work update docs --evidence commit:1a2b3c4 --note "first draft"`
    """
    due = _new_checkpoint(app, checkpoint)
    asked = Update(note, state, due, session_ref, evidence or (), watch or (), event)
    return await _show(app, await operations.update(ledger_context(app), entry_id, asked), as_json)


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
    return await _show(app, await operations.restart(ledger_context(app), entry_id, asked), as_json)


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
    entry = await operations.take_over(ledger_context(app), entry_id, asked)
    return await _show(app, entry, as_json)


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
        records.show(await ledger_record(app, standings))
    elif entry_id is not None and standings:
        number = standings[0].entry.number
        pieces, events = await ledger.evidence(db, number), await ledger.events(db, number)
        print(terminal_texts.in_full(standings[0], pieces, events, view))
    else:
        standings.sort(key=lambda standing: (not standing.stall, not standing.entry.is_open))
        print(terminal_texts.listing(standings, view))
    return 0


async def report(app: App) -> int:
    """Print the ledger as Markdown, by state."""
    standings = await _standings(app, None)
    numbers = [standing.entry.number for standing in standings]
    evidence = {number: await ledger.evidence(app.store.read, number) for number in numbers}
    print(terminal_texts.report(standings, evidence, app.local_time()))
    return 0


async def self_test(app: App, as_json: Json = False) -> int:
    """Take an entry through a stall and a revival, in a throwaway ledger."""
    held = await selftest.run(ledger_context(app))
    if as_json:
        records.show(records.command_status(all(held.values())) | {"checks": held})
    else:
        print(terminal_texts.self_test(held))
    return int(not all(held.values()))


async def supervise(
    app: App,
    entry_id: Annotated[str | None, typer.Argument(metavar="ID", help="The ledger entry.")] = None,
    more_progress: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="KIND")] = None,
    mode: Annotated[str | None, _text_option("When to check.", "every|eta|hybrid")] = None,
    progress: Annotated[
        list[str] | None,
        _text_option(f"What counts: {', '.join(get_args(ProgressKind))}.", "KIND…"),
    ] = None,
    escalate_after: Annotated[
        int | None, typer.Option(min=1, max=1000, metavar="N", help="Stagnant checks to bear.")
    ] = None,
    every: Annotated[float | None, duration_option("Between checks: 10m by default.")] = None,
    nudge: Annotated[str | None, _text_option("The action that gets nudges.", "ACTION")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the supervision.")] = False,
    as_json: Json = False,
) -> int:
    """Have the service check an entry for progress, nudge its agent, and tell you if that fails.

    Example: `runvigil work supervise docs --mode hybrid --progress file --escalate-after 3`
    """
    if stop:
        [target] = _required({"the target (ID)": entry_id})
        entry = await operations.stop_supervising(ledger_context(app), target)
        return await _show(app, entry, as_json)
    words = " ".join([*progress, *(more_progress or ())] if progress else ()).replace(",", " ")
    target, when, _, threshold = _required(
        {
            "the target (ID)": entry_id,
            "the mode (--mode)": mode,
            "what counts as progress (--progress)": words,
            "the threshold (--escalate-after)": escalate_after,
        }
    )
    kinds = [
        requests.one_of(word, get_args(ProgressKind), "kind of progress") for word in words.split()
    ]
    when = requests.one_of(when, get_args(Mode), "mode")
    entry = await operations.supervise(
        ledger_context(app), target, when, kinds, threshold, every or CHECK_EVERY, nudge
    )
    if not service_lock.is_served(app.store.folder):
        print(terminal_texts.UNSERVED, file=sys.stderr)
    return await _show(app, entry, as_json)


async def look(app: App, entry_id: EntryId, as_json: Json = False) -> int:
    """Make one check now. It counts, and nudges, like one of the service's."""
    found = await polling.check_now(ledger_context(app), entry_id)
    entry, settings = await find(app.store.read, entry_id), app.settings
    own = [each for each in await ledger.dispatches(app.store.read) if each.entry == entry.number]
    await dispatcher.run(ledger_context(app), partial(nudges.word_dispatch, settings), own)
    line = nudges.nudge(entry.id, found.at, found.code, found.finding, settings)
    if as_json:
        records.show({"code": found.code, "line": line, "evidence": found.evidence})
    else:
        print(line, *found.evidence, sep="\n")
    return 0


async def promise(
    app: App,
    entry_id: EntryId,
    goal: Annotated[str | None, _text_option("The next step.")] = None,
    deliverable: Annotated[str | None, _text_option("What will show that it is done.")] = None,
    eta: Annotated[float | None, duration_option("10m by default, and 20m at most.")] = None,
    reason: Annotated[str | None, _text_option("Why it takes longer than the default.")] = None,
    as_json: Json = False,
) -> int:
    """Promise a deliverable. There are no nudges until it is due."""
    goal, deliverable = _required({"--goal": goal, "--deliverable": deliverable})
    promised = NewPromise(goal, deliverable, eta, reason)
    entry = await operations.promise(ledger_context(app), entry_id, promised)
    return await _show(app, entry, as_json)


def _required(given: Mapping[str, Any]) -> list[Any]:
    """Name all that is missing at once, so that a caller needs only one more try."""
    if missing := [
        name for name, value in given.items() if value is None or not str(value).strip()
    ]:
        raise Refusal(f"Missing {', '.join(missing)}", "Add that, or see --help.")
    return list(given.values())


async def _show(app: App, entry: Entry, as_json: bool) -> int:
    standing = judge.standing(entry, clock.now())
    if as_json:
        records.show(await ledger_record(app, [standing]))
    else:
        print(texts.entry_line(standing, app.local_time()).text)
    return 0


async def _standings(app: App, entry_id: str | None) -> list[Standing]:
    async def entries() -> list[Entry]:
        db = app.store.read
        return await ledger.everything(db) if entry_id is None else [await find(db, entry_id)]

    await polling.refresh(ledger_context(app), [each for each in await entries() if each.is_open])
    return [judge.standing(entry, clock.now()) for entry in await entries()]


def _checkpoint(app: App, text: str) -> Checkpoint:
    return requests.checkpoint(text, app.settings.zone, clock.now().at)


def _new_checkpoint(app: App, text: str | None) -> Checkpoint | None:
    return None if text is None else _checkpoint(app, text)


_work = typer.Typer(help="Keep a ledger of work that runvigil did not start, and supervise it.")
for _verb in (start, update, status, report, restart, take_over, self_test):
    _work.command(_verb.__name__.replace("_", "-"))(with_app(_verb))
_work.command("supervise", rich_help_panel=panels.SUPERVISION)(with_app(supervise))
_work.command("look", rich_help_panel=panels.SUPERVISION)(with_app(look))
_work.command("promise", rich_help_panel=panels.SUPERVISION)(with_app(promise))

verbs = typer.Typer()
verbs.add_typer(_work, name="work", rich_help_panel=panels.WORK)
verbs.command(rich_help_panel=panels.WORK)(hook.hook)
