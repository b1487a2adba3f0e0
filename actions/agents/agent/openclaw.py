"""OpenClaw. It prints one object at its end, and has no flag for access or for resuming."""

from collections.abc import Iterator

from actions.agents.agent.adapter import Adapter, Call, StreamEvent, StreamState, option
from actions.agents.agent.spending import are_amounts

_WRITES = ("write", "edit", "apply_patch")


def _arguments(call: Call) -> list[str]:
    return [
        *("agent", "exec", "--message-file", "-", "--json", "--cwd", str(call.cwd)),
        *("--timeout", "0"),  # The keeper holds the deadline. Its own would come at ten minutes.
        *option("--model", call.model),
        *call.extra_args,
    ]


def _read(event: StreamEvent, state: StreamState) -> Iterator[str]:
    state.is_over = True
    state.answer = str(event.get("final") or "")
    state.model, state.session_id = (
        str(event.get(k) or "") or None for k in ("model", "sessionId")
    )
    match event:
        case {"ok": True, "status": "ok"}:
            yield state.answer
        case {"error": {"message": str(message)}} if message:
            state.error = message
        case _:
            state.error = f"its status is {event.get('status')}"
    match summary := event.get("toolSummary"):
        case {"tools": list(tools)}:
            state.tool_calls = set(map(str, tools)) - {"read"}
    match summary:
        case {"unresolvedError": {"toolName": str(tool)}}:
            # Any tool's last failure, such as a missing file: it does not mean a refusal.
            state.failed_write = tool if tool in _WRITES else None
            yield f"warning: a call of {tool} failed"
    match event.get("usage"):
        case {"input": int(read), "output": int(written), **rest} if are_amounts(read, written):
            state.spending.add(input_tokens=read, output_tokens=written)
            match rest.get("cost"):
                case {"total": int(cost) | float(cost)} if are_amounts(cost):
                    state.spending.add(cost_usd=cost)


ADAPTER = Adapter(
    "openclaw",
    _arguments,
    _read,
    help_arguments=("agent", "exec", "--help"),
    relies_on=("--message-file", "--json", "--cwd", "--timeout", "--model"),
    can_resume=False,
    event_key="ok",
    indents=True,
)
