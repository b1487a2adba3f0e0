"""Made-up records, for tests that need no process behind them."""

from dataclasses import replace

from store.runs import Run


def a_run(number=1, **changes):
    run = Run(
        number,
        run_id=f"job-{number}",
        action="job",
        origin="terminal",
        command="true",
        triggered_at=1000.0,
        timeout_seconds=900,
        heartbeat_interval_seconds=10,
        stale_after=300,
        stop_grace=5,
        boot="this boot",
    )
    return replace(run, **changes)


def report(*blockers):
    findings = [{"level": "warning", "text": "The README is thin"}]
    findings += [{"level": "error", "text": text} for text in blockers]
    return {"summary": "Audited", "findings": findings}
