"""How an agent asks: with a fence of our own at the end of its turn, which no prose resembles."""

import re

from actions.driver import answers
from actions.driver.answers import Answer, InvalidAnswer

MOST_OPTIONS = 4

_TAG = "runvigil-question"
_FORM = (
    f"end your turn with a code fence whose language is `{_TAG}`, and nothing after it. It holds "
    'only JSON such as {"question": "…", "options": ["…", "…"]}, with at most four options'
)
HOW_TO_ASK = (
    "## If you cannot go on\n\nYou work unattended, so decide what you reasonably can. Only if you "
    f"cannot go on without the owner's decision, {_FORM}. They are read on a phone: keep the "
    "question under 150 characters and each option under 50. You will be told which was chosen."
)

_OPENING = re.compile(rf"^[ \t]*```[ \t]*{_TAG}[ \t\r]*$", re.MULTILINE)


class Asked(Answer):
    question: str
    options: list[str]

    def __str__(self) -> str:
        listed = (f"{number}. {option}" for number, option in enumerate(self.options, 1))
        return "\n".join([self.question, *listed])


class MisplacedQuestion(InvalidAnswer):
    """More words follow the question, so the agent may only have quoted it."""


def read(last_words: str) -> Asked | None:
    """The question in an agent's last words, if any. Raises InvalidAnswer if it is unusable."""
    _, *fenced = _OPENING.split(last_words)
    if not fenced:
        return None
    content = fenced[-1].strip()
    if re.search(r"^[ \t]*```\s*\S", content, re.MULTILINE):
        raise MisplacedQuestion("more words follow it")
    asked = answers.read(Asked, content.removesuffix("```"))
    if not 1 <= len(asked.options) <= MOST_OPTIONS:
        raise InvalidAnswer(
            f"it has {len(asked.options)} options, and may have 1 to {MOST_OPTIONS}"
        )
    if not all(map(str.strip, [asked.question, *asked.options])):
        raise InvalidAnswer("it is empty, or an option is")
    return asked


def correction(fault: InvalidAnswer) -> str:
    return (
        f"Your question could not be put to the owner: {fault}. If you meant to ask, {_FORM}. "
        "Otherwise give your final answer again, without that fence."
    )


def reply(asked: Asked, number: int) -> str:
    """The prompt that gives the agent its answer. It holds only the agent's own words."""
    return (
        f"You asked: {asked.question}\n\nThe owner chose: {asked.options[number - 1]}\n\n"
        "Go on with the same task."
    )
