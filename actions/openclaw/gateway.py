"""The gateway's session tools over HTTP, with errors sorted by what to do next."""

import asyncio
import json
from dataclasses import dataclass, field
from typing import Any

from actions.base import network
from actions.base.fingerprint import fingerprints
from actions.base.masking import mask
from actions.base.refusal import Refusal

TIMEOUT = 10.0
SLOW_START = 45.0
"""A gateway that has just started answers nothing for many seconds during its first turn."""


class GatewayError(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        self.cause, self.remedy = cause, remedy
        super().__init__(f"{cause}. {remedy}")


class Down(GatewayError):
    """Nothing was sent, so the call may be tried again."""


class Unconfirmed(GatewayError):
    """The message may have arrived. Check the history before sending it again."""


class Denied(GatewayError):
    """Nothing was done, and nothing will be until the owner fixes a setting."""


class NoSession(GatewayError):
    """The gateway works, and knows of no such session."""


class TurnFailed(GatewayError):
    """The message arrived, and the agent's model then failed."""


@dataclass(frozen=True, slots=True)
class SessionMessage:
    id: str
    text: str
    at: float
    is_own: bool
    """The agent wrote this. The role cannot tell: messages to it are the assistant's too."""
    run_id: str | None = None
    """The turn that this message starts or is part of."""
    is_an_answer: bool = False
    """The words with which the agent ended its turn, and not those before a tool call."""
    is_an_error: bool = False
    """The gateway's words on a turn that failed."""


@dataclass(frozen=True, slots=True)
class SessionHistory:
    messages: list[SessionMessage]
    queued: str = ""
    """What waits for the agent's turn to end, as JSON."""

    def has_received(self, *pieces: str) -> bool:
        texts = [self.queued, *(said.text for said in self.messages if not said.is_own)]
        return any(all(piece in text for piece in pieces) for text in texts)


@dataclass(frozen=True, slots=True)
class Gateway:
    url: str
    caller: str
    token: str | None = field(default=None, repr=False)
    timeout: float = TIMEOUT

    async def history(self, session: str, limit: int) -> SessionHistory:
        details = await self.invoke("sessions_history", {"sessionKey": session, "limit": limit})
        try:
            queued = (details.get("pendingInputs") or {}).get("items", [])
            messages = [*map(_parse_message, details["messages"][-limit:])]
        except (KeyError, TypeError, AttributeError):
            raise _not_understood() from None
        return SessionHistory(messages, json.dumps(queued, ensure_ascii=False))

    async def is_idle(self, session: str) -> bool:
        """Whether the session is known to have no turn under way."""
        details = await self.invoke("sessions_list", {"search": session}, caller=session)
        try:
            states = [row.get("status") for row in details["sessions"] if row["key"] == session]
        except (KeyError, TypeError, AttributeError):
            raise _not_understood() from None
        return any(state not in (None, "running", "queued") for state in states)

    async def send(self, session: str, text: str) -> str | None:
        """Send as the session itself: one model turn, where two agents would take seven.

        Return the turn's id, which a late reply carries too.
        """
        args = {"sessionKey": session, "message": text, "timeoutSeconds": 0}
        details = await self.invoke("sessions_send", args, caller=session)
        return details.get("runId")

    async def invoke(
        self, tool: str, args: dict[str, Any], *, caller: str | None = None
    ) -> dict[str, Any]:
        """Return the `details` of a tool's result. Many failures come as HTTP 200."""
        body = {"tool": tool, "sessionKey": caller or self.caller, "args": args}
        status, content = await self._post(body)
        if status == 401:
            remedy = "Set RUNVIGIL_OPENCLAW__TOKEN to its gateway.auth.token."
            cause = "refuses the token" if self.token else "asks for a token, and none is set"
            raise Denied(f"The gateway {cause}", remedy)
        if status == 404:
            remedy = "Add it to gateway.tools.allow in openclaw.json, and check openclaw.url."
            raise Denied(f"The gateway does not offer {tool}", remedy)
        if status != 200:
            kind = Unconfirmed if status >= 500 else Down if status == 429 else Denied
            raise kind(f"The gateway answered HTTP {status}", "See its log.")
        try:
            details = dict(json.loads(content)["result"]["details"])
        except (ValueError, KeyError, TypeError):
            raise _not_understood() from None
        if details.get("status") in ("error", "forbidden"):
            raise self._failure(details)
        return details

    async def _post(self, body: dict[str, Any]) -> tuple[int, bytes]:
        import httpx  # Late, so that verbs which never call the gateway stay quick.

        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            # No proxy from the environment: the token is the key to the owner's agents.
            async with (
                asyncio.timeout(self.timeout),
                httpx.AsyncClient(
                    timeout=httpx.Timeout(None, connect=self.timeout / 2),
                    trust_env=False,
                    verify=network.tls_context(),
                ) as client,
            ):
                reply = await client.post(f"{self.url}/tools/invoke", json=body, headers=headers)
        except Refusal as refusal:
            raise Denied(refusal.cause, refusal.remedy) from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL) as error:
            is_valid = isinstance(error, httpx.RequestError)
            hint = network.hint_for_host(httpx.URL(self.url).host) if is_valid else ""
            raise Down(
                f"The gateway cannot be reached{hint}", "Start it, or fix openclaw.url."
            ) from None
        except (TimeoutError, httpx.HTTPError):
            raise Unconfirmed("The gateway did not answer", "See its log.") from None
        return reply.status_code, reply.content

    def _failure(self, details: dict[str, Any]) -> GatewayError:
        why = mask(str(details.get("error")), fingerprints([self.token or ""]))[:300].rstrip(".")
        if details.get("sentBeforeError"):
            return TurnFailed(why, "Check the agent's model and its key.")
        if why.startswith("No session found"):
            return NoSession(why, "Check the session key. An agent that never spoke has none.")
        return Denied(why, "Check openclaw.caller, and tools.agentToAgent in openclaw.json.")


def _parse_message(message: dict[str, Any]) -> SessionMessage:
    content, extra = message.get("content") or "", message.get("__openclaw") or {}
    has_blocks = isinstance(content, list)
    if isinstance(content, list):
        content = "\n".join(block["text"] for block in content if block.get("type") == "text")
    at = (extra.get("recordTimestampMs") or message.get("timestamp") or 0) / 1000
    is_own = has_blocks and message.get("role") == "assistant" and "provenance" not in message
    turn = extra.get("runId") or extra.get("idempotencyKey", "").removesuffix(":user") or None
    stop, text = message.get("stopReason"), str(content)
    is_an_answer = is_own and stop in ("stop", "length") and bool(text.strip())
    is_an_error = stop in ("error", "aborted") or (not has_blocks and "runId" in extra)
    return SessionMessage(
        str(extra.get("id") or at), text, at, is_own, turn, is_an_answer, is_an_error
    )


def _not_understood() -> Unconfirmed:
    return Unconfirmed("The answer is not an OpenClaw gateway's", "Check openclaw.url.")
