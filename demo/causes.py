"""Why each promise moved, from what the scheduler had in front of it when it placed the job.

A promise moves later only if something now stands in its old place, and earlier only if something that stood in
its new place is gone. Those things are the causes.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from serfboard.demo.jobs import Booking, Plan
from serfboard.demo.truth import Cause, Move

_Key = tuple[int, int]


def explain_moves(plans: Sequence[Plan]) -> tuple[Move, ...]:
    return tuple(move for before, after in pairwise(plans) for move in _moves(before, after))


def _key(booking: Booking) -> _Key:
    return booking.job.number, booking.task


def _moves(before: Plan, after: Plan) -> Iterator[Move]:
    old_ranks = {_key(booking): rank for rank, booking in enumerate(before.bookings)}
    were_running = {(_key(booking), booking.start) for booking in before.bookings if not booking.reserving}
    moved_by: dict[_Key, set[Cause]] = {}
    for rank, new in enumerate(after.bookings):
        old_rank = old_ranks.get(_key(new))
        if old_rank is None or not (old := before.bookings[old_rank]).reserving or old.start == new.start:
            continue
        causes: set[Cause] = set()
        if new.start > old.start:
            # A promised time that fell between two cycles could be kept no sooner than in the second.
            start = max(old.start, after.time)
            place = old._replace(start=start, end=start + old.end - old.start)
            blockers = _in_the_way(place, after.bookings[:rank])
            others = [booking for booking in blockers if (_key(booking), booking.start) not in were_running]
            if len(others) < len(blockers):
                causes.add("overrun")
            if not after.down_hosts.isdisjoint(old.hosts):
                causes.add("host_left")
            if others or (new.reserving and not causes):
                causes.add("displaced")
        else:
            blockers = _in_the_way(new, before.bookings[:old_rank])
            others = [booking for booking in blockers if booking.reserving]
            if len(others) < len(blockers):
                causes.add("ended_early")
            if not before.down_hosts.isdisjoint(new.hosts):
                causes.add("host_joined")
            if others:
                causes.add("made_room")
        indirect = {cause for booking in others for cause in moved_by.get(_key(booking), ())}
        moved_by[_key(new)] = causes | indirect
        if new.reserving:
            takers = sorted({booking.job.number for booking in others}) if "displaced" in causes else []
            yield Move(
                after.time, new.job.number, old.start, new.start, frozenset(causes), tuple(takers), frozenset(indirect)
            )


def _in_the_way(place: Booking, bookings: list[Booking]) -> list[Booking]:
    hosts = {host.name for host in place.hosts}
    return [
        booking
        for booking in bookings
        if booking.start < place.end and place.start < booking.end and any(host.name in hosts for host in booking.hosts)
    ]
