from collections import Counter

import pytest

from sayable_training.study.schedule import Design, Schedule
from tests.study.studies import judgment, pair

PAIRS = [pair(number) for number in range(12)]


def work(schedule, rater, limit=99, attentive=True):
    """The judgments that a rater makes, until none are left or `limit` is reached."""
    made = []
    while len(made) < limit and (plan := schedule.plan(rater, {})).tasks:
        pair, mode, check = plan.tasks[0]
        answer = (check.choice, check.margin) if check and attentive else ("b", "slightly")
        made.append(judgment(pair, *answer, rater=rater, mode=mode, check=check))
        schedule.add(made[-1])
    return made


def ids(judgments):
    return [one.pair.id for one in judgments if not one.check]


@pytest.mark.parametrize(("pairs", "every", "checks"), [(1, 10, 1), (12, 5, 3), (12, 0, 0), (3, 1, 3)])
def test_a_rater_gets_each_pair_once_and_the_counter_includes_the_checks(pairs, every, checks):
    schedule = Schedule(PAIRS[:pairs], Design(check_every=every))
    total = schedule.plan("r1", {}).total
    made = work(schedule, "r1")
    assert sorted(ids(made)) == sorted(one.id for one in PAIRS[:pairs])
    assert len(made) == total == pairs + checks


def test_checks_come_at_other_places_for_other_raters():
    schedule = Schedule(PAIRS, Design())
    assert len({tuple(bool(one.check) for one in work(schedule, f"r{number}")) for number in range(6)}) > 3


def test_a_restart_goes_on_where_the_rater_was():
    running = Schedule(PAIRS, Design(check_every=3))
    made = work(running, "r1", limit=7)
    assert Schedule(PAIRS[::-1], Design(check_every=3), made).plan("r1", {}) == running.plan("r1", {})


def test_short_sittings_overlap_in_twos_and_then_spread():
    schedule = Schedule(PAIRS, Design(pairs_per_rater=4, check_every=0))
    first, second, third = (set(ids(work(schedule, rater))) for rater in ("r1", "r2", "r3"))
    assert (len(first), first, len(third - first)) == (4, second, 4)


def test_a_pair_closes_but_an_inattentive_rater_doesnt_close_it():
    schedule = Schedule(PAIRS, Design(raters_per_pair=1))
    assert len(ids(work(schedule, "careless", attentive=False))) == 12
    assert len(ids(work(schedule, "r1"))) == 12
    assert work(schedule, "r2") == []


def test_a_pair_that_another_rater_has_open_isnt_given_twice():
    schedule = Schedule(PAIRS, Design(raters_per_pair=1))
    held = schedule.plan("r1", {}).tasks[0]
    assert schedule.plan("r2", {"r1": held}).tasks[0].pair != held.pair


def test_in_both_modes_each_pair_is_heard_and_read_but_never_by_one_rater():
    schedule = Schedule(PAIRS, Design(modes=("listen", "read"), check_every=0))
    made = work(schedule, "r1") + work(schedule, "r2")
    assert set(Counter((one.rater, one.mode) for one in made).values()) == {6}
    assert len({(one.pair.id, one.mode) for one in made}) == len({(one.pair.id, one.rater) for one in made}) == 24
