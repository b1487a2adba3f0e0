"""What other tools call our keys. No likeness of spelling would lead from theirs to ours."""

from collections.abc import Collection

_SCHEDULE = "schedule", 'use schedule, as in schedule = "*/15 * * * *"'
_STEPS = (
    "steps",
    'put the actions in order in a pipeline, as in steps = ["dump", "upload"],'
    " or give them one lock if they only must not run together",
)
_ADVICE = {
    "every cron crontab interval oncalendar schedules": _SCHEDULE,
    "after before depends dependson needs requires": _STEPS,
    "retry retrypolicy maxretries attempts restart": ("retries", "use retries, as in retries = 2"),
    "persistent": ("catch_up", "use catch_up = true"),
    "successexitstatus": ("ok_exit_codes", "use ok_exit_codes, as in ok_exit_codes = [0, 24]"),
    "killsignal signalonstop": ("stop_signal", 'use stop_signal, as in stop_signal = "INT"'),
    "finally cleanup execstoppost": ("always", 'use always, as in always = ["start-db"]'),
    "dir workdir workingdir workingdirectory": ("cwd", 'use cwd, as in cwd = "~/site"'),
    "environment": ("env", 'use env, as in env = { NAME = "value" }'),
}
"""For their spellings, in lower case and without `_` or `-`: our key, and how to write it."""


def advice(key: str, known: Collection[str]) -> str | None:
    """Only in a table that has our key."""
    plain = key.lower().replace("_", "").replace("-", "")
    found = (ours for theirs, ours in _ADVICE.items() if plain in theirs.split())
    return next((text for our_key, text in found if our_key in known), None)
