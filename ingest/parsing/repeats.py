"""Numbers the lines of a log in which each cycle mostly repeats the one before, without looking at each of them.

Stretches that are byte for byte those of the cycle before take over their numbers. Only the rest is split into lines.
The walk may miss a repeat, which costs time and changes no result.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

_NEAR = 1 << 14
"""Bytes of the cycle before, within which a line is sought."""
_BYTES_PER_STEP = 1000
"""A cycle that differs more often than this is cheaper to split whole."""


def numbered(known: pl.Series, texts: pl.Series) -> tuple[pl.Series, np.ndarray, np.ndarray]:
    """The distinct ones of both, and each of the two as positions among those."""
    both = pl.concat([known, texts])
    ids = both.cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy().astype(np.intp)
    example = np.zeros(ids.max(initial=-1) + 1, np.intp)
    example[ids] = np.arange(len(ids))
    return both.gather(example), ids[: len(known)], ids[len(known) :]


def numbered_lines(known: pl.Series, data: bytes, separator: bytes) -> tuple[pl.Series, np.ndarray, np.ndarray]:
    """As `numbered`, for the lines of `data`. `separator` is the line before each cycle, with its newline."""
    copies = np.array(list(_copies(data, separator)), np.int64).reshape(-1, 3)
    gaps = zip([0, *(copies[:, 0] + copies[:, 2]).tolist()], [*copies[:, 0].tolist(), len(data)], strict=True)
    rest = b"".join([data[start:end] for start, end in gaps])
    lines = pl.read_lines(rest).to_series() if rest else pl.Series(dtype=pl.String)
    texts, known_ids, fresh = numbered(known, lines)

    ends = np.column_stack([copies[:, 0], copies[:, 1], copies[:, 0] + copies[:, 2]])
    places = _lines_before(data, np.append(ends.ravel(), len(data)))
    ids, done, used = np.empty(places[-1], np.intp), 0, 0
    for start, source, end in places[:-1].reshape(-1, 3).tolist():
        if start > done:
            ids[done:start] = fresh[used : used + start - done]
            used += start - done
        ids[start:end], done = ids[source : source + end - start], end
    ids[done:] = fresh[used:]
    return texts, known_ids, ids


def _lines_before(data: bytes, offsets: np.ndarray) -> np.ndarray:
    """Counts newlines by the bits of 64-bit words, a block at a time, so that all stays in the processor's cache."""
    view, block = np.frombuffer(data, np.uint8), 1 << 18
    bits = np.zeros(len(data) // 64 * 8 + 8, np.uint8)
    for at in range(0, len(data), block):
        packed = np.packbits(view[at : at + block] == ord("\n"), bitorder="little")
        bits[at // 8 : at // 8 + len(packed)] = packed
    words = bits.view("<u8")
    through = np.bitwise_count(words).cumsum(dtype=np.int64)
    word, bit = np.divmod(offsets, 64)
    counts: np.ndarray = through[word] - np.bitwise_count(words[word] >> bit.astype(np.uint64))
    return counts


def _copies(data: bytes, separator: bytes) -> Iterator[tuple[int, int, int]]:
    """Stretches of whole lines that stand earlier too: where they begin, where they began before, and their length."""
    view, mark = memoryview(data), b"\n" + separator
    before, start = 0, data.find(mark) + 1
    while start:
        at, old = start + len(separator), before
        for _ in range((start - before) // _BYTES_PER_STEP):
            line = data[at : data.find(b"\n", at) + 1]
            if line in (separator, b""):
                break
            if found := data.find(b"\n" + line, max(old - 1, 0), min(old + _NEAR, start)) + 1:
                length = len(line) + _shared(data, view, at + len(line), found + len(line), start)
                yield at, found, length
                at, old = at + length, found + length
            else:
                at += len(line)
        before, start = start, data.find(mark, at - 1) + 1


def _shared(data: bytes, view: memoryview, at: int, old: int, limit: int) -> int:
    """The length of the whole lines that are the same at both places, the earlier one ending by `limit`."""
    same, step, growing = 0, 1024, True
    while step >= 8:
        if old + same + step <= limit and data.startswith(view[old + same : old + same + step], at + same):
            same += step
            step = step * 4 if growing else step // 2
        else:
            growing, step = False, step // 2
    # The last few bytes were not compared, and may complete a line.
    same = data.rfind(b"\n", at - 1, at + same) + 1 - at
    end = data.find(b"\n", old + same, limit) + 1
    return end - old if end and data.startswith(view[old + same : end], at + same) else same
