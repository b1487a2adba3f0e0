"""Keeps a message plain text in services that would find mentions, links or Markdown in it."""

import re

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
