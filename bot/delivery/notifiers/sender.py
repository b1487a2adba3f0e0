"""The program that asks Apprise: an `Order` on stdin, a `SendResult` on stdout.

Apprise's own words may quote the URL, so none of them leaves this process.
"""

import json
import logging
import re
import signal
import smtplib
import socket
import ssl
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

import apprise

from actions.base import network
from bot.delivery.notifiers.orders import READ_TIMEOUT, TIMEOUT, Order, SendResult
from store import codec

_ABOUT_THE_MESSAGE = {400, 413, 422}
_GATEWAYS = {502, 504}
"""They may have passed it on."""
_MAY_FOLLOW_A_POST = {302, 303}
"""Redirects with which a server may also answer what it has taken."""
VERBATIM = {"Email", "JSON", "XML", "Form", "MQTT", "AMQP", "Syslog", "RSyslog"}
"""By Apprise's class names. These interpret nothing, and a program may be reading them."""
RENDER_MARKDOWN = {
    *("Discord", "Fluxer", "Guilded", "HumHub", "Mattermost", "Misskey"),
    *("NextcloudTalk", "Revolt", "Ryver", "Zulip"),
}
"""These do so even with what Apprise sends as text, and so leaves unescaped."""

_ZERO_WIDTH_SPACE = "\u200b"
_OPENS_MARKUP = re.compile(
    r"""
      (?<![A-Za-z0-9])@(?=\S) | @(?=everyone|here)  # a mention, and not me@host
    | \](?=\()                                      # [text](url)
    | <(?=\S)                                       # <@123>, <url|text>, <at user_id="all">
    | `(?=`)                                        # the end of a code block
    """,
    re.VERBOSE,
)


def defused(text: str, service: str) -> str:
    """It looks the same. A code block would not do, since some services find mentions in one."""
    return text if service in VERBATIM else _OPENS_MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def as_a_body(text: str, service: str, is_escaped_by_apprise: bool) -> str:
    body = defused(text, service)
    return f"```\n{body}\n```" if service in RENDER_MARKDOWN and not is_escaped_by_apprise else body


class _LogReader(logging.Handler):
    """A failed send raises nothing. Apprise only logs, mostly while it handles the exception."""

    answer: SendResult | None = None
    has_warned = False

    def emit(self, record: logging.LogRecord) -> None:
        self.has_warned |= record.levelno == logging.WARNING
        found = next(filter(None, map(_of_an_error, _chain(sys.exception()))), None)
        if not found and record.levelno >= logging.WARNING:
            found = _of_a_warning(record.getMessage())
        self.answer = self.answer or found


def carry_out(order: Order) -> SendResult:
    reader, log = _LogReader(), logging.getLogger("apprise")
    log.addHandler(reader)
    log.setLevel(logging.DEBUG)
    asset = apprise.AppriseAsset(app_id="runvigil", app_desc="runvigil", http_redirects=False)
    if (service := apprise.Apprise.instantiate(order.url, asset)) is None:
        return SendResult("unreadable", "Apprise cannot read its URL")
    kind = type(service).__name__.removeprefix("Notify")
    if kind == "Ntfy" and _lacks_a_topic(service, order.url):
        return SendResult("no topic", "its URL names no topic")
    if reader.has_warned and getattr(service, "targets", None) == []:  # It has dropped them all.
        return SendResult("no recipient", "its URL names no recipient")
    if order.text is None:
        return SendResult("done")
    reader.answer = None
    # Or a URL could have its failures reported as successes. A redirect is followed without a body.
    service.optional = service.redirects = False
    if "rto=" not in order.url.lower():
        service.socket_read_timeout = READ_TIMEOUT
    title = defused(order.text.partition("\n")[0], kind)
    took_it = apprise.Apprise(service, asset).notify(
        as_a_body(order.text, kind, service.resolve_format("text") != "text"),
        # A service without titles would put it above the text, which begins with it.
        title=title if service.title_maxlen > 0 else "",
        notify_type="success" if order.is_good_news else "failure",
        body_format="text",
    )
    return (
        SendResult("done")
        if took_it
        else reader.answer or SendResult("unsure", "it was not accepted")
    )


def _lacks_a_topic(ntfy: Any, url: str) -> bool:
    """With none after the host, Apprise passes that host over, and posts to the public ntfy.sh."""
    host = re.split("[/?]", url.partition("://")[2])[0].rpartition("@")[2].lower()
    is_another_server = host != "ntfy.sh" and re.search(r"[.:]|^localhost$", host)
    return not ntfy.topics or bool(ntfy.mode == "cloud" and is_another_server)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The root cause first."""
    if error:
        yield from _chain(error.__cause__ or error.__context__)
        yield error


def _of_an_error(error: BaseException) -> SendResult | None:
    match error:
        case smtplib.SMTPAuthenticationError():
            return SendResult("unsent", "the mail server does not accept the user and password")
        case smtplib.SMTPDataError(smtp_code=code) if code >= 500:
            return SendResult("rejected", f"the mail server refuses the message ({code})")
        case smtplib.SMTPResponseException(smtp_code=code):
            return SendResult("unsent", f"the mail server answers {code}")
        case smtplib.SMTPRecipientsRefused():
            return SendResult("unsent", "the mail server refuses the recipient")
        case smtplib.SMTPNotSupportedError():
            return SendResult("unsent", "the mail server offers no TLS or no login")
        case ssl.SSLCertVerificationError():
            return SendResult("unsent", "its certificate is not trusted")
        case ssl.SSLError():
            return SendResult("unsure", "TLS failed")
        case socket.gaierror():
            return SendResult("unsent", "its host name was not found")
        case TimeoutError():
            return SendResult("unsure", "it did not answer in time")
        case ConnectionResetError() | BrokenPipeError() | smtplib.SMTPServerDisconnected():
            return SendResult("unsure", "the connection broke")
        case OSError(strerror=str(why)):
            hint = network.hint_for_error(error)
            return SendResult("unsent", f"it cannot be reached: {why.lower()}{hint}")
    return None


def _of_a_warning(text: str) -> SendResult | None:
    if not (found := re.search(r"\berror=(\d{3})\b", text)):
        return None
    status, why = int(found[1]), f"it answers HTTP {found[1]}"
    if status in _ABOUT_THE_MESSAGE:
        return SendResult("rejected", why)
    if status // 100 == 3:
        why += ", a redirect: write the URL that it leads to"
    return SendResult("unsure" if status in _GATEWAYS | _MAY_FOLLOW_A_POST else "unsent", why)


if __name__ == "__main__":
    signal.alarm(TIMEOUT)  # It ends a hang, even if the service has been killed meanwhile.
    order = Order(**json.load(sys.stdin))  # `codec.loads` would import pydantic for each message.
    with redirect_stdout(sys.stderr):
        answer = carry_out(order)
    print(codec.dumps(answer))
