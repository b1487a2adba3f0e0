"""The settings in force: those in the file or, while that is broken, the last that were good.

Every process loads them here and keeps what is good, so that nothing which the owner has removed
can come back from an older copy.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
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


@dataclass(frozen=True, slots=True)
class SettingsFault:
    """Why the settings in force are not those in the file."""

    problem: str
    """As in a `SettingsError`, so it can go to the chat."""
    since: float
    written: Settings | None = None
    """The file's own settings, if they load and only lack something that the last good had."""
    has_last_good: bool = True


@dataclass(frozen=True, slots=True)
class Loaded:
    settings: Settings
    fault: SettingsFault | None = None


def load(
    given: Path | None, *, is_the_service: bool = False, serving: Path | None = None
) -> Loaded:
    """Raises SettingsError if the file is broken, and was never good.

    A running service passes its state folder as `serving`: it must not test its own lock, and it
    has its own way with files that hang.
    """
    copies = Copies(loading.locate(given))
    for _ in range(_TRIES):
        kept = copies.latest()
        try:
            sources = _read_in_time(given) if kept and not serving else loading.read(given)
            settings = loading.build(sources)
        except SettingsError as error:
            if (old := _settings_in(copies.latest())) is None:
                raise
            return Loaded(old, fault_of(error))
        if kept and kept != sources:
            if fallback := _fallback_to(sources, settings, kept, serving):
                return fallback
            if not is_the_service and _is_broken_without_variables(sources, kept, serving):
                break
        is_kept = kept == sources and not copies.lie_in(settings.state_dir)
        if is_kept or copies.keep(
            sources, settings.state_dir, partial(_is_current, given, sources)
        ):
            _keep_for_others(copies, sources, settings, serving)
            break
    return Loaded(settings)


def as_written(given: Path | None) -> Loaded:
    """Load the file itself, for a verb that starts or changes something: no older copy will do."""
    loaded = load(given)
    if loaded.fault is None:
        return loaded
    if (written := loaded.fault.written) is None:
        raise SettingsError(loading.locate(given), loaded.fault.problem)
    written.state_dir = loaded.settings.state_dir
    return replace(loaded, settings=written)


def last_served(given: Path | None) -> Settings | None:
    return _settings_in(Copies(loading.locate(given)).served())


def note_served(given: Path | None, in_force: Settings) -> None:
    """Mark the latest copy as served, unless it has another token by now, which is untried."""
    copies = Copies(loading.locate(given))
    if (latest := copies.latest()) and latest != copies.served():
        kept = _settings_in(latest)
        if kept and kept.telegram.token == in_force.telegram.token:
            copies.note_served(latest)


def fault_of(error: SettingsError) -> SettingsFault:
    hangs = error.problem == NO_ANSWER
    return SettingsFault(error.problem, clock.now().at if hangs else _changed_at(error.file))


def state_dir_problem(folder: Path) -> str | None:
    """Why no state folder can be made at this path, if it cannot. Only a try shows that."""
    nearest = next(filter(os.path.lexists, (folder, *folder.parents)))
    try:
        check_the_owner(folder)
        os.rmdir(tempfile.mkdtemp(prefix=".runvigil-", dir=nearest))
    except WrongUser:
        return "state_dir: that folder is another user's: choose one of your own"
    except OSError as error:
        return f"state_dir: no state can be kept there ({error.strerror}): check the path"
    return None


def lost_header(settings: Settings) -> str | None:
    """Without its header, an action's keys load as part of the `[defaults]` above it."""
    for key in ("command", "steps"):
        used = [getattr(action, key, None) for action in settings.actions.values()]
        if (given := getattr(settings.defaults, key)) and given not in used:
            return f"defaults.{key}: no action uses it: put its [actions.NAME] back, or remove it"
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


def _try_to_build(sources: Sources, environ: Mapping[str, str]) -> Settings | None:
    with suppress(SettingsError):
        return loading.build(sources, environ)
    return None


def _settings_in(copy: Sources | None) -> Settings | None:
    if copy is None:
        return None
    return _try_to_build(copy, os.environ) or _try_to_build(copy, dict(_valid_variables(copy)))


def _valid_variables(copy: Sources) -> Iterator[tuple[str, str]]:
    """Our variables, less any that is itself the fault: the copy then does without it."""
    for name, value in os.environ.items():
        is_needed = _NEVER_IGNORED.search(name.upper())
        if variables.is_ours(name) and (is_needed or _try_to_build(copy, {name: value})):
            yield name, value


def _fallback_to(
    sources: Sources, settings: Settings, kept: Sources, serving: Path | None
) -> Loaded | None:
    """The kept settings, if the new ones load but have lost something that worked."""
    if (old := _settings_in(kept)) and (
        problem := _what_was_lost(sources, settings, kept, old, serving)
    ):
        return Loaded(old, SettingsFault(problem, _changed_at(sources.file), settings))
    return None


def _is_broken_without_variables(sources: Sources, kept: Sources, serving: Path | None) -> bool:
    """A variable of this process, such as the token, may hide a fault that the service meets."""
    if (old := _try_to_build(kept, {})) is None:
        return False
    new = _try_to_build(sources, {})
    return new is None or _what_was_lost(sources, new, kept, old, serving) is not None


def _what_was_lost(
    sources: Sources, new: Settings, kept: Sources, old: Settings, serving: Path | None
) -> str | None:
    """Why settings that load still count as broken: they lack something that worked before."""
    if sources.toml is None and kept.toml is not None:
        return loading.NO_SUCH_FILE
    if not (sources.toml or "").strip() and (kept.toml or "").strip():
        return "the file is empty: save it again, or write a comment in it if that is meant"
    if problem := _obstacle_to_moving(old.state_dir, new.state_dir, serving):
        return problem
    if not lost_header(old) and (problem := lost_header(new)):
        return problem
    known = {obstacle.cause for obstacle in old.obstacles_to_serving}
    # A service may have its token in a variable that this process lacks.
    if not known or service_lock.was_ever_served(old.state_dir):
        for obstacle in new.obstacles_to_serving:
            if obstacle.cause not in known:
                return str(obstacle)
    return next(_lost_files(new, old), None)


def _obstacle_to_moving(old: Path, new: Path, serving: Path | None) -> str | None:
    if new == old:
        return None
    if problem := state_dir_problem(new):
        return problem
    is_served = old == serving if serving else service_lock.is_served(old)
    return STATE_DIR_CHANGED if is_served else None


def _lost_files(new: Settings, old: Settings) -> Iterator[str]:
    """Each path that was changed to one with no file. A new action's file may come later."""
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
        if now and is_changed and not _is_a_file(now) and (not before or _is_a_file(before)):
            yield f"{key}: there is no file {now.name[:60]}: check the path"


def _is_a_file(path: Path) -> bool:
    """A pipe counts as a file."""
    return os.path.exists(path) and not os.path.isdir(path)


def _keep_for_others(
    copies: Copies, sources: Sources, settings: Settings, serving: Path | None
) -> None:
    """The service may have another HOME than this process, or under sudo another user."""

    def replaces(kept: Sources) -> bool:
        return (
            not _fallback_to(sources, settings, kept, serving)
            and not _is_broken_without_variables(sources, kept, serving)
            and _is_current(settings.file, sources)
        )

    if not sources.is_piped:
        copies.keep_for_others(sources, settings.state_dir, replaces)


def _changed_at(file: Path) -> float:
    now, files = clock.now().at, filter(os.path.exists, (file, loading.dotenv_beside(file)))
    times = [each.stat().st_ctime for each in files] if os.path.exists(file) else []
    return min(now, max(times, default=now))
