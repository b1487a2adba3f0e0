"""What `relay` and `openclaw verify` say at the terminal, and what `verify` says to the agents."""

from actions.base.durations import worded
from actions.catalogue.checks import Diagnosis
from actions.kinds.relay.route import Route
from bot.texts.message import counted
from store.runs import Run

SLOW_SECONDS = 5
QUICK_QUESTION = "This is a test of the link between us. Use no tool, and answer: received."
SLOW_QUESTION = (
    f"This is a test of a slow answer. Run the command `sleep {SLOW_SECONDS}`, then answer: done."
)

NO_PAIRS = Diagnosis(
    "error", "No two agents are linked", "Link some: runvigil openclaw link AGENT AGENT"
)


def acknowledgement(run: Run, route: Route, is_new: bool, is_awaited: bool) -> str:
    if is_new:
        state = f"{run.run_id} started: a message for {route.target}, tagged {route.tag}."
    else:
        state = f"{run.run_id} has this message for {route.target} already. Nothing new was sent."
    if is_awaited:
        return state
    if route.reply_to:
        return f"{state} Its result will come to {route.reply_to}. Do not poll or send it again."
    return f"{state} For its result: runvigil log {run.run_id} --follow"


def result(run: Run, reply: str | None) -> str:
    ending = ": ".join(filter(None, [f"{run.run_id} {run.state}", run.failure_reason]))
    return reply if reply and run.state == "completed" else "\n".join(filter(None, [reply, ending]))


def cost(pairs: int, probes: int) -> str:
    """A slow answer takes a call to run its command, one to answer, and one for its result."""
    parts = [f"{pairs} for the linked pairs", "3 for a slow answer"] if pairs else []
    parts += [f"{probes} for the probes"] if probes else []
    calls = counted(pairs + 3 * bool(pairs) + probes, "model call")
    return f"This will spend about {calls}{': ' if parts else ''}{', '.join(parts)}."


def answered(route: Route, run: Run) -> Diagnosis:
    took = worded((run.completed_at or run.triggered_at) - run.triggered_at)
    return Diagnosis("ok", f"{_pair(route)}: arrived as {route.tag}, and was answered in {took}")


def unanswered(route: Route, run: Run) -> Diagnosis:
    remedy = f"Fix that, then verify again. See: runvigil log {run.run_id}"
    return Diagnosis("error", f"{_pair(route)}: {run.failure_reason or run.state}", remedy)


def not_seen(route: Route, what: str, session: str) -> Diagnosis:
    text = f"{_pair(route)}: {what} is not in {session}"
    return Diagnosis("error", text, "See the gateway's log.")


def slowly_answered(route: Route, run: Run) -> Diagnosis:
    acknowledged = (run.started_at or 0) - run.triggered_at
    ended = (run.completed_at or 0) - run.triggered_at
    text = (
        f"{_pair(route)}: acknowledged in {worded(acknowledged)},"
        f" and its result reached {route.sender} in {worded(ended)}"
    )
    if ended >= SLOW_SECONDS:
        return Diagnosis("ok", text)
    remedy = f"To try a slow answer, let {route.target} run commands."
    return Diagnosis("warning", f"{text}, so {route.target} did not wait as asked", remedy)


def probed(agent: str, statuses: list[tuple[str, str]]) -> Diagnosis:
    listed = ", ".join(f"{model} {status}" for model, status in statuses)
    if {status for _, status in statuses} == {"ok"}:
        return Diagnosis("ok", f"{agent}: {listed}")
    remedy = f"Check its provider and key: openclaw models status --agent {agent}"
    return Diagnosis("error", f"{agent}: {listed or 'it has no model to probe'}", remedy)


NOT_PROBED = Diagnosis(
    "warning",
    "OpenClaw probes no model while its gateway runs",
    "If an agent does not answer, stop the gateway and run this again.",
)


def probe_not_understood(agent: str) -> Diagnosis:
    remedy = f"Run it yourself: openclaw models status --probe --agent {agent}"
    return Diagnosis("error", f"{agent}: the probe gave no result", remedy)


def _pair(route: Route) -> str:
    return f"{route.sender} → {route.target}"
