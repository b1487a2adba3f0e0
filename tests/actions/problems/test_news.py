"""What `decide` has a channel sent, as a subject's problems change."""

from dataclasses import replace

import pytest

from actions.health.mutes import Mutes
from actions.problems.news import decide
from store.problems import FRONT, Problem, Told

FAILING = Problem("job", "job", "failing", 10, failures=1, raised_at=10, id=1)
LATE = Problem("job", "job", "late", 10, raised_at=10, id=2)
CLEAN_UP = Problem("job", "job", "clean-up", 10, insists=1, raised_at=10, id=3)
FAULT = Problem("!runvigil polling", "polling", "fault", 10, raised_at=10, id=4)
MUTED = {"job": [(5, 100)]}


class Channel:
    """It sends what is decided, and keeps its record."""

    def __init__(self, name=FRONT, mutes=()):
        self.name, self.mutes = name, Mutes(dict(mutes))
        self.problems, self.told = {}, {}

    def news(self, *changed, at=20):
        for problem in changed:
            old = self.problems.get(problem.id)
            self.problems[problem.id] = replace(problem, revision=old.revision + 1 if old else 1)
        rows = [(p, self.told.get(p.id, Told(p.id, self.name))) for p in self.problems.values()]
        return decide([row for row in rows if not row[1].is_done], self.mutes, at)

    def hears(self, *changed, at=20):
        if (news := self.news(*changed, at=at)) is None:
            return "later"
        sent_as = (1, 7) if self.name == FRONT and news.says != "nothing" else (None, None)
        self.told |= {told.problem: told for told in news.records(*sent_as)}
        return news.says


def recovered(problem, at=15):
    return problem.ended(at, "recovered")


def test_an_incident_is_an_alert_then_edits_and_an_all_clear():
    chat, again = Channel(), replace(FAILING, failures=2)
    heard = [chat.hears(FAILING), chat.hears(), chat.hears(again), chat.hears(recovered(again))]
    assert heard == ["alert", "nothing", "edit", "all-clear"]


def test_a_subject_rings_once_and_is_clear_only_when_its_last_problem_ends():
    chat = Channel()
    changes = LATE, FAILING, recovered(LATE), recovered(FAILING)
    assert [*map(chat.hears, changes)] == ["alert", "edit", "edit", "all-clear"]


def test_a_channel_that_cannot_edit_hears_only_of_a_change_of_the_worst_kind():
    mail = Channel("mail")
    changes = LATE, FAILING, replace(FAILING, failures=2), recovered(LATE)
    assert [*map(mail.hears, changes)] == ["alert", "edit", "nothing", "nothing"]


def test_what_needs_a_person_rings_again_but_only_once():
    chat = Channel()
    assert [*map(chat.hears, (FAILING, CLEAN_UP, CLEAN_UP))] == ["alert", "alert", "edit"]


@pytest.mark.parametrize("fact", [{"alert_after": 2}, {"is_quiet": True}, {"is_held": True}])
def test_what_was_never_worth_an_alert_has_no_all_clear(fact):
    chat, slight = Channel(), replace(FAILING, **fact)
    assert [chat.hears(slight), chat.hears(replace(slight, ended_at=15))] == ["nothing"] * 2


def test_the_failure_that_reaches_alert_after_rings():
    chat = Channel()
    changes = (replace(FAILING, alert_after=2, failures=count) for count in (1, 2, 3))
    assert [*map(chat.hears, changes)] == ["nothing", "alert", "edit"]


def test_what_came_and_went_in_an_outage_is_one_all_clear_that_counts_every_failure():
    news = Channel().news(recovered(FAILING), recovered(replace(FAILING, id=2, failures=2), 18))
    assert (news.says, news.is_past, news.failures) == ("all-clear", True, 3)


def test_an_all_clear_that_was_overtaken_is_not_sent_and_its_failures_stay_counted():
    chat = Channel()
    chat.hears(FAILING)
    news = chat.news(recovered(FAILING), replace(FAILING, id=2, since=18))
    assert (news.says, news.lead.id, news.failures) == ("edit", 2, 2)


@pytest.mark.parametrize("target", ["*", "job", "job db"])
def test_a_mute_holds_an_alert_back_until_it_ends(target):
    chat = Channel(mutes={target: [(5, 100)]})
    assert chat.hears(replace(FAILING, subject="job db")) == "later"
    assert [chat.hears(at=100), chat.hears(at=101)] == ["alert", "nothing"]


def test_what_came_and_went_under_a_mute_is_never_told():
    assert Channel(mutes=MUTED).hears(recovered(FAILING), at=100) == "nothing"


def test_under_a_mute_an_alert_is_edited_and_at_its_end_there_is_one_reminder():
    chat = Channel(mutes={"job": [(30, 100)]})
    assert [chat.hears(FAILING), chat.hears(replace(FAILING, failures=2), at=50)] == [
        "alert",
        "edit",
    ]
    assert chat.news(at=100).is_a_reminder
    assert [chat.hears(at=100), chat.hears(at=101)] == ["alert", "nothing"]


def test_the_all_clear_of_an_earlier_alert_waits_for_the_end_of_a_mute():
    chat = Channel(mutes={"job": [(30, 100)]})
    heard = [chat.hears(FAILING), chat.hears(recovered(FAILING, 40), at=50), chat.hears(at=100)]
    assert heard == ["alert", "later", "all-clear"]


def test_a_mute_holds_back_no_fault():
    assert Channel(mutes={"*": [(5, 100)]}).hears(FAULT) == "alert"


@pytest.mark.parametrize(("name", "heard"), [(FRONT, "alert"), ("mail", "nothing")])
def test_a_minor_fault_stays_off_the_notifiers(name, heard):
    assert Channel(name).hears(replace(FAULT, facts={"is_minor": True})) == heard


@pytest.mark.parametrize(("name", "heard"), [(FRONT, "edit"), ("mail", "nothing")])
def test_what_is_set_aside_gets_no_all_clear(name, heard):
    channel = Channel(name)
    channel.hears(FAILING)
    assert channel.hears(FAILING.ended(15, "It was dismissed.", is_set_aside=True)) == heard


@pytest.mark.parametrize(
    ("problem", "says"),
    [(FAILING, "alert"), (recovered(replace(FAILING, is_quiet=True)), "all-clear")],
)
def test_an_alert_that_may_have_arrived_is_repeated_or_cleared(problem, says):
    news = decide([(problem, Told(1, FRONT, in_doubt=True))], Mutes({}), 20)
    assert (news.says, news.in_doubt) == (says, True)
