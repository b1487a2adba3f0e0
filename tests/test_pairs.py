"""Faults hide where two features share a run, so each such pair has a test in which they meet."""

import re
from itertools import combinations
from pathlib import Path

FEATURES = "waiting retries always pauses reloads pruning restores clock fleet"
MEETINGS = """
waiting retries  a_run_fails_at_its_wait_limit_and_is_not_retried
waiting always   a_clean_up_that_was_waiting_its_turn_rings_and_keeps_the_outcome
waiting pauses   the_rest_of_a_round_waits_for_the_end_of_the_pause
waiting reloads  an_old_command_never_gets_new_variables
waiting pruning  pruning_leaves_a_pause_and_the_runs_that_wait
waiting restores a_run_that_was_admitted_and_never_claimed_does_not_start
waiting clock    a_wait_limit_comes_after_its_time_awake
waiting fleet    a_run_that_waits_there_is_held_to_one_version
retries always   each_attempt_of_a_pipeline_has_its_clean_up
retries pauses   a_retry_waits_past_its_wait_limit
retries reloads  its_retries_go_on_under_the_new_name
retries pruning  earlier_attempts_stay_while_a_retry_is_pending
retries restores a_pending_retry_does_not_start
retries clock    a_retry_comes_after_its_delay_awake
retries fleet    the_hubs_verbs_take_a_machines_names
always pauses    a_pause_holds_no_step_and_no_clean_up_of_a_run_under_way
always reloads   a_clean_up_runs_as_it_was_though_the_settings_have_lost_it
always pruning   no_step_of_an_open_pipeline_is_pruned
always restores  a_clean_up_that_was_still_to_come_in_a_copy_is_not_repeated
always clock     a_clock_that_is_set_cuts_no_clean_up_short
always fleet     a_clean_up_that_never_ran_there_is_one_tap_at_the_hub
pauses reloads   the_pause_holds_for_a_service_that_has_not_reloaded_yet
pauses pruning   pruning_leaves_a_pause_and_the_runs_that_wait
pauses restores  a_restore_neither_ends_a_pause_nor_brings_one_back
pauses clock     a_pause_with_no_end_holds_when_the_clock_is_set_back
pauses fleet     the_hubs_pause_holds_a_round_there_through_a_renaming
reloads pruning  a_keep_that_is_shortened_by_a_reload_spares_what_is_open
reloads restores a_copy_from_before_a_renaming_follows_it
reloads clock    a_reload_is_taken_in_and_keeps_the_pause_when_the_clock_is_set_back
reloads fleet    a_hub_and_its_machine_both_start_and_each_says_so
pruning restores the_id_of_a_run_that_was_pruned_since_the_copy_does_not_come_again
pruning clock    a_clock_that_leaps_ahead_does_not_prune_the_history
pruning fleet    the_hub_gets_the_result_of_a_run_that_is_soon_pruned
restores clock   commands_are_heard_when_the_clock_is_put_right_after_a_restore
restores fleet   a_restored_machine_tells_through_its_hub_and_repeats_nothing
clock fleet      a_request_that_was_told_as_unknown_has_no_time_left_though_the_clock_goes_back
"""
TESTS = {(one, other): test for one, other, test in map(str.split, MEETINGS.strip().splitlines())}


def test_every_pair_is_listed():
    assert [*TESTS] == [*combinations(FEATURES.split(), 2)]


def test_every_listed_test_exists():
    source = "".join(file.read_text() for file in Path(__file__).parent.rglob("test_*.py"))
    assert {*TESTS.values()} - {*re.findall(r"def test_(\w+)", source)} == set()
