"""`runvigil import-crontab`."""

import io
import os
import pwd
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from actions.base import atomic, clock, masking, owner_files
from actions.base.cron import is_reboot
from actions.base.local_zone import local_zone
from actions.base.refusal import Refusal
from actions.crontab import conversion, reading, tables
from actions.crontab.conversion import Destination, ImportedLine, RejectedLine
from actions.crontab.reading import Crontab, Daemon
from actions.health import pauses
from actions.health.spans import FOREVER
from actions.jobs import schedules
from bot.app import App
from bot.commands import panels
from bot.crontab import texts
from bot.settings import last_good, loading
from bot.terminal.verb import note_in_audit, with_app
from bot.views import jobs_of

verbs = typer.Typer()


async def import_crontab(
    app: App,
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="By default, what crontab -l prints.")
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Add them to the settings, paused.")
    ] = False,
    system: Annotated[
        bool | None, typer.Option("--system/--no-system", help="Whether each line names a user.")
    ] = None,
    cron: Annotated[
        Daemon | None, typer.Option(help="Which cron reads it, for lines on which they differ.")
    ] = None,
) -> int:
    """Print a crontab's lines as actions. Exit 1 if something cannot be carried over.

    Example: `runvigil import-crontab --write`
    """
    crontab, destination = _read(file, system, cron or Daemon.DEBIAN), await _destination(app)
    lines = list(conversion.convert(crontab, destination, knows_its_cron=cron is not None))
    moved = [line for line in lines if isinstance(line, ImportedLine)]
    if not lines:
        _tell([texts.NO_LINES])
    elif write:
        await _write(app, lines, crontab.last_comments)
    else:
        blocks = tables.blocks(lines, crontab.last_comments)
        sys.stdout.buffer.write("\n".join(f"{block}\n" for block in blocks).encode())
        _tell(texts.known(line) for line in moved if not line.is_new)
        if new := [line for line in moved if line.is_new]:
            folder = loading.locate(app.settings.file).parent
            _tell(texts.only_printed(tables.shared_by(new, folder, app.settings.defaults)))
    problems = [texts.left(line) for line in lines if isinstance(line, RejectedLine)]
    problems += map(texts.differs, conversion.differences(moved, destination, cron))
    notes = [*problems, *texts.rewritten(moved), *texts.pitfall_notes(moved)]
    _tell(["", *notes] if notes else [])
    return int(bool(problems))


def _tell(notes: Iterable[str]) -> None:
    sys.stdout.flush()
    for note in notes:
        print(note, file=sys.stderr)


def _read(file: Path | None, system: bool | None, cron: Daemon) -> Crontab:
    try:
        if file is None:
            return reading.read(
                owner_files.text_in(_installed_crontab(), "the crontab"), bool(system), cron
            )
        if file == Path("-"):
            return reading.read(owner_files.text_in(sys.stdin.buffer, "the crontab"), system, cron)
        place = file.absolute()
        if system is None and (place == Path("/etc/crontab") or place.parent.name == "cron.d"):
            system = True
        return reading.read(owner_files.read_text(file), system, cron)
    except owner_files.UnreadableFile as error:
        raise Refusal(f"Nothing was imported: {error}", "Then try again.") from None


def _installed_crontab() -> io.BytesIO:
    remedy = "Name a file, as in: runvigil import-crontab FILE"
    try:
        done = subprocess.run(["crontab", "-l"], stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise Refusal("There is no crontab program on the PATH", remedy) from None
    if done.returncode:
        raise Refusal("crontab -l failed", remedy, done.stderr.decode(errors="replace").strip())
    return io.BytesIO(done.stdout)


async def _destination(app: App) -> Destination:
    catalogue = app.settings.catalogue
    named_lines = [status.name for status in await jobs_of(app) if status.job.kind == "named line"]
    user = next((each.pw_name for each in pwd.getpwall() if each.pw_uid == os.getuid()), None)
    return Destination(
        catalogue.declared,
        taken={*catalogue.taken_names, *named_lines},
        user=user or os.environ.get("LOGNAME", str(os.getuid())),
        home=str(Path.home()),
        zone=app.settings.zone,
        machine_zone=local_zone(),
        now=clock.now().at,
    )


async def _write(
    app: App, lines: Sequence[ImportedLine | RejectedLine], comments: Sequence[str]
) -> None:
    file = loading.locate(app.settings.file)
    moved = [line for line in lines if isinstance(line, ImportedLine)]
    new = [line for line in moved if line.is_new]
    if shared := tables.shared_by(new, file.parent, app.settings.defaults):
        lines = [shared.used_by(each) if isinstance(each, ImportedLine) else each for each in lines]
    if new:
        content = _with_blocks(file, tables.blocks(lines, comments))
        # Paused first, since a running service takes up the file at once.
        await _pause(app, new, FOREVER)
        try:
            if shared:
                atomic.write(shared.path, shared.content)
            atomic.write(file.resolve(), content, like=file.resolve())
        except OSError:
            if shared:
                shared.path.unlink(missing_ok=True)
            await _pause(app, new, clock.now().at)
            raise
        app.adopt(last_good.as_written(file).settings)
        await app.follow_renames()  # So that they are known if they are renamed next.
        async with app.store.write() as tx:  # Cron has run its @reboot lines in this boot.
            await schedules.note_booted(
                tx, [line.name for line in new if is_reboot(line.entry.times)]
            )
        await note_in_audit(app, "import-crontab", f"{len(new)} added, paused")
        written = (shared.used_by(line) if shared else line for line in new)
        has_a_secret = any(any(masking.secret_values(each.keys.get("env", {}))) for each in written)
        if has_a_secret and file.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
            _tell([texts.readable_by_others(file)])
    still_paused = {status.job.action for status in await jobs_of(app) if status.paused}
    paused = [line.name for line in moved if line.is_new or line.name in still_paused]
    print(*texts.written(file, shared, moved, paused), sep="\n")


async def _pause(app: App, lines: Sequence[ImportedLine], until: float) -> None:
    async with app.store.write() as tx:
        await pauses.put(tx, [line.name for line in lines], clock.now().at, until)


def _with_blocks(file: Path, blocks: Iterable[str]) -> bytes:
    """The settings file's bytes, unchanged, plus the blocks that it lacks. They must load."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    old = file.read_bytes() if file.exists() else b""
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    added = (f"\n{block}\n".encode().replace(b"\n", newline) for block in blocks)
    whole = old + newline if old and not old.endswith(b"\n") else old
    whole += b"".join(block for block in added if block not in old)
    with tempfile.NamedTemporaryFile(
        prefix=".runvigil-", suffix=".draft", dir=file.parent
    ) as draft:
        draft.write(whole)
        draft.flush()
        try:
            loading.load(Path(draft.name))
        except loading.SettingsError as error:
            cause = f"{file} is unchanged, since it would not load ({error.problem})"
            raise Refusal(cause, "Leave out --write, and add the actions by hand.") from None
    return whole


verbs.command("import-crontab", rich_help_panel=panels.MAINTENANCE)(
    with_app(import_crontab, load=last_good.as_written)
)
