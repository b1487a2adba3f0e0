"""The number of the issue that an entry's target names."""

import re

VARIABLE = "RUNVIGIL_WORK_ISSUE"

_NUMBER = r"0*([1-9][0-9]{0,9})(?![0-9A-Za-z]|\.[0-9])"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?<![a-z])issues?[ /:_-]*#?{_NUMBER}",
        rf"/(?:pulls?|merge_requests)/{_NUMBER}",
        rf"(?:[#＃]|(?<![a-z])gh-){_NUMBER}",
        rf"^{_NUMBER}$",
    )
]
"""The surest first: `PR #7 for issue #41` is about 41."""


def number_in(target: str) -> str | None:
    """Digits alone, so that no other part of the target can reach a command."""
    return next((found[1] for form in _FORMS if (found := form.search(target.strip()))), None)
