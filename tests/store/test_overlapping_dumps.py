"""A true history is written in random overlapping dumps. The bill is the truth's, or a load is refused unharmed."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from random import Random
from zoneinfo import ZoneInfo

import pytest

from serfboard.errors import SourceError
from tests.ingest.pbs.logs import end_line, start_line
from tests.store.histories import forget, stored
from tests.support import ingest, new_store, record, write

SEEDS = range(int(os.environ.get("SERFBOARD_SEEDS", "12")))
DAY = 86400
T0 = 1741564800  # 2025-03-10T00:00:00Z
UIDS = {"alder": "1001", "birch": "1002", "cedar": "1003"}


@dataclass(frozen=True)
class Run:
    job: str
    raw: int
    user: str
    cores: int
    submit: int
    start: int
    end: int
    state: str = "COMPLETED"

    @property
    def host(self):
        return f"n{self.raw % 7}"


def history(random):
    """Six days of plain, requeued and recurring jobs and arrays, whose ids are used again halfway."""
    runs = []
    for number in range(24):
        job, submit = 100 + 10 * (number % 16), T0 + number * DAY // 4 + random.randrange(3000)
        user, cores, kind = random.choice(list(UIDS)), random.randint(1, 8), random.choice("ppppaqr")
        for at in range(1 if kind == "p" else random.randint(2, 4)):
            start = submit + random.randrange(2000)
            end = start + random.randint(1, random.choice([600, 9000, 2 * DAY if kind in "pa" else 20000]))
            name, raw = (f"{job}_{at + 1}", job + at) if kind == "a" else (str(job), job)
            runs.append(Run(name, raw, user, cores, submit, start, end, "REQUEUED" if kind == "q" else "COMPLETED"))
            submit = submit if kind == "a" else end
        runs[-1] = replace(runs[-1], state="COMPLETED")
    return runs


def sacct(random, runs):
    """A dump, and for each run in it the stretch that it tells, and whether that has ended."""
    first = random.randrange(6)
    since, till = T0 + first * DAY, T0 + random.randint(first + 1, 9) * DAY
    is_cut, is_live, is_removed = random.random() < 0.4, random.random() < 0.3, random.random() < 0.3
    zone = random.choice([None, None, "UTC", "UTC", "Europe/Berlin", "Asia/Kolkata"])
    fields = random.choice(["JobID", "JobIDRaw", *["JobID JobIDRaw"] * 3]).split()
    fields += ["Start", "End", "NCPUS", "State"]
    fields += [name for name in ("User", "Submit", "ElapsedRaw", "NodeList", "Cluster") if random.random() < 0.75]
    random.shuffle(fields)

    def stamp(time):
        return f"{datetime.fromtimestamp(time, ZoneInfo(zone)):%Y-%m-%dT%H:%M:%S}" if zone else time

    lines, told = ["|".join(fields) + "\n"], {}
    for run in (run for run in runs if run.start < till and since < run.end):
        going = is_live and run.end > till
        start, end = max(run.start, since) if is_cut else run.start, min(run.end, till) if is_cut or going else run.end
        user = UIDS[run.user] if is_removed and run.user == "alder" else run.user
        cells = {"JobID": run.job, "JobIDRaw": run.raw, "User": user, "NCPUS": run.cores, "NodeList": run.host}
        cells |= {"Submit": stamp(run.submit), "Start": stamp(start), "ElapsedRaw": end - start, "Cluster": "alpha"}
        cells |= {"End": "Unknown" if going and not is_cut else stamp(end), "State": "RUNNING" if going else run.state}
        lines.append("|".join(str(cells[name]) for name in fields) + "\n")
        end = start if cells["End"] == "Unknown" and "ElapsedRaw" not in fields else end
        told[run] = (start, end, not going, user if "User" in fields else None)
    # Most users say which zone a dump is in.
    return lines, told, {"timezone": ZoneInfo(zone)} if zone and random.random() < 0.8 else {}


def log_of(line):
    def log(random, runs):
        ended = sorted(runs, key=lambda run: run.end)
        first = random.randrange(len(runs) - 1)
        chosen = ended[first : random.randint(first + 1, len(runs))]
        return [line(run) for run in chosen], {run: (run.start, run.end, True, run.user) for run in chosen}, {}

    return log


def gridengine(run):
    job, _, task = run.job.partition("_")
    more = {"task": task or 0, "submitted": run.submit, "failed": 25 if run.state == "REQUEUED" else 0}
    return record(job, run.start, run.end, slots=run.cores, user=run.user, host=run.host, **more)


def pbs(run):
    job = f"{run.job.replace('_', '[')}].head" if "_" in run.job else f"{run.job}.head"
    fields = {"user": run.user, "pro": True, "place": f"exec_host={run.host}/0*{run.cores}"}
    kind = "R" if run.state == "REQUEUED" else "E"
    lines = start_line(job, run.start, **fields) + end_line(job, run.start, run.end, kind, **fields)
    return lines.replace("ctime=1741593000", f"ctime={run.submit}")


def true_bill(dumps):
    """Each told second counts once, up to the last end that its unbroken stretch has."""
    bill = Counter()
    for run in {run for told in dumps for run in told}:
        pieces = sorted((told[run] for told in dumps if run in told), key=lambda piece: piece[0])
        user = max((piece[3] for piece in pieces), key=lambda user: user or "")  # a name, a uid, or none
        stretches = []
        for start, end, finished, _ in pieces:
            if not stretches or start > stretches[-1]["until"]:
                stretches.append({"start": start, "until": end, "end": start})
            stretches[-1]["until"] = max(stretches[-1]["until"], end)
            stretches[-1]["end"] = max(stretches[-1]["end"], end if finished else 0)
        # Pieces with a gap between them are rows of their own, and need not name the user alike.
        bill[user if len(stretches) == 1 else "in pieces"] += run.cores * sum(
            one["end"] - one["start"] for one in stretches
        )
    return +bill


def assert_bills(store, dumps):
    runs, truth, bill = stored(store), true_bill(dumps), Counter()
    for user, cores, wall in runs["user", "cores", "wall_seconds"].rows():
        bill[user] += cores * (wall or 0)
    assert bill.total() == truth.total()
    assert "in pieces" in truth or +bill == truth
    assert runs["source", "line"].is_unique().all()


@pytest.mark.parametrize(
    ("dump", "seed"),
    [
        *(pytest.param(sacct, seed, id=f"slurm-{seed}") for seed in sorted({*SEEDS, 281})),
        *(
            pytest.param(log_of(line), seed, id=f"{line.__name__}-{seed}")
            for line in (gridengine, pbs)
            for seed in SEEDS[::4]
        ),
    ],
)
def test_the_bill_is_the_truth_or_the_load_is_refused(tmp_path, dump, seed):
    random, store, loaded, refusals = Random(seed), new_store(tmp_path), [], []
    runs = history(random)
    for number in range(4):
        lines, told, options = dump(random, runs)
        path, before = (
            write(tmp_path / "in" / random.choice(["latest", *[f"dump{number}"] * 2]), *lines),
            store.manifest(),
        )
        try:
            ingest(store, path, cluster=random.choice([None, "beta", *["alpha"] * 8]), **options)
            loaded.append((path, told))
        except SourceError as error:
            refusals.append(str(error))
            assert (store.manifest().parts, store.manifest().sources) == (before.parts, before.sources)
        assert_bills(store, [told for _, told in loaded])
    assert all("count twice" in text or "wrong zone" in text for text in refusals)
    with suppress(SourceError):  # it may be the only dump that ties two forms of an id
        forget(store, random.choice(loaded)[0])
    kept = {source.path for source in store.manifest().sources.values()}
    assert_bills(store, [told for path, told in loaded if str(path) in kept])
