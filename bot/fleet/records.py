"""A run's record as far as the hub may see it: what a chat would be shown, and no more."""

from dataclasses import replace

from actions.runs.reconciler import Finding
from bot import records
from bot.app import App
from bot.texts import reasons, runs

_STAYS_HERE = ("command", "prompt_template", "worktree", "session_id", "write_scope")


def for_the_hub(app: App, finding: Finding) -> dict[str, object]:
    run = app.as_shared_now(finding.run)
    reason, artifact = reasons.full(run), runs.proved(run)
    shown = replace(run, failure_reason=reason.text if reason else None, quote=None)
    return (
        records.record(app, replace(finding, run=shown))
        | dict.fromkeys(_STAYS_HERE)
        | {"artifact": artifact and artifact.text, "cause": run.cause}
    )
