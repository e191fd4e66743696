"""How often the inferred cause of a move is the simulator's, and how often a start falls in its likely range.

python -m benchmarks.causes [SEEDS]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl

from serfboard.demo.cell import write_cell
from serfboard.demo.truth import Truth
from serfboard.ingest.loading.file_load import Options
from serfboard.ingest.loading.targets import Target, load
from serfboard.periods import HOUR
from serfboard.queries.forecast.forecast import with_ranges
from serfboard.queries.reservations.promises import promises
from serfboard.queries.reservations.reservations import reservations
from serfboard.queries.selection import Selection
from serfboard.settings import Settings
from serfboard.store import Snapshot, Store

NOW = 1797344640
VERDICTS = ("right", "wrong", "unknown")


def judge(snapshot: Snapshot, truth: Truth) -> Counter[tuple[str, str]]:
    """The simulator's moves by true cause and verdict. To be right, a displacement must also name only true takers."""
    found = {
        (truth.cycle_times[row["cycle"] - 1], int(row["job_id"])): row
        for row in promises(snapshot, Selection()).to_dicts()
    }
    verdicts: Counter[tuple[str, str]] = Counter()
    for move in truth.moves:
        row = found[move.time, move.job]
        takers = set(map(int, (row["cause_jobs"] or "").split())) if row["cause"] == "displaced" else set()
        right = row["cause"] in move.causes and takers <= set(move.displaced_by)
        verdict = "unknown" if row["cause"] == "unknown" else "right" if right else "wrong"
        verdicts[next(iter(move.causes)) if len(move.causes) == 1 else "several", verdict] += 1
    return verdicts


def in_likely_range(snapshot: Snapshot, truth: Truth) -> list[bool]:
    """For the ranges given every four hours, from what was known by then, whether the job started in them."""
    starts = reservations(snapshot, Selection()).select("reservation", "started").drop_nulls()
    moments = range(truth.cycle_times[0], truth.now, 4 * HOUR)
    ranged = (
        with_ranges(snapshot, then, reservations(snapshot, then)) for then in (Selection(at=at) for at in moments)
    )
    given = pl.concat(frame.drop("started") for frame in ranged)
    judged = given.drop_nulls("likely_from").join(starts, on="reservation")
    return judged.select(pl.col("started").is_between("likely_from", "likely_until")).to_series().to_list()


def _loaded(folder: Path, source: Path) -> Snapshot:
    store = Store(Settings(store=folder)).create()
    load(store, [Target(source, Options())])
    return store.snapshot()


def _row(title: str, counts: list[int]) -> str:
    return f"| {title} | {sum(counts):,} | " + " | ".join(f"{count / sum(counts):.1%}" for count in counts) + " |"


def main(seeds: int) -> None:
    whole: Counter[tuple[str, str]] = Counter()
    bare: Counter[tuple[str, str]] = Counter()
    kept: list[bool] = []
    for seed in range(1, seeds + 1):
        with tempfile.TemporaryDirectory() as name:
            cell = Path(name, "cell")
            truth = write_cell(cell, now=NOW, seed=seed, days=10, plan_days=6)
            snapshot = _loaded(Path(name, "whole"), cell)
            whole += judge(snapshot, truth)
            kept += in_likely_range(snapshot, truth)
            bare += judge(_loaded(Path(name, "bare"), cell / "schedule"), truth)
    print("| True cause | Moves | Right | Wrong | Unknown |\n|---|---|---|---|---|")
    for cause in sorted({cause for cause, _ in whole}):
        print(_row(cause, [whole[cause, verdict] for verdict in VERDICTS]))
    for title, verdicts in (("all", whole), ("all, from `schedule` alone", bare)):
        print(_row(title, [sum(n for (_, given), n in verdicts.items() if given == one) for one in VERDICTS]))
    print(f"\n{sum(kept):,} of {len(kept):,} starts fell in their likely range")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 8)
