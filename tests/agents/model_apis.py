"""The wire format of each agent's model API: reading a conversation and writing a reply."""

import json
import uuid
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple

from tests.agents.turns import Json, Refusal, Say, Tool

INPUT_TOKENS = 100
OUTPUT_TOKENS = 10
TOKENS = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
TOTAL_TOKENS = {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}


class Message(NamedTuple):
    kind: Literal["system", "prompt", "tool result", "answer"]
    text: str = ""


class OpenAiApi:
    REFUSALS: ClassVar[dict[Refusal, tuple[int, str, str]]] = {
        401: (401, "invalid_api_key", "Incorrect API key provided."),
        429: (429, "rate_limit_exceeded", "Rate limit reached for requests."),
        "usage limit": (429, "usage_limit_reached", "The usage limit has been reached."),
    }

    def refusal(self, reason: Refusal) -> tuple[int, Json]:
        status, kind, message = self.REFUSALS[reason]
        return status, {"error": {"type": kind, "code": kind, "message": message}}

    def usage_limit(self, resets_at: int) -> tuple[Json, dict[str, str]]:
        _, refusal = self.refusal("usage limit")
        return {"error": refusal["error"] | {"plan_type": "plus", "resets_at": resets_at}}, {}

    def structured(self, value: Json) -> Say:
        return Say(json.dumps(value))


class ResponsesApi(OpenAiApi):
    agent = "codex"

    def shell(self, command: str) -> Tool:
        return Tool("exec_command", {"cmd": command, "login": False})

    def read(self, body: Json) -> Iterator[Message]:
        yield Message("system", body.get("instructions", ""))
        for item in body["input"]:
            if "output" in item:
                yield Message("tool result", text_of(item["output"]))
            elif "role" in item:
                yield spoken(item["role"], item.get("content"))

    def stream(self, reply: Say | Tool, model: str) -> Iterator[str]:
        response = {"id": new_id("resp"), "model": model}
        yield event("response.created", response=response)
        yield event("response.output_item.done", item=self._item(reply))
        yield event("response.completed", response=response | {"usage": TOKENS | TOTAL_TOKENS})

    def _item(self, reply: Say | Tool) -> Json:
        if isinstance(reply, Tool):
            return {"type": "function_call", "call_id": new_id("call"), **function_call(reply)}
        content = [{"type": "output_text", "text": reply.text}]
        return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}


class ChatApi(OpenAiApi):
    agent = "openclaw"

    def shell(self, command: str) -> Tool:
        return Tool("exec", {"command": command})

    def read(self, body: Json) -> Iterator[Message]:
        for message in body["messages"]:
            if message["role"] == "tool":
                yield Message("tool result", text_of(message["content"]))
            elif not message.get("tool_calls"):
                yield spoken(message["role"], message["content"])

    def stream(self, reply: Say | Tool, model: str) -> Iterator[str]:
        finish = "tool_calls" if isinstance(reply, Tool) else "stop"
        choice = {"index": 0, "delta": self._delta(reply), "finish_reason": finish}
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS} | TOTAL_TOKENS
        chunk = {"id": new_id("chat"), "model": model, "choices": [choice], "usage": usage}
        yield f"data: {json.dumps(chunk)}\n\n"
        yield "data: [DONE]\n\n"

    def _delta(self, reply: Say | Tool) -> Json:
        if isinstance(reply, Say):
            return {"role": "assistant", "content": reply.text}
        call = {"index": 0, "id": new_id("call"), "type": "function"}
        return {"role": "assistant", "tool_calls": [call | {"function": function_call(reply)}]}


class MessagesApi:
    agent = "claude"
    REFUSALS: ClassVar[dict[Refusal, tuple[int, str, str]]] = {
        401: (401, "authentication_error", "invalid x-api-key"),
        429: (429, "rate_limit_error", "Your account has hit a rate limit."),
        "usage limit": (400, "invalid_request_error", "Your credit balance is too low."),
    }

    def refusal(self, reason: Refusal) -> tuple[int, Json]:
        status, kind, message = self.REFUSALS[reason]
        return status, {"type": "error", "error": {"type": kind, "message": message}}

    def usage_limit(self, resets_at: int) -> tuple[Json, dict[str, str]]:
        facts = {"status": "rejected", "reset": str(resets_at), "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": fact for name, fact in facts.items()}
        return self.refusal(429)[1], headers

    def structured(self, value: Json) -> Tool:
        return Tool("StructuredOutput", value)

    def shell(self, command: str) -> Tool:
        return Tool("Bash", {"command": command})

    def read(self, body: Json) -> Iterator[Message]:
        yield Message("system", text_of(body.get("system")))
        for message in body["messages"]:
            for block in blocks_of(message["content"]):
                if block["type"] == "tool_result":
                    yield Message("tool result", text_of(block.get("content")))
                elif block["type"] == "text":
                    yield spoken(message["role"], block["text"])

    def stream(self, reply: Say | Tool, model: str) -> Iterator[str]:
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
        block, delta = self._block_and_delta(reply)
        stop = "tool_use" if isinstance(reply, Tool) else "end_turn"
        yield event("message_start", message=message | {"content": [], "usage": TOKENS})
        yield event("content_block_start", index=0, content_block=block)
        yield event("content_block_delta", index=0, delta=delta)
        yield event("content_block_stop", index=0)
        yield event("message_delta", delta={"stop_reason": stop}, usage=TOKENS)
        yield event("message_stop")

    def _block_and_delta(self, reply: Say | Tool) -> tuple[Json, Json]:
        if isinstance(reply, Say):
            return {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
        block = {"type": "tool_use", "id": new_id("toolu"), "name": reply.name, "input": {}}
        return block, {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}


Api = ResponsesApi | ChatApi | MessagesApi
APIS_BY_PATH: dict[str, Api] = {
    "/v1/responses": ResponsesApi(),
    "/v1/chat/completions": ChatApi(),
    "/v1/messages": MessagesApi(),
}


def spoken(role: str, content: str | list[Json] | None) -> Message:
    if role == "assistant":
        return Message("answer")
    return Message("prompt" if role == "user" else "system", text_of(content))


def blocks_of(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: str | list[Json] | None) -> str:
    return "\n".join(block["text"] for block in blocks_of(content) if "text" in block)


def function_call(tool: Tool) -> Json:
    return {"name": tool.name, "arguments": json.dumps(tool.arguments)}


def event(kind: str, **fields: Any) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"
