"""Claude Code. Its API errors have the subtype "success", and a result need not be its last."""

import json
import re
from collections.abc import Iterator

from actions.agents.agent.adapter import Adapter, Call, StreamEvent, StreamState, option
from actions.agents.agent.spending import Amounts, SessionLog, are_amounts
from store.cause import Cause

_READS = ("Read", "Grep", "Glob")
_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_DELEGATES = ("Agent", "Task")
# Unless they are allowed by name, the reading tools are refused outside cwd.
_ACCESS = {
    "read-only": "--permission-mode dontAsk --allowedTools {reads} --tools {reads}",
    "exec": "--permission-mode dontAsk --tools {reads},Bash --allowedTools Bash,{reads}",
    "write": "--permission-mode acceptEdits --allowedTools Bash,{reads}",
}
_STEPS = {
    "Bash": "running a command",
    **dict.fromkeys(_EDITS, "editing files"),
    **dict.fromkeys(_READS, "reading files"),
}
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_LOGGED_TOKENS = {
    "input_tokens": ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens"),
    "output_tokens": ("outputTokens",),
}
_RESTORES_TOTALS_FROM = (2, 1, 277)


def _arguments(call: Call) -> list[str]:
    return [
        *("-p", "--output-format", "stream-json", "--verbose"),
        *_ACCESS[call.access].format(reads=",".join(_READS)).split(),
        *option("--model", call.model),
        *option("--json-schema", call.schema and call.schema.read_text()),
        *option("--resume", call.session),
        *call.extra_args,
    ]


def _read(event: StreamEvent, state: StreamState) -> Iterator[str]:
    is_its_own = not (event.get("parent_tool_use_id") or event.get("agent_id"))
    match event:
        case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
            shown = [text for block in blocks for text in _block(block, state)]
            yield from shown if is_its_own else (f"sub-agent: {text}" for text in shown)
            if is_its_own and event["type"] == "assistant":
                _speech(event["message"], state)
        case {"type": "system", "subtype": "permission_denied"}:
            _refusal(event, state)
        case _ if not is_its_own:
            pass
        case {"type": "system", "subtype": "init", "session_id": str(session)}:
            state.session_id, state.model = session, str(event.get("model") or "") or None
            state.is_over = False
            state.take_step("thinking")
            _version(str(event.get("claude_code_version")), state)
        case {"type": "system", "subtype": "api_retry"}:
            state.retry(why := f"{event.get('error')} (HTTP {event.get('error_status')})")
            yield f"retrying: {why}"
        case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
            _allowance(info, state)
        case {"type": "system", "subtype": "background_tasks_changed", "tasks": list(tasks)}:
            _tasks(tasks, state)
        case {"type": "system", "subtype": "task_notification", "status": "stopped"}:
            state.lost_a_task = True
        case {"type": "result", "num_turns": 0, "is_error": False} if not event.get("result"):
            pass  # A resumed session first closes the tasks that were stopped with it.
        case {"type": "result"}:
            _result(event, state)


def _version(version: str, state: StreamState) -> None:
    """Start from zero, once, for a version that does not restore a session's totals."""
    parts = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    is_older = parts and tuple(map(int, parts.groups())) < _RESTORES_TOTALS_FROM
    if is_older and not state.forgets_totals:
        state.forgets_totals, state.spending.totals = True, {}


def _block(block: object, state: StreamState) -> Iterator[str]:
    match block:
        case {"type": "text", "text": str(text)}:
            state.take_step("writing")
            yield text
        case {"type": "tool_use", "name": str(tool), "input": dict(given), **rest}:
            state.take_step(_STEPS.get(tool, "using a tool"))
            if tool not in (*_READS, *_DELEGATES):
                state.tool_calls.add(str(rest.get("id")))
            subject = given.get("command") or given.get("file_path")
            yield f"{tool}: {subject or json.dumps(given, ensure_ascii=False)}"
        case {"type": "tool_result", "content": str(output)}:
            state.take_step("thinking")
            yield output


def _speech(message: StreamEvent, state: StreamState) -> None:
    if message.get("model") == "<synthetic>":  # The program's words, such as an API error.
        return
    state.is_over, state.was_served = False, True
    for block in message["content"]:
        match block:
            case {"type": "text", "text": str(text)} if text.strip():
                state.answer = text


def _tasks(tasks: list[object], state: StreamState) -> None:
    state.background_commands, state.has_other_tasks = [], False
    for task in tasks:
        match task:
            case {"task_type": "local_bash", "description": str(description)}:
                state.background_commands.append(description)
            case _:
                state.has_other_tasks = True


def _allowance(info: StreamEvent, state: StreamState) -> None:
    """Note a subscription's usage limit, unless paid extra usage carries the agent past it."""
    state.limit = state.resets_at = None
    if info.get("status") == "rejected" and not info.get("isUsingOverage"):
        reset = info.get("resetsAt")
        state.limit = Cause.USAGE_LIMIT
        state.resets_at = reset if isinstance(reset, int | float) else None


def _refusal(denial: object, state: StreamState) -> None:
    match denial:
        case {"tool_name": str(tool), **rest}:
            state.refused[tool] = None
            state.tool_calls.discard(str(rest.get("tool_use_id")))
            if tool in (*_EDITS, "Bash"):
                state.failed_write = tool


def _result(event: StreamEvent, state: StreamState) -> None:
    state.is_over, state.awaits_tasks, state.lost_a_task = True, state.has_tasks, False
    if state.has_tasks:
        state.take_step("waiting for a background task")
    text, state.error = str(event.get("result") or ""), None
    if event.get("is_error") is not False:
        state.error = text or "; ".join(map(str, event.get("errors") or ["no reason given"]))
    elif (structured := event.get("structured_output")) is not None:
        state.answer = json.dumps(structured, ensure_ascii=False)
    elif text.strip():
        state.answer = text
    for denial in event.get("permission_denials") or ():
        _refusal(denial, state)
    # The tokens are this turn's alone, but the cost is already the session's total.
    match event.get("usage"):
        case {"output_tokens": int(written), **rest} if are_amounts(written):
            state.spending.add(input_tokens=_sum(rest, _INPUT_TOKENS), output_tokens=written)
    match event.get("total_cost_usd"):
        case int(cost) | float(cost) if are_amounts(cost):
            state.spending.reach(cost_usd=cost)


def _sum(usage: object, names: tuple[str, ...]) -> int:
    counts = map(usage.get, names) if isinstance(usage, dict) else ()
    return sum(count for count in counts if isinstance(count, int) and are_amounts(count))


def _logged_totals(line: object) -> Amounts:
    match line:
        case {"type": "cost-state", "totalCostUSD": cost, "modelUsage": dict(models)}:
            tokens = {
                kind: sum(_sum(usage, names) for usage in models.values())
                for kind, names in _LOGGED_TOKENS.items()
            }
            return {"cost_usd": cost, **tokens} if are_amounts(cost) else {}
    return {}


ADAPTER = Adapter(
    "claude",
    _arguments,
    _read,
    session_log=SessionLog(
        "CLAUDE_CONFIG_DIR", "~/.claude", "projects/*/{}.jsonl", b'"cost-state"', _logged_totals
    ),
    help_arguments=("--help",),
    relies_on=(
        *("-p", "--output-format", "stream-json", "--verbose"),
        *("--model", "--json-schema", "--resume"),
        *("--permission-mode", "dontAsk", "acceptEdits", "--tools", "--allowedTools"),
    ),
)
