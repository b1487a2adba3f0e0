"""What `init` and `service` say, and the settings file that a new owner first reads."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from actions.base.durations import worded
from bot.texts.message import code, line, message

SETTINGS = """\
# runvigil's settings. A running service takes in your changes when you save.
# /self_test, /failure_test, /status and /check work with this file as it is.
# After a change, `runvigil doctor` says whether all is well.
# Every other setting is in the manual, in docs/reference/settings.md.
{state_dir}
[telegram]
# The token is in the .env beside this file. Only these Telegram users are heard,
# and alerts go to the first of them.
operators = {operators}
{api_url}
# A status message every day at 09:00, so that you know the bot is alive.
[status_push]
cron = "0 9 * * *"

# For every action, unless it says otherwise.
[defaults]
timeout = "15m"  # a run that takes longer is stopped, and you are told
share_output = "{sharing}"  # output in Telegram: "none", "tail" (last 5 lines) or "file" (all)

# Only actions listed here can be started from Telegram. To try this one,
# remove the # from its lines and send the bot: /run disk
# [actions.disk]
# description = "Show free disk space"
# command = ["df", "-h", "."]  # no shell; paths start at this file's folder
# share_output = "tail"  # its last lines come with the result
# schedule = "0 2 * * *"  # optional: also run it every night at 02:00
"""

REPLACE_SETTINGS = "Start afresh, keeping a copy of it?"
REPLACE_TOKEN = "Replace it?"
WHERE_TOKENS_COME_FROM = """\
runvigil needs a Telegram bot of its own. To make one, open https://t.me/BotFather,
send /newbot and answer its two questions. It replies with a token.
"""
ASK_TOKEN = "Paste the token (it stays hidden)"
ABOUT_SHARING = """
An alert can show a job's last 5 lines of output. Secrets that runvigil recognises
are masked, but the lines pass through Telegram's servers and stay in the chat."""
ASK_SHARING = "May alerts carry output?"
GREETING = message(
    line("👋 You are this bot's operator, and its alerts will come here."),
    line("Once the service runs, try /self_test."),
)

LINGER = "loginctl enable-linger"
STAY_LOGGED_IN = "Stay logged in, and turn on automatic login so that it starts after a reboot."


def token_from(source: str) -> str:
    return f"Using the token in {source}."


def token_works(bot: str) -> str:
    return f"The token works: your bot is @{bot}."


def invitation(bot: str, pairing_code: str, timeout: float) -> str:
    return f"""
Now show the bot who you are. Open this link and press Start:

    https://t.me/{bot}?start={pairing_code}

Or send @{bot} this code in a private chat: {pairing_code}
Whoever sends it becomes the operator. Waiting up to {worded(timeout)}…"""


def paired(name: str, user: int) -> str:
    return f"Paired with {code(name, 64).text} (user id {user})."


def written(file: Path, dotenv: Path, kept: Path | None) -> str:
    old = f"\nOld settings: {kept}" if kept else ""
    return f"\nSettings: {file}\nToken:    {dotenv} (only you can read it){old}"


def overridden(variable: str) -> str:
    return f"\nWarning: {variable} is set, and overrides what was just written. Remove it."


def not_greeted(why: str, bot: str) -> str:
    return (
        f"\nWarning: a greeting did not reach the operator ({why}).\n"
        f"Check the user id, and press Start at https://t.me/{bot}"
    )


def next_steps(config: Path | None) -> str:
    runvigil = shlex.join(["runvigil", "--config", str(config)]) if config else "runvigil"
    return f"""
Start the bot:
  {runvigil} serve               # in this terminal, or
  {runvigil} service --install   # in the background, for good
Then send it /self_test, /failure_test, /status and /check.
A first action waits in the settings: remove its # marks, and send /run disk.
If something is wrong: {runvigil} doctor. Every verb: runvigil --help-all"""


def how_to_install(file: Path) -> str:
    return f"Nothing was installed. With --install, this goes to {file} and is started."


def unseen_by_the_service(variables: Sequence[str]) -> str:
    return (
        f"Note: the service reads the settings and their .env, "
        f"and will not see this shell's {', '.join(variables)}."
    )


def denied_to_the_service(needed: Sequence[str]) -> str:
    return (
        "Warning: macOS keeps a launchd agent out of ~/Documents, ~/Desktop and ~/Downloads.\n"
        f"Move these elsewhere, then install again: {', '.join(needed)}."
    )


LIMITS_OF_MACOS = (
    "Note: from macOS 15, a launchd agent and its jobs are kept off the local network, unless\n"
    "Python is allowed under Privacy & Security > Local Network. And macOS hides the environment\n"
    "of Apple's own programs, so one that a job detaches may be left running."
)


def unit_written(file: Path) -> str:
    return f"Wrote {file}"


def handed_over(manager: str, outlives_logout: bool | None, log_command: str) -> str:
    lasting = "It outlives a logout and starts at boot: lingering is on."
    if trouble := at_logout(manager, outlives_logout):
        lasting = "Warning: {}. {}".format(*trouble)
    return (
        f"{manager} has taken over the service.\n{lasting}\n"
        f"Check it with: runvigil doctor\nIts log: {log_command}"
    )


def at_logout(manager: str, outlives_logout: bool | None) -> tuple[str, str] | None:
    """The trouble with a service that may not outlive a logout, and the remedy."""
    if outlives_logout:
        return None
    if manager == "launchd":
        return "a launchd agent runs only while you are logged in", STAY_LOGGED_IN
    if outlives_logout is None:
        return "loginctl cannot tell whether the service outlives a logout", f"Run: {LINGER}"
    return "the service and its runs will end when you log out", f"Run: {LINGER}"
