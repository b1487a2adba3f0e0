"""The allowlist, in which a word from the chat is only ever a key to look up."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from actions.base import variables
from actions.base.owner_files import UnreadableFile
from actions.base.phrases import first_few
from actions.base.refusal import Refusal, UnknownName
from actions.catalogue.action import Action, Declarations
from actions.catalogue.launch import EXEC, Kind, Launch, secrets_in
from store.runs import Run

SELF_TEST = "self-test"
BUILT_IN = (SELF_TEST, "failure-test", "status", "check")

L = TypeVar("L", bound=Launch)


@dataclass(frozen=True, slots=True)
class Catalogue:
    declared: Declarations
    kinds: Mapping[str, Kind]
    self_test: Action
    settings_file: Path | None = None
    refused: Mapping[str, str] = field(default_factory=dict)
    """By file name, why that file cannot be a choice. Set by `listing`."""

    @property
    def actions(self) -> Mapping[str, Action]:
        return self.declared.actions

    @property
    def taken_names(self) -> frozenset[str]:
        """The names of all actions, built in or not, in lower case. No cron line can have one."""
        return frozenset(map(str.lower, [*BUILT_IN, EXEC, *self.actions]))

    def find(self, word: str) -> str:
        """Return the owner's spelling of an action's name."""
        if name := _match(word, self.actions):
            return name
        if not self.actions:
            raise UnknownName("Unknown action", "Add it to the settings as [actions.NAME].", word)
        offer_matches("Unknown action", [word], ([name] for name in self.actions))
        names = difflib.get_close_matches(word, self.actions, n=1) or list(self.actions)[:8]
        raise UnknownName("Unknown action", f"Did you mean {' or '.join(names)}?", word)

    def listing(self, name: str) -> "Catalogue":
        """A catalogue with the choices that an action takes from files. It may hang on a mount."""
        if name not in self.actions or not self.actions[name].lists_its_choices:
            return self
        try:
            listing = self.actions[name].list_choices()
        except UnreadableFile as error:
            raise Refusal(f"{name} cannot be run yet", f"Fix this: {error}.") from None
        return replace(self.having(name, listing.choices), refused=listing.refused)

    def having(self, name: str, choices: Mapping[str, list[str]]) -> "Catalogue":
        action = self.actions[name].model_copy(update={"choices": choices})
        declared = replace(self.declared, actions={**self.actions, name: action})
        return replace(self, declared=declared)

    def choose(self, name: str, words: Sequence[str]) -> list[str]:
        """Return the owner's spelling of each choice that was made. Some may still be open."""
        choices = self.actions[name].choices
        for file, why in self.refused.items():
            is_meant = words and " ".join(words) in (file, file.rpartition(".")[0])
            if is_meant and not any(_match(words[0], values) for values in choices.values()):
                raise Refusal("That file cannot be a choice", f"{why}.")
        if len(words) > len(choices):
            usage = " ".join([name, *map(str.upper, choices)])
            raise Refusal("Unexpected word", f"Ask for: {usage}", words[len(choices)])
        chosen: list[str] = []
        for word, (choice, values) in zip(words, choices.items(), strict=False):
            if (value := _match(word, values)) is None:
                alike = ([name, *chosen, v] for v in values if word.casefold() in v.casefold())
                offer_matches(f"Unknown {choice}", [name, *chosen, word], alike if word else ())
                raise Refusal(f"Unknown {choice}", f"Choose from: {', '.join(values)}.", word)
            chosen.append(value)
        return chosen

    def check_it_runs_alone(self, name: str) -> None:
        if name in self.actions and self.actions[name].step_only:
            users = [other for other, action in self.actions.items() if name in action.uses]
            remedy = f"Run {first_few(users, 3)}." if users else "Name it in a pipeline's steps."
            raise Refusal(f"{name} runs only as a step", remedy)

    def launch(self, name: str, words: Sequence[str] = ()) -> Launch:
        self.check_it_runs_alone(name)
        return self.unguarded_launch(name, words)

    def unguarded_launch(self, name: str, words: Sequence[str]) -> Launch:
        """A launch that ignores `step_only`: for a run that exists already, or for a pipeline."""
        if name == SELF_TEST:
            return self._prepare(name, self.self_test, {})
        action, chosen = self.actions[name], self.choose(name, words)
        if missing := list(action.choices.items())[len(chosen) :]:
            choice, values = missing[0]
            remedy = ". ".join([f"Add one of: {', '.join(values)}", *self.refused.values()])
            raise Refusal(f"{name} needs a {choice}", f"{remedy}.")
        launch = self._prepare(name, action, dict(zip(action.choices, chosen, strict=True)))
        return replace(launch, job_key=" ".join([name, *chosen]))

    def unattended_launch(self, name: str) -> Launch:
        """With nobody there to choose, the first value of each choice is taken."""
        return self.unguarded_launch(name, list(self.actions[name].first_choices.values()))

    def scheduled_launch(self, name: str, choices: Sequence[str]) -> Launch:
        """The runs of a round take turns, even where the action may overlap."""
        launch = self.launch(name, choices)
        if len(self.actions[name].scheduled_choices) == 1:
            return launch
        return replace(launch, action=launch.action.model_copy(update={"overlap": False}))

    def resumed(self, earlier: Run, frozen: Action | None) -> Launch:
        """The launch that resumes a run: by today's settings, or by its spec if unregistered."""
        again = frozen.again(self.declared) if frozen and earlier.action == EXEC else None
        if not earlier.can_be_resumed or (earlier.action == EXEC and again is None):
            remedy = "Only a cycle, or a registered agent or pipeline, that stopped midway can be."
            if earlier.clean_up_time and earlier.report.resumable is False:
                remedy = "Its clean-up may have undone a step. Run it from the start."
            raise Refusal(f"{earlier.run_id} cannot be resumed", remedy)
        if again:
            launch = self._prepare(EXEC, again, {})
        else:
            name = self.find(earlier.action)
            launch = self.listing(name).launch(name, earlier.choices)
        launch = launch.read()
        if launch.launch_error:  # A run is resumed only once, and this must not be that once.
            raise Refusal(
                f"{earlier.run_id} cannot be resumed yet", f"Fix this: {launch.launch_error}."
            )
        if launch.program != earlier.executor:
            raise Refusal(f"{launch.name} is no longer run as it was", "Run it from the start.")
        return launch.resuming(earlier)

    def ad_hoc(self, shape: type[L], action: Action, **own: Any) -> L:
        """A launch that is typed at the terminal. Nothing from the chat may come here."""
        launch = self._prepare(EXEC, action, {})
        assert isinstance(launch, shape)
        return replace(launch, **own)

    def governing(self, run: Run) -> Action | None:
        """Today's settings for a run: its action's, its parent's, or the terminal's defaults."""
        name = run.action
        if run.parent and name not in self.actions:
            name = name.rpartition("-")[0]
        is_ad_hoc = name == EXEC or (name != run.action and name in self.kinds)
        return self.actions.get(name, self.declared.defaults if is_ad_hoc else None)

    def _prepare(self, name: str, action: Action, picked: Mapping[str, str]) -> Launch:
        """A launch, as far as it follows from the settings alone. `Launch.read` does the rest."""
        environment = {"PYTHONUNBUFFERED": "1"} | variables.without_secrets(
            self.declared.own_secrets
        )
        if self.settings_file:
            environment["RUNVIGIL_CONFIG"] = str(self.settings_file)
        launch = self._chosen(name, action, picked)
        return replace(
            launch,
            secrets=secrets_in(environment | launch.action.env, self.declared),
            reader=lambda unread: unread.with_inputs(environment, self.declared),
        )

    def _chosen(self, name: str, action: Action, picked: Mapping[str, str]) -> Launch:
        chosen = {choice: picked[choice] for choice in action.choices}
        shape = self.kinds[action.kind].launch
        launch = shape(name=name, action=action.with_choices(chosen), choices=[*chosen.values()])
        members = [self._chosen(*member, picked) for member in action.members(name, self.actions)]
        return launch.with_members(members, self.declared)


def _match(word: str, declared: Iterable[str]) -> str | None:
    """Phones add capitals, so a word may differ in case where that leaves no doubt."""
    alike = [value for value in declared if value.casefold() == word.casefold()]
    exact = [value for value in alike if value == word]
    return (exact or alike)[0] if exact or len(alike) == 1 else None


def step_names(actions: Mapping[str, Action]) -> set[str]:
    """The names of the actions that are steps, or are declared to be nothing else."""
    used = {step for action in actions.values() for step in action.uses}
    return used | {name for name, action in actions.items() if action.step_only}


def guards_of_steps(actions: Mapping[str, Action]) -> dict[str, list[str]]:
    """For each step that has any, the pipelines above it whose guards it would get round alone."""
    found: dict[str, list[str]] = {}
    for name, action in actions.items():
        for step in dict.fromkeys(_below(action, actions)) if action.guards_its_steps else ():
            found.setdefault(step, []).append(name)
    return found


def _below(action: Action, actions: Mapping[str, Action]) -> Iterator[str]:
    for step in action.uses:
        yield step
        yield from _below(actions[step], actions)


class PartOfAName(UnknownName):
    """Each of `matches` could take the place of the words that were `given`."""

    def __init__(self, cause: str, given: Sequence[str], matches: list[list[str]]) -> None:
        names = [" ".join(match) for match in matches]
        super().__init__(cause, f"Did you mean {first_few(names, 8)}?", " ".join(given))
        self.given, self.matches = given, matches


def offer_matches(cause: str, given: Sequence[str], names: Iterable[Sequence[str]]) -> None:
    """Raise if some names hold every word that was given. A part of a name never counts as it."""
    parts = " ".join(given).casefold().split()
    matches = [[*name] for name in names if all(p in " ".join(name).casefold() for p in parts)]
    if parts and matches:
        raise PartOfAName(cause, given, matches)
