"""The settings in force: those in the file or, while that has a slip, the last that were good.

Every process loads them here and keeps what is good, so that nothing which the owner has removed
can come back from an older copy.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from actions.base import clock, owner_paths, variables
from actions.runs import service_lock
from bot.settings import loading
from bot.settings.copies import Copies
from bot.settings.loading import SettingsError, Sources
from bot.settings.model import Settings
from store.errors import WrongUser
from store.files import check_the_owner

NO_ANSWER = "the settings file or its .env does not answer: check the mount"
STATE_DIR_CHANGED = "state_dir has changed. Restart the service to move to it."

_NEVER_IGNORED = re.compile("OPERATORS|VIEWERS|ACTIONS|DEFAULTS|STATE_DIR|^RUNVIGIL_TELEGRAM$")
"""Variables without which the copy could allow more than the owner does, or use another store."""
_TRIES = 5

_IsServed = Callable[[Path], bool]


@dataclass(frozen=True, slots=True)
class Slip:
    problem: str
    """As in a `SettingsError`, so it can go to the chat."""
    since: float
    written: Settings | None = None
    """The file's own settings, if they load and only lack something that the last good had."""
    has_last_good: bool = True


@dataclass(frozen=True, slots=True)
class Loaded:
    settings: Settings
    slip: Slip | None = None


def load(given: Path | None, *, serving: Path | None = None) -> Loaded:
    """Raises SettingsError if the file is broken, and was never good.

    A service passes its state folder as `serving`: it must not test its own lock, and it has its
    own way with files that hang.
    """
    is_served = (lambda folder: folder == serving) if serving else service_lock.is_served
    copies = Copies(loading.locate(given))
    for _ in range(_TRIES):
        kept = copies.latest()
        try:
            sources = _read_in_time(given) if kept and not serving else loading.read(given)
            settings = loading.build(sources)
        except SettingsError as error:
            if (old := _settings_in(copies.latest())) is None:
                raise
            return Loaded(old, slip_of(error))
        if fallback := _instead_of(sources, settings, kept, is_served):
            return fallback
        if sources == kept or copies.keep(sources, partial(_is_current, given, sources)):
            _keep_for_others(copies, sources, settings, is_served)
            break
    return Loaded(settings)


def as_written(given: Path | None) -> Loaded:
    """For what starts or changes something by the file: its owner means no older version."""
    loaded = load(given)
    if loaded.slip is None:
        return loaded
    if (written := loaded.slip.written) is None:
        raise SettingsError(loading.locate(given), loaded.slip.problem)
    written.state_dir = loaded.settings.state_dir
    return replace(loaded, settings=written)


def last_served(given: Path | None) -> Settings | None:
    return _settings_in(Copies(loading.locate(given)).served())


def slip_of(error: SettingsError) -> Slip:
    hangs = error.problem == NO_ANSWER
    return Slip(error.problem, clock.now().at if hangs else _changed_at(error.file))


def state_dir_problem(folder: Path) -> str | None:
    """Only a try shows whether a folder can be made there."""
    nearest = next(filter(os.path.lexists, (folder, *folder.parents)))
    try:
        check_the_owner(folder)
        os.rmdir(tempfile.mkdtemp(prefix=".runvigil-", dir=nearest))
    except WrongUser:
        return "state_dir: that folder is another user's: choose one of your own"
    except OSError as error:
        return f"state_dir: no state can be kept there ({error.strerror}): check the path"
    return None


def _read_in_time(given: Path | None) -> Sources:
    try:
        return owner_paths.waiting_for(loading.read, given)
    except owner_paths.NoAnswer:
        raise SettingsError(loading.locate(given), NO_ANSWER) from None


def _is_current(given: Path | None, sources: Sources) -> bool:
    with suppress(SettingsError):
        return _read_in_time(given) == sources
    return False


def _settings_in(copy: Sources | None) -> Settings | None:
    """The slip may be in a variable of this process, which the copy then does without."""

    def built(environ: dict[str, str]) -> Settings | None:
        with suppress(SettingsError):
            return loading.build(copy, environ) if copy else None
        return None

    ours = {name: value for name, value in os.environ.items() if variables.is_ours(name)}
    return built(ours) or built(
        {
            n: value
            for n, value in ours.items()
            if _NEVER_IGNORED.search(n.upper()) or built({n: value})
        }
    )


def _instead_of(
    sources: Sources, settings: Settings, kept: Sources | None, is_served: _IsServed
) -> Loaded | None:
    """The kept settings, if those that have loaded are a slip all the same."""
    old = _settings_in(kept) if sources != kept else None
    if kept and old and (problem := _loss(sources, settings, kept, old, is_served)):
        return Loaded(old, Slip(problem, _changed_at(sources.file), settings))
    return None


def _loss(
    sources: Sources, new: Settings, kept: Sources, old: Settings, is_served: _IsServed
) -> str | None:
    """What makes a slip of settings that load: they lack something that worked before."""
    if sources.toml is None and kept.toml is not None:
        return loading.NO_SUCH_FILE
    if not (sources.toml or "").strip() and (kept.toml or "").strip():
        return "the file is empty: save it again, or write a comment in it if that is meant"
    if new.state_dir != old.state_dir:
        if problem := state_dir_problem(new.state_dir):
            return problem
        if is_served(old.state_dir):
            return STATE_DIR_CHANGED
    known = {obstacle.cause for obstacle in old.obstacles_to_serving}
    # A service may have its token in a variable that this process lacks.
    if not known or service_lock.was_ever_served(old.state_dir):
        for obstacle in new.obstacles_to_serving:
            if obstacle.cause not in known:
                return str(obstacle)
    return next(_lost_files(new, old), None)


def _lost_files(new: Settings, old: Settings) -> Iterator[str]:
    """A path that was changed into one where nothing is. A new action's file may come later."""
    paths = [("defaults.env_file", old.defaults.env_file, new.defaults.env_file)]
    for name, action in new.actions.items():
        if was := old.actions.get(name):
            own = [
                (f"actions.{name}.env_file", was.env_file, action.env_file),
                (f"actions.{name}.{action.task_key}", was.task_file, action.task_file),
            ]
            paths += [(key, before, now) for key, before, now in own if before]
    for key, before, now in paths:
        is_changed = now != before and "{" not in str(now)
        if now and is_changed and not os.path.exists(now) and os.path.exists(before or "/"):
            yield f"{key}: there is no {now.name[:60]}: check the path"


def _keep_for_others(
    copies: Copies, sources: Sources, settings: Settings, is_served: _IsServed
) -> None:
    """The service may have another HOME than this process, or under sudo another user."""

    def replaces(kept: Sources) -> bool:
        is_a_slip = _instead_of(sources, settings, kept, is_served) is not None
        return not is_a_slip and _is_current(settings.file, sources)

    if not sources.is_piped:
        copies.keep_for_others(sources, settings.state_dir, replaces)


def _changed_at(file: Path) -> float:
    now, files = clock.now().at, filter(os.path.exists, (file, loading.dotenv_beside(file)))
    times = [each.stat().st_ctime for each in files] if os.path.exists(file) else []
    return min(now, max(times, default=now))
