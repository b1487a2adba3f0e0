"""What `doctor` can find, each fault with its remedy. Only the terminal shows these."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from actions.catalogue.checks import INSTALL, RELATIVE_PATHS, Diagnosis, Level, PathOwner
from bot.texts import setup
from bot.texts.message import counted
from bot.texts.times import LocalTime
from store.problems import Problem

_CHECK_THE_LINE = "Check the network, any proxy and telegram.api_url."


def does_not_answer(path: Path) -> Diagnosis:
    return Diagnosis("error", f"{path} does not answer", "Check its mount, then run doctor again")


def could_not_look(why: str) -> Diagnosis:
    return Diagnosis("error", f"Could not look: {why}", "Fix that, then run doctor again.")


# Settings and files

MODES_ARE_TIGHT = Diagnosis("ok", "Nobody else can read the token or change the settings")


def settings_broken(problem: str) -> Diagnosis:
    return Diagnosis("error", problem, "Fix that, then run doctor again for the other checks.")


def settings_slipped(file: Path, problem: str, copies: Sequence[Path]) -> Diagnosis:
    forget = f"to forget them, delete {' and '.join(map(str, copies))}"
    remedy = f"Fix that, then run doctor again. Until then the last good settings hold: {forget}"
    return Diagnosis("error", f"{file}: {problem}", remedy)


NO_COPY = Diagnosis(
    "warning",
    "No copy of the settings can be kept, so a slip would stop the service at its next start",
    "Give this user a home that it can write to, and keep the settings in plain files.",
)


def settings_load(file: Path, actions: int, zone: str) -> Diagnosis:
    return Diagnosis("ok", f"{file}: {counted(actions, 'action')}, time zone {zone}")


def no_settings(file: Path) -> Diagnosis:
    return Diagnosis("warning", f"There is no {file}", "Run: runvigil init")


def others_can_write(level: Level, path: Path) -> Diagnosis:
    who = "Any user" if level == "error" else "Its group"
    return Diagnosis(level, f"{who} can change {path}, and so run anything", _chmod("go-w", path))


def secrets_exposed(level: Level, file: Path) -> Diagnosis:
    return Diagnosis(level, f"{file} is for secrets, and open to others", _chmod("600", file))


def state_exposed(folder: Path) -> Diagnosis:
    text = f"{folder} holds transcripts, and is open to others"
    return Diagnosis("warning", text, _chmod("700", folder))


def state_dir_unusable(path: Path) -> Diagnosis:
    text = f"{path} is not a folder that you can write in"
    return Diagnosis("error", text, "Fix its owner or mode, or choose another state_dir.")


def no_database_yet(file: Path) -> Diagnosis:
    return Diagnosis("ok", f"None yet: the first use will make {file}")


def database_sound(file: Path) -> Diagnosis:
    return Diagnosis("ok", f"{file} passes SQLite's quick check")


def database_unusable(file: Path, advice: str) -> Diagnosis:
    return Diagnosis("error", f"{file} cannot be used", advice)


def database_damaged(file: Path, damage: str) -> Diagnosis:
    text = f"{file} is damaged: {' '.join(damage.split()):.100}"
    return Diagnosis("error", text, "Stop the service, then restore that file or move it away.")


def free_space(level: Level, free: int) -> Diagnosis:
    size = f"{free / 10**9:.1f} GB" if free >= 10**9 else f"{free // 10**6} MB"
    remedy = None if level == "ok" else "Free some space, or lower keep and transcript_limit."
    return Diagnosis(level, f"{size} free for the state folder", remedy)


# Actions


def actions_can_start(count: int, owner: PathOwner) -> Diagnosis:
    if not count:
        return Diagnosis("ok", "None yet: add yours to the settings as [actions.NAME]")
    found = f"Found the program and folder of {counted(count, 'action')}"
    return Diagnosis("ok", f"{found}, with the {owner}'s PATH")


def no_folder(action: str, cwd: Path) -> Diagnosis:
    text = f"{action}: its folder {cwd} is missing or closed to you"
    return Diagnosis("error", text, f"Create it, or change actions.{action}.cwd.")


def env_file_unreadable(action: str, why: str) -> Diagnosis:
    remedy = f"Fix it, or change actions.{action}.env_file. {RELATIVE_PATHS}"
    return Diagnosis("error", f"{action}: {why}", remedy)


def no_such_program(who: str, file: Path) -> Diagnosis:
    remedy = "Fix the command. A relative path starts at the action's cwd."
    return Diagnosis("error", f"{who}: there is no program {file}", remedy)


def not_executable(who: str, file: Path) -> Diagnosis:
    return Diagnosis("error", f"{who}: {file} is not executable", _chmod("+x", file))


def no_interpreter_line(who: str, file: Path) -> Diagnosis:
    remedy = "Begin it with one such as #!/bin/sh, with nothing before that."
    return Diagnosis("error", f"{who}: {file} has no #! line", remedy)


def no_interpreter(who: str, file: Path, interpreter: str) -> Diagnosis:
    text = f"{who}: {file} needs {interpreter}, which is missing"
    return Diagnosis("error", text, "Install it, or fix the #! line.")


def windows_line_endings(who: str, file: Path) -> Diagnosis:
    return Diagnosis("error", f"{who}: {file} has Windows line endings", "Save it with LF endings.")


# Telegram

TOKEN_REFUSED = Diagnosis(
    "error",
    "Telegram does not accept the token",
    "Send /token to BotFather, and put the answer in the .env beside the settings.",
)
WEBHOOK = Diagnosis(
    "error",
    "A webhook is set, so commands go to another program",
    "Give runvigil a bot of its own, or remove the webhook (deleteWebhook in the Bot API).",
)
NO_WEBHOOK = Diagnosis("ok", "No webhook is set, and polling was left to the service")
RIVAL = Diagnosis(
    "error",
    "Another program polls with this token, and would take some of your commands",
    "Stop it, or give runvigil a bot of its own.",
)


def telegram_failed(why: str) -> Diagnosis:
    return Diagnosis("error", f"Could not check: {why}", _CHECK_THE_LINE)


def no_certificate_file(file: str) -> Diagnosis:
    text = f"SSL_CERT_FILE is passed over, since there is no {file}"
    return Diagnosis("warning", text, "Name a PEM file, or unset it.")


def token_accepted(bot: str) -> Diagnosis:
    return Diagnosis("ok", f"Telegram knows it as @{bot}")


def no_rival(seconds: int, waiting: int) -> Diagnosis:
    if waiting:
        return Diagnosis("ok", f"No webhook is set; {counted(waiting, 'update')} not yet taken")
    return Diagnosis("ok", f"No webhook is set, and no other program polled in {seconds} s")


def chat_open(chat: int) -> Diagnosis:
    return Diagnosis("ok", f"The bot may write to chat {chat}")


def privacy_mode(bot: str) -> Diagnosis:
    text = "In the group, privacy mode keeps bare words from the bot, and often a plain /status"
    remedy = (
        f"Write /status@{bot} there. Or send /setprivacy to BotFather, choose Disable, "
        "then remove the bot from the group and add it again."
    )
    return Diagnosis("warning", text, remedy)


def chat_moved(old: int, new: int) -> Diagnosis:
    text = f"Group {old} has become a supergroup, to which alerts will follow it"
    return Diagnosis("warning", text, f"Set telegram.chat = {new}.")


def chat_closed(chat: int, why: str) -> Diagnosis:
    remedy = "Open the bot in Telegram and press Start, or unblock it."
    if chat < 0:
        remedy = "Add the bot there, let it post, and check telegram.chat and telegram.topic."
    return Diagnosis("error", f"The bot cannot write to chat {chat}: {why}", remedy)


# The service

NO_POLL_YET = Diagnosis("warning", "Running, with no good poll yet", "Run doctor again shortly.")


def running(last_poll: str | None) -> Diagnosis:
    return Diagnosis("ok", f"Running; {_polled(last_poll)}")


def not_running(last_poll: str | None, log_command: str | None) -> Diagnosis:
    """An error only where a unit, whose log may tell why, should be keeping it up."""
    text = "Not running, so no alerts go out" + (f"; {_polled(last_poll)}" if last_poll else "")
    if log_command:
        return Diagnosis("error", text, f"See why with: {log_command}  Then run: {INSTALL}")
    return Diagnosis("warning", text, f"Run: {INSTALL}")


def deaf(last_poll: str | None) -> Diagnosis:
    text = f"Running, but not listening; {_polled(last_poll)}"
    return Diagnosis("error", text, "Read its log, then restart it. Its runs will go on.")


def polling_fails(fault: Problem, view: LocalTime, last_poll: str | None) -> Diagnosis:
    text = f"Polling has failed since {view.minute(fault.since)} ({fault.reason})"
    remedy = "Fix that cause. The service keeps trying, and needs no restart."
    return Diagnosis(_level(fault), f"{text}; {_polled(last_poll)}", remedy)


def sending_fails(part: str, fault: Problem, view: LocalTime, waiting: int) -> Diagnosis:
    text = f"{part.capitalize()} is broken since {view.minute(fault.since)} ({fault.reason})"
    remedy = "Fix that cause. Alerts are kept, and this clears when a message gets through."
    return Diagnosis(_level(fault), f"{text}; {counted(waiting, 'message')} waiting", remedy)


def outbox_holds(waiting: int, is_served: bool) -> Diagnosis:
    if waiting and not is_served:
        text = f"{counted(waiting, 'message')} waiting for the service"
        return Diagnosis("warning", text, "Start the service.")
    return Diagnosis("ok", f"No failed sends; {counted(waiting, 'message')} waiting")


def unit_installed(manager: str, file: Path, outlives_logout: bool | None) -> Diagnosis:
    if outlives_logout:
        return Diagnosis("ok", f"{file} is installed, and lingering is on")
    trouble, remedy = setup.at_logout(manager, outlives_logout)
    return Diagnosis("warning", f"{file} is installed, but {trouble}", remedy)


def no_unit(manager: str) -> Diagnosis:
    text = f"Nothing is installed in {manager} to bring the service back after a reboot"
    return Diagnosis(
        "warning", text, f"Unless something else does that, stop it and run: {INSTALL}"
    )


def _polled(last_poll: str | None) -> str:
    return f"last good poll {last_poll}" if last_poll else "no good poll on record"


def _level(fault: Problem) -> Level:
    return "error" if fault.is_lasting else "warning"


def _chmod(mode: str, path: Path) -> str:
    return f"Run: chmod {mode} {shlex.quote(str(path))}"
