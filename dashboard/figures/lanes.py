"""Gives each job on a host a place of its own. A lane is one core, and the lanes of a host are the bits of a number."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from functools import reduce
from operator import or_
from typing import NamedTuple


class Role(IntEnum):
    JOB = 0
    SET_ASIDE = 1
    """An advance reservation. It is drawn beneath jobs, and so may share their lanes."""
    GUEST = 2
    """A job that runs in an advance reservation."""


class Piece(NamedTuple):
    bar: int
    lane: int
    height: int


def pack(
    bars: Iterable[tuple[int, int, int, int, int]],
    capacity: int,
    *,
    whole: bool = False,
    pins: Mapping[int, int] | None = None,
    sent: Mapping[int, int] | None = None,
) -> Iterator[Piece]:
    """Places bars, given as (number, start, end, cores, role) in the order of their start.

    Where the free lanes are not adjacent a bar is cut into pieces, so that lanes beyond `capacity` are only used
    when the host really is oversubscribed. With `whole`, it goes to the first gap that holds all of it instead.
    A bar's place depends only on the bars that came before it, back to when the host was last empty.
    `pins` has the lanes that some bars are to get, provided that no other pinned bar has them. The rest give way.
    `sent` tells when bars were dispatched. Where it can, a bar keeps off the lanes of jobs that still ran then, since
    the plan of that moment shows both.
    """
    bars = list(bars)
    claims = [(bar[1], pins[bar[0]]) for bar in bars if bar[0] in pins and bar[4] != Role.SET_ASIDE] if pins else []
    host = (1 << capacity) - 1
    busy = set_aside = 0
    endings: list[tuple[int, bool, int]] = []
    left: list[tuple[int, int]] = []
    for number, start, end, cores, role in bars:
        while endings and endings[0][0] <= start:
            ended, was_set_aside, lanes = heapq.heappop(endings)
            if was_set_aside:
                set_aside &= ~lanes
            else:
                busy &= ~lanes
                left.append((ended, lanes))
        if not capacity:
            host = (1 << (busy | set_aside).bit_length()) - 1
        beneath = role == Role.SET_ASIDE and not whole
        pinned = pins.get(number, 0) if pins else 0
        warm = _during(left, sent[number] + 1, start + 1) if sent and number in sent else 0
        if pinned and pinned.bit_count() == cores and not pinned & (set_aside if beneath else busy):
            lanes = pinned
        elif whole:
            lanes = _first_gap(cores, busy | warm | _during(claims, start, end))
        elif beneath:
            lanes = _take(cores, host & ~busy & ~set_aside, host & ~set_aside, ~set_aside)
        else:
            preferred = set_aside if role == Role.GUEST else ~set_aside
            free = ~(busy | _during(claims, start, end))
            # On a host that is exactly full, the two more likely overlap by a clock's error than in truth.
            if warm and ((busy | warm) >> capacity or (host & free & ~warm).bit_count() >= cores):
                free &= ~warm
            lanes = _take(cores, host & free & preferred, host & free, free)
        if beneath:
            set_aside |= lanes
        else:
            busy |= lanes
        heapq.heappush(endings, (end, beneath, lanes))
        for lane, height in _stretches(lanes):
            yield Piece(number, lane, height)


def _during(events: list[tuple[int, int]], start: int, end: int) -> int:
    """All the lanes of the (time, lanes) in that time."""
    if not events:
        return 0
    return reduce(or_, (lanes for _, lanes in events[bisect_left(events, (start,)) : bisect_left(events, (end,))]), 0)


def _first_gap(cores: int, busy: int) -> int:
    gaps = _stretches(~busy & ((1 << busy.bit_length()) - 1))
    return ((1 << cores) - 1) << next((lane for lane, height in gaps if height >= cores), busy.bit_length())


def _take(cores: int, best: int, allowed: int, unbounded: int) -> int:
    for free in (best, allowed):
        if free.bit_count() >= cores:
            fitting = [(height, lane) for lane, height in _stretches(free) if height >= cores]
            return ((1 << cores) - 1) << min(fitting)[1] if fitting else _gather(cores, free)
    # All that is free within the host, and the nearest lanes beyond it.
    beyond = unbounded & ((1 << (max((~unbounded).bit_length(), allowed.bit_length()) + cores)) - 1)
    return _gather(cores, beyond, largest_first=False)


def _gather(cores: int, free: int, *, largest_first: bool = True) -> int:
    taken = 0
    for lane, height in sorted(_stretches(free), key=lambda stretch: -stretch[1] * largest_first):
        taken |= ((1 << min(height, cores - taken.bit_count())) - 1) << lane
    return taken


def _stretches(lanes: int) -> Iterator[tuple[int, int]]:
    """The first lane and the length of each run of set bits."""
    while lanes:
        lowest = lanes & -lanes
        rest = lanes & (lanes + lowest)
        yield lowest.bit_length() - 1, (lanes ^ rest).bit_count()
        lanes = rest
