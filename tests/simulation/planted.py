"""Faults to plant in the product, each of which the simulation must catch.

Each is a wrapper of one function. It gets the real one first, and then that one's arguments.
"""

import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import inf
from unittest.mock import patch

from actions.fleet import presence, view
from actions.health import mutes
from actions.health import rules as health
from actions.jobs import listing, schedules, survey
from actions.problems import news, rules
from actions.runs import admission
from bot.delivery import owed
from bot.fleet import hello
from bot.metrics import measuring
from bot.texts import alerts
from bot.views import jobs_of
from store import fleet, problems, renaming, runs

FAULTS = {}
CAUGHT_BY = {}
"""For each, a seed that catches it, and with which kind of breach."""


def _in(owner, name, seed, breach):
    def register(wrapper):
        FAULTS[wrapper.__name__] = owner, name, wrapper
        CAUGHT_BY[wrapper.__name__] = seed, breach
        return wrapper

    return register


@contextmanager
def planted(fault):
    """Also in each module that has imported the function by its name."""
    owner, name, wrapper = FAULTS[fault]
    real = getattr(owner, name)
    ours = (
        m for key, m in sys.modules.items() if key.startswith(("actions.", "bot.", "tests.sim"))
    )
    with ExitStack() as stack:
        for each in {owner, *(module for module in ours if vars(module).get(name) is real)}:
            stack.enter_context(patch.object(each, name, lambda *a, **k: wrapper(real, *a, **k)))
        yield


# Green with no evidence


@_in(survey, "allow_for_blockers", 147, "false green")
async def a_hung_run_makes_nothing_late(real, *args):
    return replace(await real(*args), late_at=inf)


@_in(survey, "allow_for_blockers", 147, "false green")
async def waiting_behind_a_hung_lock_is_never_late(real, db, overdue, own, *rest):
    found = await real(db, overdue, own, *rest)
    return replace(found, late_at=inf) if own.behind else found


@_in(survey, "allow_for_blockers", 3262, "false green")
async def a_hung_retry_makes_nothing_late(real, db, overdue, own, *rest):
    found = await real(db, overdue, own, *rest)
    return replace(found, late_at=inf) if own.attempt > 1 else found


@_in(schedules, "_note_due_times", 59, "false green")
async def a_missed_time_is_forgotten(real, tx, job, times, why):
    return why == schedules.MISSED or await real(tx, job, times, why)


@_in(schedules, "_note_due_times", 175, "false green")
async def a_refused_time_is_forgotten(real, tx, job, times, why):
    return why not in (None, schedules.MISSED) or await real(tx, job, times, why)


@_in(measuring, "figures", 59, "false green")
async def the_metrics_call_a_late_job_healthy(real, app):
    late = {status.name: True for status in await jobs_of(app) if status.health == "late"}
    found = await real(app)
    return replace(found, healthy=found.healthy | late)


@_in(survey, "current", 1355, "false green")
async def the_views_leave_out_what_has_shrunk(real, *args):
    return [each for each in await real(*args) if each.kind != "shrunk"]


@_in(rules, "late", 47, "untrue word")
def a_run_that_has_only_begun_ends_lateness(real, *args):
    return (p.ended(args[-1], "has come again") if p.is_held else p for p in real(*args))


@_in(health, "after", 85, "false green")
def a_cancel_counts_as_a_pass(real, job, run):
    return real(job, replace(run, state="completed") if run.state == "cancelled" else run)


@_in(problems.Problem, "ended", 13, "untrue word")
def a_dismissal_is_called_a_recovery(real, problem, at, how, **_):
    return real(problem, at, how)


@_in(renaming, "rename", 82, "false green")
async def a_renaming_loses_the_job(real, *_):
    return


@_in(view, "of", 268, "false green")
async def the_hub_leaves_out_its_machines_problems(real, *args):
    found = await real(*args)
    return replace(found, problems=[each for each in found.problems if not each.machine])


@_in(hello, "_job", 170, "hidden hold")
def a_machine_keeps_its_pauses_from_the_hub(real, status):
    return real(replace(status, paused=False))


@_in(hello, "_job", 150, "hidden hold")
def a_machine_keeps_its_mutes_from_the_hub(real, status):
    return real(replace(status, muted_until=None))


# Silence, and a last word that is no longer true


@_in(rules, "of_an_open_run", 145, "silence")
def a_stuck_run_raises_no_alert(real, *args):
    return (replace(each, is_quiet=True) for each in real(*args))


@_in(news, "decide", 145, "silence")
def a_mute_destroys_the_news(real, rows, muted, now):
    """What was open during a mute is never told, as when a note was dropped."""
    found = real(rows, muted, now)
    began_muted = all(muted.until(p.subject, p.since) for p, _ in rows)
    return replace(found, says="nothing") if found and began_muted else found


@_in(rules, "clean_ups", 7, "silence")
def a_failed_clean_up_waits_for_alert_after(real, *args):
    return (replace(each, alert_after=3) for each in real(*args))


@_in(news, "decide", 1, "stale word")
def a_revived_entry_gets_no_all_clear(real, *args):
    found = real(*args)
    is_its = found and (found.says, found.lead.kind) == ("all-clear", "stalled")
    return replace(found, says="nothing") if is_its else found


@_in(owed.Owed, "read", 455, "silence")
async def a_machines_alert_misses_the_fallback(real, self, settings=None):
    due = await real(self, settings)
    if settings and settings.when == "fallback":
        due.to_send = [each for each in due.to_send if not each.subject.startswith("!web")]
    return due


@_in(presence, "record", 56, "stale word")
async def only_one_of_two_machines_is_cleared(real, tx, change, now):
    for machine in change.back:
        await fleet.note_all_clear(tx, machine.name)
    await real(tx, replace(change, back=[m for m in change.back if m.name == "web1"]), now)


@_in(news, "decide", 77, "miscount")
def what_came_and_went_in_an_outage_is_never_told(real, *args):
    found = real(*args)
    return replace(found, says="nothing") if found and found.is_past else found


@_in(owed.Owed, "note_doubt", 72, "miscount")
async def a_send_is_taken_as_done_before_it_is(real, self, tx, notice, in_doubt):
    await self.note_sent(tx, notice, None, None)


# False alarms, and alerts that ring again


@_in(listing, "is_declared", 109, "false red")
def a_removed_action_stays_failing(real, *_):
    return True


@_in(survey, "allow_for_blockers", 2108, "false red")
async def a_run_of_its_usual_length_makes_a_job_late(real, db, overdue, *rest):
    return replace(await real(db, overdue, *rest), late_at=overdue.late_at)


@_in(survey, "first_overdue", 59, "rang twice")
def a_late_alert_does_not_wait_after_a_start(real, *args):
    return (found := real(*args)) and replace(found, rings_from=0)


@_in(rules, "of_an_open_run", 50, "rang twice")
def each_slow_run_rings(real, *args):
    return (replace(each, insists=1) for each in real(*args))


@_in(rules, "by_its_results", 7, "rang twice")
def each_failure_rings(real, *args):
    return (replace(each, insists=each.failures) for each in real(*args))


@_in(rules, "by_its_results", 41, "rang twice")
def alert_after_is_ignored(real, *args):
    return (replace(each, alert_after=0) for each in real(*args))


@_in(mutes.Mutes, "until", 351, "rang in a mute")
def the_hubs_mute_misses_its_machines(real, self, subject, at):
    return None if subject.startswith("!web") else real(self, subject, at)


@_in(mutes.Mutes, "cover", 351, "stale news")
def stale_news_rings_at_the_end_of_the_hubs_mute(real, self, subject, *span):
    return not subject.startswith("!web") and real(self, subject, *span)


@_in(owed.Owed, "note_doubt", 129, "rang twice")
async def a_repeat_is_not_marked(real, *_):
    return


# Counts and runs


@_in(health, "after", 101, "miscount")
def a_pass_while_flapping_loses_the_count(real, job, run):
    later = real(job, run)
    return replace(later, incident_failures=1) if later.is_flapping else later


@_in(news, "decide", 7, "miscount")
def an_alert_is_not_edited_for_its_count(real, *args):
    found = real(*args)
    return replace(found, says="nothing") if found and not found.is_news else found


@_in(alerts, "_failures", 130, "count not shown")
def a_message_shows_another_count(real, *_):
    return "999 failures"


@_in(runs, "by_request", 37, "ran twice")
async def a_repeated_request_runs_again(real, db, key):
    if earlier := await real(db, key):
        await db.rows("UPDATE runs SET request = NULL WHERE number = ?", earlier.number)


@_in(admission, "_run_to_join", 200, "ran twice")
def a_due_time_queues_behind_its_own_run(real, *_):
    return None
