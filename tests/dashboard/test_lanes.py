from itertools import combinations

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from serfboard.dashboard.figures.bands import arrange, deal_lanes
from serfboard.dashboard.figures.lanes import Role, pack
from serfboard.periods import Period

BARS = st.lists(
    st.tuples(st.integers(0, 40), st.integers(1, 25), st.integers(1, 9), st.sampled_from(Role)), max_size=25
)


def lanes_of(bars, capacity, **options):
    lanes = {bar[0]: [] for bar in bars}
    for number, lane, height in pack(bars, capacity, **options):
        lanes[number] += range(lane, lane + height)
    return lanes


@settings(max_examples=300)
@given(BARS, st.integers(0, 16))
def test_bars_never_overlap_and_a_band_grows_only_as_far_as_its_host_is_oversubscribed(drawn, capacity):
    bars = [(n, start, start + length, cores, role) for n, (start, length, cores, role) in enumerate(sorted(drawn))]
    lanes = lanes_of(bars, capacity)
    assert [len(set(lanes[bar[0]])) for bar in bars] == [bar[3] for bar in bars]
    for layer in ([b for b in bars if b[4] != Role.SET_ASIDE], [b for b in bars if b[4] == Role.SET_ASIDE]):
        for a, b in combinations(layer, 2):
            assert a[2] <= b[1] or not set(lanes[a[0]]) & set(lanes[b[0]])
        peak = max(sum(bar[3] for bar in layer if bar[1] <= time < bar[2]) for time in range(41))
        assert all(lane < max(capacity, peak) for bar in layer for lane in lanes[bar[0]])


def test_a_job_stays_whole_where_adjacent_lanes_are_free():
    bars = [(0, 0, 5, 1, 0), (1, 0, 20, 1, 0), (2, 10, 20, 2, 0)]
    assert lanes_of(bars, 4) == {0: [0], 1: [1], 2: [2, 3]}


def test_only_its_own_jobs_are_drawn_on_an_advance_reservation():
    bars = [(0, 0, 50, 2, Role.SET_ASIDE), (1, 5, 20, 2, Role.JOB), (2, 6, 20, 1, Role.GUEST)]
    assert lanes_of(bars, 4) == {0: [0, 1], 1: [2, 3], 2: [0]}


def lay_out(bars, bands, window):
    return arrange(deal_lanes(bars, bands, window), bands, window)


def timeline(*rows):
    frame = pl.DataFrame(rows, schema=["job_id", "host", "start", "end", "cores"], orient="row")
    unknown = dict.fromkeys(("task_id", "reservation_id", "queue"), pl.lit(None, pl.String))
    return frame.with_columns(state=pl.lit("FINISHED"), band="host", amount="cores", lanes="cores", **unknown)


HOSTS = pl.DataFrame({"band": ["a", "b", "c", "d"], "capacity": [4, 4, 4, 4]})


def test_adjacent_hosts_of_one_job_merge_and_others_do_not():
    layout = lay_out(timeline(*(("1", host, 0, 10, 4) for host in "abd")), HOSTS, Period(0, 10))
    assert layout.boxes.select("top", "height", "total").rows() == [(0, 8, 12), (12, 4, 12)]


def test_an_oversubscribed_band_pushes_the_later_ones_down():
    layout = lay_out(timeline(("1", "a", 0, 10, 4), ("2", "a", 5, 10, 3)), HOSTS, Period(0, 10))
    assert layout.bands.select("top", "height").rows() == [(0, 7), (7, 4), (11, 4), (15, 4)]


@given(st.permutations([(str(n), "ab"[n % 2], n // 4, n // 4 + n % 3, 1 + n % 3) for n in range(12)]))
def test_the_order_of_the_rows_does_not_move_a_job(rows):
    first, second = (lay_out(timeline(*order), HOSTS, Period(0, 10)).boxes for order in (rows, sorted(rows)))
    assert first.equals(second)
    assert first["job_id"].n_unique() == 12  # those of no length too


@settings(max_examples=200)
@given(BARS, st.integers(0, 16), st.booleans(), st.dictionaries(st.integers(0, 24), st.integers(0, 12)))
def test_neither_pins_nor_whole_bars_make_jobs_overlap(drawn, capacity, whole, tops):
    bars = [(n, start, start + length, cores, Role.JOB) for n, (start, length, cores, _) in enumerate(sorted(drawn))]
    pins = {n: (2**cores - 1) << tops[n] for n, _, _, cores, _ in bars if n in tops}
    lanes = lanes_of(bars, capacity, whole=whole, pins=pins)
    assert [len(set(lanes[bar[0]])) for bar in bars] == [bar[3] for bar in bars]
    assert all(a[2] <= b[1] or not set(lanes[a[0]]) & set(lanes[b[0]]) for a, b in combinations(bars, 2))
    assert not whole or all(max(own) - min(own) == len(own) - 1 for own in lanes.values())
