"""The `runvigil` command: its verbs, and one plain line for whatever goes wrong."""

import io
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from actions.base.refusal import Refusal
from bot.settings.loading import SettingsError
from bot.terminal.groups import SHOW_ALL, Verbs
from store.errors import StoreError

WRONG_CALL = 2

cli = typer.Typer(
    cls=Verbs,
    help="Runs your allowlisted jobs and tells the truth about them, in Telegram and here.",
    epilog="Try: runvigil demo  ·  Every verb: runvigil --help-all",
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(context: typer.Context, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        from importlib.metadata import version

        print(f"runvigil {version('runvigil')}")
        raise typer.Exit


@cli.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings file.")] = None,
    version: Annotated[
        bool,
        typer.Option("--version", metavar="", callback=_show_version, help="Show the version."),
    ] = False,
    help_all: Annotated[
        bool, typer.Option("--help-all", metavar="", help="Show every verb.")
    ] = False,
) -> None:
    context.obj = config
    if help_all or context.invoked_subcommand is None:
        context.meta[SHOW_ALL] = help_all
        print(context.get_help())
        raise typer.Exit(0 if help_all else WRONG_CALL)


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        sys.exit(cli(prog_name="runvigil", standalone_mode=False))
    except typer.TyperException as error:
        usage = getattr(error, "ctx", None)
        why = error.format_message().replace("Value error, ", "")  # A prefix of pydantic's.
        _fail(f"{why}\nSee: {usage.command_path if usage else 'runvigil'} --help")
    except typer.Abort:
        _fail("stopped before anything was done")
    except (Refusal, SettingsError, StoreError) as error:
        _fail(str(error))
    except (BlockingIOError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "start new thread" not in str(error):
            raise
        _fail("The limit on processes is reached (ulimit -u). End some, or raise it.")
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        _fail(f"{error.strerror or error}{place}. Check the path, its owner and the free space.")


def _fail(why: str) -> NoReturn:
    print(f"runvigil: {why}", file=sys.stderr)
    sys.exit(WRONG_CALL)
