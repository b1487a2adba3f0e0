"""Claude Code. Its API errors have the subtype "success", and so has a run that was denied."""

import json
from collections.abc import Iterator

from actions.agents.adapter import Adapter, Call, Event, Story, option

_ACCESS = {
    "read-only": "--permission-mode dontAsk --tools Read,Grep,Glob",
    "exec": "--permission-mode dontAsk --tools Read,Grep,Glob,Bash --allowedTools Bash",
    "write": "--permission-mode acceptEdits --allowedTools Bash",
}
_STEPS = {
    "Bash": "running a command",
    **dict.fromkeys(("Edit", "Write", "NotebookEdit"), "editing files"),
    **dict.fromkeys(("Read", "Grep", "Glob"), "reading files"),
}
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def _arguments(call: Call) -> list[str]:
    return [
        *("-p", "--output-format", "stream-json", "--verbose"),
        *_ACCESS[call.access].split(),
        *option("--model", call.model),
        *option("--json-schema", call.schema and call.schema.read_text()),
        *option("--resume", call.session),
        *call.extra_args,
    ]


def _read(event: Event, story: Story) -> Iterator[str]:
    match event:
        case {"type": "system", "subtype": "init", "session_id": str(session)}:
            story.session_id, story.model = session, str(event.get("model") or "") or None
            story.take_step("thinking")
        case {"type": "system", "subtype": "api_retry"}:
            story.retry(why := f"{event.get('error')} (HTTP {event.get('error_status')})")
            yield f"retrying: {why}"
        case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
            for block in blocks:
                yield from _block(block, story)
        case {"type": "result"}:
            _result(event, story)


def _block(block: object, story: Story) -> Iterator[str]:
    match block:
        case {"type": "text", "text": str(text)}:
            story.take_step("writing")
            yield text
        case {"type": "tool_use", "name": str(tool), "input": dict(given)}:
            story.take_step(_STEPS.get(tool, "using a tool"))
            yield f"{tool}: {given.get('command') or given.get('file_path') or json.dumps(given)}"
        case {"type": "tool_result", "content": str(output)}:
            story.take_step("thinking")
            yield output


def _result(event: Event, story: Story) -> None:
    story.is_over = True
    text = str(event.get("result") or "")
    structured = event.get("structured_output")
    story.answer = text if structured is None else json.dumps(structured, ensure_ascii=False)
    if event.get("is_error") is not False:
        story.error = text or "; ".join(map(str, event.get("errors") or ["no reason given"]))
    match event.get("permission_denials"):
        case [{"tool_name": str(tool)}, *_]:
            story.denied = tool
    match event.get("usage"):
        case {"output_tokens": int(written), **rest}:
            story.input_tokens = sum(n for n in map(rest.get, _INPUT_TOKENS) if isinstance(n, int))
            story.output_tokens = written
    match event.get("total_cost_usd"):
        case int(cost) | float(cost):
            story.cost_usd = cost


ADAPTER = Adapter(
    "claude",
    _arguments,
    _read,
    help_arguments=("--help",),
    relies_on=(
        *(
            "-p",
            "--output-format",
            "stream-json",
            "--verbose",
            "--model",
            "--json-schema",
            "--resume",
        ),
        *("--permission-mode", "dontAsk", "acceptEdits", "--tools", "--allowedTools"),
    ),
)
