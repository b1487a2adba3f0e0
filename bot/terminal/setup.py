"""Verbs that set runvigil up and keep it well. They import late, since others must be quick."""

import asyncio
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from actions.base.durations import MINUTE
from bot import records
from bot.commands import panels
from bot.settings import loading
from bot.terminal.verb import Json, duration_option
from store.runs import Sharing

PAIR_WITHIN = 10 * MINUTE

verbs = typer.Typer()


@verbs.command()
def init(
    context: typer.Context,
    operator: Annotated[
        list[int] | None,
        typer.Option(metavar="ID", help="A Telegram user id, in place of pairing. Repeatable."),
    ] = None,
    share_output: Annotated[
        Sharing | None, typer.Option(help="What Telegram may see of a job's output.")
    ] = None,
    token_stdin: Annotated[
        bool, typer.Option("--token-stdin", help="Read the token from standard input.")
    ] = False,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="A Bot API server of your own.")
    ] = None,
    timeout: Annotated[
        float | None, duration_option("How long to wait for the pairing code (10m).")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the settings (keeping a copy) and the token.")
    ] = False,
) -> None:
    """Connect your Telegram bot, pair it with you, and write the first settings.

    It asks for what the flags leave open. The token may also be in `RUNVIGIL_TELEGRAM__TOKEN`.

    Example, with no terminal: `runvigil init --token-stdin --operator 111111111 < token.txt`
    """
    from bot.setup.interview import Flags, Interview, next_steps

    file = loading.locate(context.obj)
    flags = Flags(operator or [], share_output, api_url, token_stdin, timeout or PAIR_WITHIN, force)
    Interview(file, flags).run()
    print(next_steps(context.obj and file))


@verbs.command(rich_help_panel=panels.MAINTENANCE)
def service(
    context: typer.Context,
    install: Annotated[bool, typer.Option("--install", help="Install it and start it.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an installed one that differs.")
    ] = False,
    manager: Annotated[
        Literal["systemd", "launchd"] | None, typer.Option(help="Default: this machine's.")
    ] = None,
) -> None:
    """Print or install a systemd user unit or a launchd agent that keeps the bot running.

    It carries this shell's PATH, and runs go on when it restarts.

    Example: `runvigil service --install`
    """
    from bot.setup import installation, managers

    chosen, file = managers.choose(manager), loading.locate(context.obj)
    if install:
        for news in installation.install(chosen, file, force):
            print(news, flush=True)
    else:
        print(managers.definition_for(chosen, file), end="", flush=True)
        how = f"Nothing was installed. With --install, this goes to {chosen.file} and is started."
        print(how, file=sys.stderr)


@verbs.command(rich_help_panel=panels.MAINTENANCE)
def schema() -> None:
    """Print a JSON schema of the settings, with which an editor completes and checks them.

    Example: `runvigil schema > ~/.config/runvigil/schema.json`
    """
    from bot.settings.schema import of_the_settings

    records.show(of_the_settings())


@verbs.command()
def doctor(context: typer.Context, as_json: Json = False) -> int:
    """Check the settings, the actions, Telegram and the service, with a remedy for each fault.

    It starts no job, sends no message and leaves a running service alone. Exit 1 on an error.

    Example: `runvigil doctor --json`
    """
    return asyncio.run(_doctor(context.obj, as_json))


async def _doctor(config: Path | None, as_json: bool) -> int:
    from bot.delivery import proxies
    from bot.setup.diagnosis import shown, summary
    from bot.setup.doctor import examine

    proxies.check()
    found = []
    async for check, diagnosis in examine(config):
        found.append((check, diagnosis))
        if not as_json:
            print(shown(check, diagnosis), flush=True)
    levels = [diagnosis.level for _, diagnosis in found]
    exit_code = int("error" in levels)
    if as_json:
        findings = [{"check": check} | asdict(diagnosis) for check, diagnosis in found]
        records.show({"action": "doctor", "exit_code": exit_code, "findings": findings})
    else:
        print(summary(levels))
    return exit_code
