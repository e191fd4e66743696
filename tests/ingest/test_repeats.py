import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serfboard.ingest.parsing import repeats

LINES = st.lists(
    st.sampled_from(["", "a", "ab", "b" * 9, "c" * 70, "c" * 71, "d" * 1500, "é", "::", ":::"]), max_size=12
)
EDITS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 3), LINES), max_size=8)


@settings(max_examples=200)
@given(LINES, LINES, EDITS)
def test_the_walk_gives_each_line_its_own_text(known, cycle, edits):
    lines = list(cycle)
    for at, dropped, added in edits:
        cycle = cycle[:at] + added + cycle[at + dropped :]
        lines += ["::", *cycle]
    data = "".join(f"{line}\n" for line in lines).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(repeats, "_BYTES_PER_STEP", 3)
        texts, old, ids = repeats.numbered_lines(pl.Series(known, dtype=pl.String), data, b"::\n")
    assert (texts.gather(old).to_list(), texts.gather(ids).to_list()) == (known, lines)
    assert sorted(texts) == sorted({*known, *lines})
