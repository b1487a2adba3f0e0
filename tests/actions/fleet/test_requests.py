from dataclasses import replace

import pytest

from actions.base.clock import Moment
from actions.fleet import requests
from store.fleet import Forwarded

ASKED = Forwarded("key", "web1", {}, False, asked_at=1000, asked_tick=50, boot="first")
GRANTED = replace(ASKED, claim="claim")


@pytest.mark.parametrize(
    ("request_", "now", "is_given_up"),
    [
        (ASKED, Moment(1299, 349, "first"), False),
        (ASKED, Moment(1300, 51, "first"), True),
        (ASKED, Moment(0, 350, "first"), True),
        (GRANTED, Moment(5000, 51, "first"), False),
        (GRANTED, Moment(0, 350, "first"), True),
        (GRANTED, Moment(1300, 1, "second"), True),
    ],
)
def test_a_request_is_not_given_up_while_its_machine_could_still_start_it(
    request_, now, is_given_up
):
    assert requests.is_to_be_given_up(request_, now) == is_given_up


def test_a_request_that_was_told_as_unknown_has_no_time_left_though_the_clock_goes_back():
    now = Moment(1010, 60, "first")
    assert requests.seconds_left(GRANTED, now) == 290
    assert requests.seconds_left(replace(GRANTED, state="in doubt"), now) == 0
