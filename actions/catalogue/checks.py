"""What a kind's checks for `doctor` look at, and what they find."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from actions.base import owner_files
from actions.catalogue.action import Action, Declarations
from actions.catalogue.catalogue import Catalogue

Level = Literal["ok", "warning", "error"]
PathOwner = Literal["running service", "installed service", "shell", "action"]
A = TypeVar("A", bound=Action)

RELATIVE_PATHS = "A relative path starts at the folder of the settings."
INSTALL = "runvigil service --install"


@dataclass(frozen=True, slots=True)
class Diagnosis:
    level: Level
    text: str
    remedy: str | None = None


@dataclass(frozen=True, slots=True)
class SearchPath:
    value: str
    owner: PathOwner

    def of(self, action: Action) -> "SearchPath":
        own = action.env.get("PATH")
        with suppress(owner_files.UnreadableFile):
            own = own or action.read_env_file().get("PATH")
        return SearchPath(own, "action") if own else self

    def lacks(self, who: str, program: str, needed_by: Path | None = None) -> Diagnosis:
        named = f"{program}, which {needed_by.name} needs," if needed_by else program
        remedy = "Install it, or give its full path"
        if " " in program:
            remedy = 'There is no shell: give each word by itself, as in ["df", "-h"]'
        elif "service" in self.owner:
            remedy += f", or pass on this shell's PATH with: {INSTALL} --force"
        return Diagnosis("error", f"{who}: {named} is not on the {self.owner}'s PATH", remedy)


@dataclass(frozen=True, slots=True)
class Installation:
    catalogue: Catalogue
    search_path: SearchPath
    """Where the service looks for programs, or would."""
    settings_file: Path
    state_dir: Path

    @property
    def declared(self) -> Declarations:
        return self.catalogue.declared

    def actions(self, kind: type[A]) -> dict[str, A]:
        return {name: a for name, a in self.declared.actions.items() if isinstance(a, kind)}


KindCheck = Callable[[Installation], Iterator[Diagnosis]]
