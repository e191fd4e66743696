"""Causes of moves, on pairs of plans small enough to work out by eye."""

from serfboard.demo.causes import explain_moves
from serfboard.demo.jobs import Booking, Job, Plan
from serfboard.demo.site import HOSTS, MPI_Q, USERS

A, B = HOSTS[:2]


def booking(number, host, start, end, *, reserving):
    job = Job(number, "job", USERS["asato"], MPI_Q, 0, 32, 2, 0, 0, None, 1, 0, 1)
    return Booking(job, 1, (host,), start, end, reserving)


def running(number, host, end):
    return booking(number, host, 0, end, reserving=False)


def reserved(number, host, start):
    return booking(number, host, start, start + 1000, reserving=True)


def moves(before, after, *, down_before=(), down_after=()):
    found = explain_moves([Plan(300, before, frozenset(down_before)), Plan(600, after, frozenset(down_after))])
    return {move.job: (set(move.causes), move.displaced_by, set(move.indirect_causes)) for move in found}


def test_a_job_that_takes_the_place_is_named():
    before = [running(1, A, 2000), reserved(2, A, 2000)]
    after = [running(1, A, 2000), reserved(3, A, 2000), reserved(2, A, 3000)]
    assert moves(before, after) == {2: ({"displaced"}, (3,), set())}


def test_an_overrun_reaches_the_second_reservation_through_the_first():
    before = [running(1, A, 600), reserved(2, A, 600), reserved(3, A, 1600)]
    after = [running(1, A, 900), reserved(2, A, 900), reserved(3, A, 1900)]
    assert moves(before, after) == {2: ({"overrun"}, (), set()), 3: ({"displaced"}, (2,), {"overrun"})}


def test_an_early_end_that_starts_one_job_makes_room_for_the_next():
    before = [running(1, A, 1500), reserved(2, A, 1500), reserved(3, A, 2500)]
    after = [booking(2, A, 600, 1600, reserving=False), reserved(3, A, 1600)]
    assert moves(before, after) == {3: ({"made_room"}, (), {"ended_early"})}


def test_a_promise_on_a_host_that_fails_slips_because_the_host_left():
    before = [running(1, A, 2000), running(2, B, 5000), reserved(3, A, 2000)]
    after = [running(2, B, 5000), reserved(3, B, 5000)]
    assert moves(before, after, down_after=[A]) == {3: ({"host_left"}, (), set())}


def test_a_promise_that_moves_to_a_repaired_host_gains_because_the_host_joined():
    before = [running(2, B, 5000), reserved(3, B, 5000)]
    after = [running(2, B, 5000), booking(4, A, 600, 900, reserving=False), reserved(3, A, 900)]
    assert moves(before, after, down_before=[A]) == {3: ({"host_joined"}, (), set())}
