"""The fleet's wording: its machines, their silence, and what became of a request."""

from collections import Counter
from collections.abc import Mapping, Sequence

from actions.base.refusal import Refusal
from actions.fleet.packets import caution_kinds
from actions.fleet.requests import LIFETIME
from actions.fleet.view import FleetView, RemoteRun
from bot.texts import cautions, jobs, problems, runs
from bot.texts.message import Button, Line, Message, counted, dotted, inert, line, message, page
from bot.texts.paging import page_at
from bot.texts.times import LocalTime
from store.fleet import Fate, Forwarded, Machine

MACHINES = Button("Machines", ("machines",))
PROBLEM_STYLES = {
    "silent": problems.Style(
        "📡",
        "{count} machines are silent",
        "{count} machines are back",
        has_a_reason=False,
        have_one_cause=True,
        summary=lambda p, time: line(f" is {p.reason}: last seen {time.minute(p.since)}"),
        button=lambda problem: button(problem.name),
        list_button=MACHINES,
    )
}
FIRST_SETTINGS = """\
# This machine runs only what is registered here. Its hub may start what has remote = true.
#
# [actions.backup]
# command = ["./backup.sh"]
# cwd = "~/site"
# remote = true
# share_output = "tail"  # its last lines go to the hub and the chat; by default none do
"""
WITHOUT_A_BOT = """\
Its alerts reach no chat until it joins a fleet again, or has a bot of its own. For a bot:
runvigil init --force, copy your actions back from the settings that it saves, and restart serve."""

_PAGE = 10


def unknown_run(run: str, last_seen_at: float, view: LocalTime) -> Line:
    return line("❔ ", inert(run, 100), f" unknown: last seen {view.minute(last_seen_at)}")


def run_entry(run: RemoteRun, view: LocalTime) -> tuple[Line, Button]:
    word = f"{run.machine}:{run.run_id}"
    name, to_it = inert(word, 100), jobs.button_for(word, "status", word)
    if run.last_seen_at is not None:
        return unknown_run(word, run.last_seen_at, view), to_it
    if run.is_overdue:
        return line("⚠️ ", name, " overdue"), to_it
    if run.heartbeat_at is None:
        waits = line(" · waiting for ", inert(run.waiting_for, 60)) if run.waiting_for else None
        return line("⏳ ", name, " triggered", waits), to_it
    age = view.ago(min(run.heartbeat_at, view.now))
    return line("▶️ ", name, f" started · heartbeat {age}"), to_it


def summary(fleet: FleetView) -> str | None:
    online = fleet.size - len(fleet.unseen)
    return f"{online} of {counted(fleet.size, 'machine')} online" if fleet.size else None


def listing(
    known: Sequence[Machine], fleet: FleetView | None, view: LocalTime, skip: int
) -> Message:
    if not (known and fleet):
        return message(line("There are no machines yet. On the hub: runvigil fleet invite NAME"))
    unseen = {each.name for each in fleet.unseen}
    known = sorted(known, key=lambda each: each.name not in unseen or each.sleeps)
    head = line(summary(fleet) or "No machine has joined yet")
    listed = page_at(
        skip, known, lambda each: machine(each, fleet, view), ["machines"], most=_PAGE, above=[head]
    )
    joined = [button(each.name) for each in listed.shown if not each.invitation]
    return message(*listed.lines, buttons=[*joined, *listed.turns])


def machine(known: Machine, fleet: FleetView, view: LocalTime) -> Line:
    name, seen = known.name, _last_seen(known, view)
    if known.invitation:
        return line(f"▫️ {name} is invited until {view.minute(known.invited_until or view.now)}")
    if not known.version:
        return line(f"📡 {name} has joined, and its service has not been heard yet")
    if any(each.name == name for each in fleet.unseen):
        how = "asleep" if known.sleeps else "silent" if known.is_silent else "out of reach"
        return line("💤" if known.sleeps else "📡", f" {name} is {how}: {seen}")
    own = [problem for problem in fleet.problems if problem.machine == name]
    going = sum(run.machine == name and run.state == "started" for run in fleet.runs)
    icon = "❌" if any(each.kind == "failing" for each in own) else "⚠️" if own else "🟢"
    holds = Counter(hold.state for hold in fleet.quiet if hold.machine == name)
    parts = (
        counted(len(own), "problem") if own else None,
        f"{going} running" if going else None,
        *(f"{count} {how}" for how, count in holds.items()),
    )
    return dotted(f"{icon} {name} online", *parts) or line(name)


def out_of_reach(known: Machine, request: Forwarded, fleet: FleetView, view: LocalTime) -> Message:
    """A look gets what was last known, since by the machine's answer it will be out of date."""
    head = line("📡 ", unreachable(known, view))
    if not request.only_looks:
        until = view.minute(request.asked_at + LIFETIME)
        return message(head, line(_asked(request), f" waits for it until {until}, and no longer."))
    if request.wish.get("words", ["status"])[0] not in ("status", "check"):
        return message(head, line("Ask again when it is back."))
    then = known.last_seen_at or view.now
    going = [line("❔ ", inert(f"{r.machine}:{r.run_id}", 100), " unknown") for r in fleet.runs]
    wrong = [problems.entry(problem, view) for problem in fleet.problems if problem.machine]
    about = line(f"As of {view.minute(then)}:") if going or wrong else None
    return message(*page([head, about], [*going, *wrong]).lines)


def unreachable(known: Machine, view: LocalTime) -> str:
    return f"{known.name} cannot be reached: {_last_seen(known, view)}"


def waiting_for(known: Machine, view: LocalTime) -> Line:
    return line(f"{known.name} cannot be reached ({_last_seen(known, view)}). Still waiting.")


def remote_record(record: Mapping[str, object]) -> Line:
    state, why = str(record.get("state")), record.get("failure_reason") or record.get("waiting_for")
    joint = " · waiting for " if state == "triggered" else ": "
    more = line(joint, inert(str(why), 300)) if why else None
    kinds = caution_kinds(record)
    icon = cautions.ICON if kinds and state == "completed" else runs.ICONS.get(state, "❔")
    named = inert(f"{record.get('run_id')} {state}")
    return line(f"{icon} ", named, cautions.in_brackets(kinds), more)


def fate(request: Forwarded, told: Fate) -> Message:
    icon, what, advice = _fate(request, told)
    to_it = button(request.machine) if told in ("in doubt", "unknown") else None
    return message(line(icon, what), line(advice) if advice else None, buttons=[to_it])


def refusal_of(request: Forwarded) -> Refusal:
    """For a terminal, of a request that has had no answer."""
    _, what, advice = _fate(request, request.state)
    return Refusal(what.text, advice)


def _fate(request: Forwarded, told: Fate) -> tuple[str, Line, str]:
    name, asked = request.machine, _asked(request)
    match told:
        case "expired":
            what = line(asked, f" was not started: {name} was not reached in time")
            return "⌛ ", what, "It will not start later. Ask again if you still want it."
        case "declined":
            why = (request.answer or {}).get("text") or ""
            return "⚠️ ", line(f"{name} did not take ", asked, ": ", inert(why, 200)), ""
        case "in doubt" | "unknown":
            what = line(f"{name} was lost while it took ", asked, ", which may have started")
            return "❔ ", what, "It will not start later."
    return "", line(f"{name} was reached, and got ", asked, "."), ""


def _asked(request: Forwarded) -> Line:
    words = request.wish.get("words")
    return line(inert(" ".join(words), 80)) if words else line("that button's request")


def _last_seen(known: Machine, view: LocalTime) -> str:
    if not known.version:
        return "its service has not been heard yet"
    at = known.last_seen_at or view.now
    return f"last seen {view.minute(at)}, {view.ago(min(at, view.now))}"


def button(name: str) -> Button:
    return Button(name, ("status", f"{name}:"))
