"""The allowlist. What comes from outside is only ever a key to look up here."""

import difflib
import hashlib
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from actions import masking
from actions.action import Action, Proof, fill
from actions.job import Job, Resumption
from actions.owner_files import UnreadableFile, read_prompt, read_variables
from actions.refusal import Refusal
from actions.steps import steps_of
from actions.values import NAME
from store.runs import Run

SELF_TEST = "self-test"
EXEC = "exec"
BUILT_IN = (SELF_TEST, "failure-test", "status", "check")

_GREETING = [sys.executable, "-I", "-S", "-c", "print('runvigil self-test: the worker ran')"]


@dataclass(frozen=True, slots=True)
class Catalogue:
    actions: Mapping[str, Action]
    defaults: Action
    own_secrets: Sequence[str] = ()
    settings_file: Path | None = None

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

    def job(self, name: str, words: Sequence[str] = ()) -> Job:
        if name == SELF_TEST:
            return self._prepare(name, self._plain(command=_GREETING))
        action, chosen = self.actions[name], self.choose(name, words)
        if missing := list(action.choices.items())[len(chosen) :]:
            choice, values = missing[0]
            raise Refusal(f"{name} needs a {choice}", f"Add one of: {', '.join(values)}.")
        picked = dict(zip(action.choices, chosen, strict=True))
        job = self._prepare(name, action, picked)
        steps = [
            replace(self._prepare(step, own, picked, job.environment), digest=self.digest(step))
            for step, own in steps_of(name, self.actions)
        ]
        # A pipeline that could never finish is not begun.
        obstacles = (f"{step.name}: {step.obstacle}" for step in steps if step.obstacle)
        obstacle = job.obstacle or next(obstacles, None)
        return replace(job, streak_key=" ".join([name, *chosen]), steps=steps, obstacle=obstacle)

    def resumed(self, earlier: Run) -> Job:
        if not earlier.can_be_resumed:
            remedy = "Only an agent's session or a pipeline can be, once it has stopped short."
            raise Refusal(f"{earlier.run_id} cannot be resumed", remedy)
        job = self.job(self.find(earlier.action), earlier.choices)
        if job.program != earlier.executor:
            raise Refusal(f"{job.name} is no longer run as it was", "Run it from the start.")
        return replace(job, resumes=Resumption(earlier.number, earlier.details.get("session_id")))

    def digest(self, name: str) -> str | None:
        """Changes whenever anything about the action does, its steps and prompts included."""
        if name not in self.actions:
            return None
        digest = hashlib.sha256()
        for _, action in [(name, self.actions[name]), *steps_of(name, self.actions)]:
            digest.update(action.model_dump_json().encode())
            with suppress(UnreadableFile):
                digest.update(read_prompt(action.prompt).encode() if action.prompt else b"")
        return digest.hexdigest()

    def exec_job(self, argv: list[str], run_id: str | None, keys: Mapping[str, object]) -> Job:
        """Any command, in the current folder. Only the terminal may ask for this."""
        if run_id is not None and (not NAME.fullmatch(run_id) or run_id.isdigit()):
            remedy = "Use up to 64 letters, digits, dots, dashes or underscores, not digits alone."
            raise Refusal("Not a usable run id", remedy, run_id)
        action = self._plain(command=argv or None, cwd=Path.cwd(), **keys)
        if action.stale_after <= action.heartbeat:
            action = action.model_copy(update={"stale_after": 3 * action.heartbeat})
        same_line = hashlib.sha256(ascii((argv, action.prompt, action.cwd)).encode()).hexdigest()
        return replace(self._prepare(EXEC, action), run_id=run_id, streak_key=f"{EXEC} {same_line}")

    def _plain(self, **keys: object) -> Action:
        """The defaults, less those that make sense only for an action of the owner's."""
        bare = {"proof": Proof(), "choices": {}, "confirm": False, "schedule": None}
        bare |= {"agent": None, "prompt": None, "steps": None, "model": None, "extra_args": []}
        return self.defaults.model_copy(update={**bare, "overlap": True, **keys})

    def _prepare(
        self,
        name: str,
        action: Action,
        picked: Mapping[str, str] | None = None,
        inherited: dict[str, str] | None = None,
    ) -> Job:
        chosen = {choice: picked[choice] for choice in action.choices} if picked else {}
        action = action.with_choices(chosen)
        environment = (inherited or self._launchers_environment()) | {"PWD": str(action.cwd)}
        prompt = obstacle = None
        try:
            environment |= read_variables(action.env_file) if action.env_file else {}
        except UnreadableFile as error:
            obstacle = f"env_file: {error}"
        try:
            prompt = fill(read_prompt(action.prompt), chosen) if action.prompt else None
        except UnreadableFile as error:
            obstacle = f"prompt: {error}"
        environment |= action.env
        secrets = masking.fingerprints([*masking.secret_values(environment), *self.own_secrets])
        job = Job(name, action, environment, secrets, [*chosen.values()], obstacle, prompt=prompt)
        return replace(job, stdin=prompt.encode()) if prompt and action.command else job

    def _launchers_environment(self) -> dict[str, str]:
        environment = {"PYTHONUNBUFFERED": "1"} | {
            variable: value
            for variable, value in os.environ.items()
            if not any(secret in value for secret in self.own_secrets)
        }
        if self.settings_file:
            environment["RUNVIGIL_CONFIG"] = str(self.settings_file)
        return environment


def _match(word: str, declared: Iterable[str]) -> str | None:
    """Phones add capitals, so a word may differ in case where that leaves no doubt."""
    alike = [value for value in declared if value.casefold() == word.casefold()]
    exact = [value for value in alike if value == word]
    return (exact or alike)[0] if exact or len(alike) == 1 else None
