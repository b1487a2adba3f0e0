"""Codex. Only `turn.completed` and `turn.failed` count: errors also occur in runs that succeed."""

import json
from collections.abc import Iterator

from actions.agents.agent.adapter import Adapter, Call, StreamEvent, StreamState, option
from actions.agents.agent.spending import Amounts, SessionLog, are_amounts

_STEPS = {
    "command_execution": "running a command",
    "file_change": "editing files",
    "reasoning": "thinking",
    "agent_message": "writing",
    "web_search": "searching the web",
}


def _arguments(call: Call) -> list[str]:
    return [
        *("exec", "--json", "--skip-git-repo-check"),
        *_config('approval_policy="never"'),  # Nobody is there to be asked.
        *_sandbox(call),
        *option("-m", call.model),
        *option("--output-schema", call.schema),
        *call.extra_args,
        *option("resume", call.session),
        "-",
    ]


def _sandbox(call: Call) -> list[str]:
    if call.access != "exec":
        return ["-s", "workspace-write" if call.access == "write" else "read-only"]
    # Test suites need a temporary folder. Not the system's, which may hold cwd.
    scratch = json.dumps(str(call.scratch), ensure_ascii=False)
    return _config(
        'default_permissions="runvigil"',
        f'permissions.runvigil={{extends=":read-only",filesystem={{{scratch}="write"}}}}',
        f"shell_environment_policy.set.TMPDIR={scratch}",
    )


def _config(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("--config", setting)]


def _read(event: StreamEvent, state: StreamState) -> Iterator[str]:
    match event:
        case {"type": "thread.started", "thread_id": str(thread)}:
            state.session_id = thread
        case {"type": "turn.started"}:
            state.take_step("thinking")
        case {"type": "item.started" | "item.completed", "item": {"type": str(kind)} as item}:
            if kind != "error":
                state.take_step(_STEPS.get(kind, "using a tool"))
                state.was_served = True
            yield from _item(item, state, is_done=event["type"] == "item.completed")
        case {"type": "error", "message": str(message)}:
            state.retry(message)
            yield message
        case {"type": "turn.completed"}:
            state.is_over = True
            state.spending.reach(**_tokens(event.get("usage")))  # Of the whole session.
        case {"type": "turn.failed"}:
            state.is_over, state.error = True, "the turn failed"
            match event.get("error"):
                case {"message": str(message)} if message:
                    state.error = message


def _item(item: StreamEvent, state: StreamState, is_done: bool) -> Iterator[str]:
    match item:
        case {"type": "file_change", "status": "failed"}:
            state.failed_write = "apply_patch"
        case {"type": "command_execution" | "file_change" | "mcp_tool_call"}:
            state.tool_calls.add(str(item.get("id")))
    match item, is_done:
        case {"type": "agent_message", "text": str(text)}, True:
            state.answer = text if text.strip() else state.answer
            yield text
        case {"type": "command_execution", "command": str(command)}, False:
            yield f"$ {command}"
        case {"type": "command_execution", "aggregated_output": str(output)}, True:
            yield output
        case {"type": "file_change", "changes": list(changes)}, True:
            yield from _changed_files(changes)
        case {"type": "mcp_tool_call", "tool": str(tool), "arguments": given}, True:
            yield f"{tool}: {json.dumps(given, ensure_ascii=False)}"
        case {"type": "error", "message": str(message)}, True:
            yield f"warning: {message}"
        case _, True:
            yield f"({item['type']})"


def _changed_files(changes: list[object]) -> Iterator[str]:
    for change in changes:
        match change:
            case {"path": str(path)}:
                yield f"apply_patch: {path}"


def _tokens(usage: object) -> Amounts:
    match usage:
        case {"input_tokens": int(read), "output_tokens": int(wrote)} if are_amounts(read, wrote):
            return {"input_tokens": read, "output_tokens": wrote}
    return {}


def _logged_totals(line: object) -> Amounts:
    match line:
        case {"payload": {"type": "token_count", "info": {"total_token_usage": usage}}}:
            return _tokens(usage)
    return {}


ADAPTER = Adapter(
    "codex",
    _arguments,
    _read,
    reports_cost=False,
    session_log=SessionLog(
        "CODEX_HOME",
        "~/.codex",
        "sessions/*/*/*/rollout-*-{}.jsonl",
        b'"token_count"',
        _logged_totals,
    ),
    help_arguments=("exec", "--help"),
    relies_on=(
        *("--json", "--skip-git-repo-check", "-s", "read-only", "workspace-write"),
        *("-m", "--config", "--output-schema", "resume"),
    ),
)
