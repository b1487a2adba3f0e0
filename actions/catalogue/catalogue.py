"""The allowlist, in which a word from the chat is only ever a key to look up.

`exec_job`, `cycle_job` and `relay_job` take what the owner types at the terminal instead.
"""

import difflib
import hashlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from actions.base import variables
from actions.base.masking import without_folders
from actions.base.owner_files import UnreadableFile
from actions.base.refusal import Refusal
from actions.base.values import usable_id
from actions.catalogue.action import Action, Proof, Relay
from actions.catalogue.launch import EXEC, Launch, Resumption
from actions.catalogue.preparation import outline, prompt_of, with_inputs
from actions.catalogue.steps import cycle_of, roles_of, steps_of
from actions.kinds.cycle.tiers import ModelTiers
from actions.kinds.relay.route import TOKEN_VARIABLE, RelayRouter, Route, not_set_up
from store.runs import Run

SELF_TEST = "self-test"
BUILT_IN = (SELF_TEST, "failure-test", "status", "check")

_TERMINALS_CYCLE = "cycle"
"""What its roles are named after, since it is no action."""
_OF_THE_TERMINALS_CYCLE = ("cycle", "cwd", "agent", "proof")
_GREETING = [sys.executable, "-I", "-S", "-c", "print('runvigil self-test: the worker ran')"]


@dataclass(frozen=True, slots=True)
class Catalogue:
    actions: Mapping[str, Action]
    defaults: Action
    own_secrets: Sequence[str] = ()
    settings_file: Path | None = None
    tiers: ModelTiers = field(default_factory=ModelTiers)
    openclaw: RelayRouter | None = None

    @property
    def router(self) -> RelayRouter:
        if self.openclaw is None:
            raise not_set_up()
        return self.openclaw

    def find(self, word: str) -> str:
        """Return the owner's spelling of an action's name."""
        if name := _match(word, self.actions):
            return name
        if not self.actions:
            raise Refusal("Unknown action", "Add it to the settings as [actions.NAME].", word)
        names = difflib.get_close_matches(word, self.actions, n=1) or list(self.actions)[:8]
        raise Refusal("Unknown action", f"Did you mean {' or '.join(names)}?", word)

    def choose(self, name: str, words: Sequence[str]) -> list[str]:
        """Return the owner's spelling of each choice that was made. Some may still be open."""
        choices = self.actions[name].choices
        if len(words) > len(choices):
            usage = " ".join([name, *map(str.upper, choices)])
            raise Refusal("Unexpected word", f"Ask for: {usage}", words[len(choices)])
        chosen = []
        for word, (choice, values) in zip(words, choices.items(), strict=False):
            if (value := _match(word, values)) is None:
                raise Refusal(f"Unknown {choice}", f"Choose from: {', '.join(values)}.", word)
            chosen.append(value)
        return chosen

    def launch(self, name: str, words: Sequence[str] = ()) -> Launch:
        if name == SELF_TEST:
            return self._prepare(name, self._plain(command=_GREETING), {})
        action, chosen = self.actions[name], self.choose(name, words)
        if missing := list(action.choices.items())[len(chosen) :]:
            choice, values = missing[0]
            raise Refusal(f"{name} needs a {choice}", f"Add one of: {', '.join(values)}.")
        launch = self._prepare(name, action, dict(zip(action.choices, chosen, strict=True)))
        return replace(launch, streak_key=" ".join([name, *chosen]))

    def unattended_launch(self, name: str) -> Launch:
        """With nobody there to choose, the first value of each choice is taken."""
        return self.launch(name, list(self.actions[name].first_choices.values()))

    def resumed(self, earlier: Run, frozen: Action | None) -> Launch:
        """By today's settings. A cycle from the terminal is in none, and goes by its spec."""
        if not earlier.can_be_resumed or (earlier.action == EXEC and frozen is None):
            remedy = "Only a cycle, or a registered agent or pipeline, that stopped midway can be."
            raise Refusal(f"{earlier.run_id} cannot be resumed", remedy)
        if frozen and earlier.action == EXEC:
            launch = self.cycle_launch(
                {key: getattr(frozen, key) for key in _OF_THE_TERMINALS_CYCLE}
            )
        else:
            launch = self.launch(self.find(earlier.action), earlier.choices)
        launch = launch.read()
        if launch.launch_error:  # A run is resumed only once, and this must not be that once.
            raise Refusal(
                f"{earlier.run_id} cannot be resumed yet", f"Fix this: {launch.launch_error}."
            )
        if launch.program != earlier.executor:
            raise Refusal(f"{launch.name} is no longer run as it was", "Run it from the start.")
        return replace(launch, resumes=Resumption.of(earlier))

    def members(self, name: str, action: Action) -> list[tuple[str, Action]]:
        """The actions that this one runs in its turn."""
        if action.cycle:
            return roles_of(_TERMINALS_CYCLE if name == EXEC else name, action)
        return steps_of(name, self.actions) if action.steps else []

    def governing(self, run: Run) -> Action | None:
        """Today's settings for a run: its action's, its cycle's, or the terminal's defaults."""
        name = run.action
        if run.parent and name not in self.actions:
            name = cycle_of(name) or name
        return self.actions.get(name, self.defaults if name in (EXEC, _TERMINALS_CYCLE) else None)

    def digest(self, name: str) -> str | None:
        """Changes whenever anything about the action does, its steps and prompts included."""
        if name not in self.actions:
            return None
        digest = hashlib.sha256()
        for _, action in [(name, self.actions[name]), *self.members(name, self.actions[name])]:
            digest.update(action.model_dump_json().encode())
            with suppress(UnreadableFile):
                digest.update(prompt_of(action).encode())
        return digest.hexdigest()

    def exec_launch(
        self, argv: list[str], run_id: str | None, keys: Mapping[str, object]
    ) -> Launch:
        """Any command, in the current folder. Only the terminal may ask for this."""
        if run_id is not None:
            usable_id(run_id, "run id")
        action = self._plain(command=argv or None, cwd=Path.cwd(), **keys)
        if action.stale_after <= action.heartbeat:
            action = action.model_copy(update={"stale_after": 3 * action.heartbeat})
        same_line = hashlib.sha256(ascii((argv, action.prompt, action.cwd)).encode()).hexdigest()
        return replace(
            self._prepare(EXEC, action, {}), run_id=run_id, streak_key=f"{EXEC} {same_line}"
        )

    def cycle_launch(self, keys: Mapping[str, object]) -> Launch:
        """A cycle for any task file. Only the terminal may ask for this."""
        own = {key: getattr(self.defaults, key) for key in ("agent", "model", "extra_args")}
        action = self._plain(command=None, timeout=None, quiet_after=None, **(own | dict(keys)))
        if not (action.agent or self.tiers.models):
            raise Refusal(
                "A cycle needs an agent", "Add --agent codex, or [models] to the settings."
            )
        return self._prepare(EXEC, action, {})

    def relay_launch(self, route: Route, text: str, timeout: float | None = None) -> Launch:
        """Any text, for an agent. Only the terminal may ask for this."""
        keys = {"relay": Relay(to=route.target), "timeout": timeout or self.defaults.timeout}
        action = self._plain(command=None, cwd=Path("/"), quiet_after=None, **keys)
        launch = with_inputs(
            Launch(EXEC, action, {}), self._launchers_environment(), self.own_secrets
        )
        return self._on_its_way(replace(launch, prompt=text), route)

    def _plain(self, **keys: object) -> Action:
        """The defaults, less those that make sense only for an action of the owner's."""
        bare = {"proof": Proof(), "choices": {}, "confirm": False, "schedule": None}
        bare |= {
            "agent": None,
            "prompt": None,
            "steps": None,
            "cycle": None,
            "relay": None,
            "cycle_role": None,
            "model": None,
            "extra_args": [],
        }
        return self.defaults.model_copy(update={**bare, "overlap": True, **keys})

    def _prepare(self, name: str, action: Action, picked: Mapping[str, str]) -> Launch:
        launch = outline(name, action, picked, self._launchers_environment(), self.own_secrets)
        steps = [
            replace(outline(member, own, picked, {}, ()), serves_a_cycle=bool(action.cycle))
            for member, own in self.members(name, action)
        ]
        launch = replace(launch, steps=steps, reader=self._read)
        return replace(launch, tiers=self.tiers) if action.cycle else launch

    def _read(self, launch: Launch) -> Launch:
        launch = with_inputs(launch, launch.environment, self.own_secrets)
        steps = [
            replace(
                self._routed(with_inputs(step, launch.environment, self.own_secrets)),
                digest=self.digest(step.name),
            )
            for step in launch.steps
        ]
        # What could never finish is not begun.
        launch_errors = (f"{step.name}: {step.launch_error}" for step in steps if step.launch_error)
        launch_error = launch.launch_error or next(launch_errors, None)
        return self._routed(replace(launch, steps=steps, launch_error=launch_error))

    def _routed(self, launch: Launch) -> Launch:
        if launch.action.relay is None:
            return launch
        try:
            return self._on_its_way(launch, self.router.of_the_owner(launch.action.relay.to))
        except Refusal as refusal:
            return replace(
                launch, launch_error=launch.launch_error or without_folders(str(refusal))
            )

    def _on_its_way(self, launch: Launch, route: Route) -> Launch:
        """The token goes in the environment, which is never stored."""
        token = {TOKEN_VARIABLE: self.router.gateway.token or ""}
        return replace(launch, route=route, environment=launch.environment | token)

    def _launchers_environment(self) -> dict[str, str]:
        environment = {"PYTHONUNBUFFERED": "1"} | variables.without_secrets(self.own_secrets)
        if self.settings_file:
            environment["RUNVIGIL_CONFIG"] = str(self.settings_file)
        return environment


def _match(word: str, declared: Iterable[str]) -> str | None:
    """Phones add capitals, so a word may differ in case where that leaves no doubt."""
    alike = [value for value in declared if value.casefold() == word.casefold()]
    exact = [value for value in alike if value == word]
    return (exact or alike)[0] if exact or len(alike) == 1 else None
