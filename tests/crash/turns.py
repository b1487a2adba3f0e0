"""The tally of locks, retries and clean-ups."""

from collections import Counter

from tests.crash.workloads import CLEAN_UP, RETRIES


def faults(storm, runs, truth):
    return {
        "two holders of one lock": [
            run_id for deeds in truth.values() for run_id, deed, *_ in deeds if deed == "shares"
        ],
        "runs left waiting for nothing": [
            str(run) for run in runs if run.waiting_for or run.cause == "wait limit"
        ],
        "attempts beyond the limit": [*_wrong_attempts(storm, runs)],
        "clean-ups skipped or run twice": [*_wrong_clean_ups(storm, runs)],
    }


def tidied(storm):
    """Each ticket whose clean-up ran, with the outcome that it was told."""
    file = storm.machine.home / "tidied"
    return [tuple(line.split()) for line in file.read_text().splitlines()] if file.exists() else []


def _wrong_attempts(storm, runs):
    for ticket, count in Counter(run.ticket for run in runs if not run.parent).items():
        if count > RETRIES + 1:
            yield f"{ticket} had {count} attempts"
    for run in runs:
        if run.next_attempt and (
            run.cause not in ("exit", "launch")
            or "retries" not in storm.tickets[run.ticket].workload.keys
        ):
            yield f"{run} was retried"


def _wrong_clean_ups(storm, runs):
    done = tidied(storm)
    for pipeline in runs:
        ticket = storm.tickets.get(pipeline.ticket)
        if pipeline.parent or not ticket or CLEAN_UP not in ticket.workload.pipeline_keys:
            continue
        steps = [run for run in runs if run.parent == pipeline.number]
        own = [run for run in steps if run.run_id.startswith(f"{CLEAN_UP}-")]
        outcomes = [outcome for number, outcome in done if number == pipeline.ticket]
        has_lived = pipeline.started_at and pipeline.number not in storm.runs_hit
        was_hit = any(run.number in storm.runs_hit or run.cause == "launch" for run in own)
        if len(own) > 1 or len(outcomes) > 1:
            yield f"{pipeline.run_id} cleaned up twice"
        elif has_lived and not was_hit and outcomes != [pipeline.state]:
            yield f"{pipeline.run_id} {pipeline.state}, and its clean-up wrote {outcomes}"
