"""What `doctor` can find about coding agents."""

from collections.abc import Mapping, Sequence

from actions.kinds.cycle.routing.rules import Tier, TierName
from bot.texts.diagnosis import RELATIVE_PATHS, Diagnosis


def takes_flags(agent: str) -> Diagnosis:
    return Diagnosis("ok", f"{agent} is there, and its help lists every flag that we pass")


def dropped(agent: str, words: Sequence[str]) -> Diagnosis:
    remedy = f"Upgrade runvigil, or install the version of {agent} that docs/agents.md names."
    return Diagnosis("error", f"{agent} no longer lists {', '.join(words)}", remedy)


def gives_no_help(agent: str, arguments: Sequence[str]) -> Diagnosis:
    command = " ".join([agent, *arguments])
    return Diagnosis("error", f"`{command}` failed", "Run it yourself to see why.")


def prompt_unreadable(action: str, why: str) -> Diagnosis:
    remedy = f"Fix that file, or its path in actions.{action}. {RELATIVE_PATHS}"
    return Diagnosis("error", f"{action}: {why}", remedy)


def works_beside(action: str, held: Sequence[str]) -> Diagnosis:
    text = f"{action}: its cwd holds {' and '.join(held)}, which its agent could read or change"
    return Diagnosis("warning", text, "Give it a cwd that holds only the project.")


def no_repository(action: str, why: str) -> Diagnosis:
    return Diagnosis("error", f"{action}: {why}", "It needs git, and a cwd with a first commit.")


def tiers(action: str, players: Mapping[TierName, Tier], borrowed: Sequence[str]) -> Diagnosis:
    cast = ", ".join(
        f"{tier}: {p.agent} {p.model or '(its own model)'}" for tier, p in players.items()
    )
    if not borrowed:
        return Diagnosis("ok", f"{action}: {cast}")
    remedy = f"Add [models.{borrowed[0]}], or set agent on the action."
    return Diagnosis(
        "warning", f"{action}: another tier stands in for {', '.join(borrowed)} ({cast})", remedy
    )
