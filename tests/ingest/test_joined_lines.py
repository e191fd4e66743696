"""A full disk, or `cat` of a file with no last line end, leaves two records on one line."""

import pytest

from tests.ingest.maui.test_records import event
from tests.ingest.pbs.logs import HOUR, T0, end_line
from tests.ingest.reading import read, rejects, rows
from tests.support import outside_sample, record

JOBCOMP = (
    "JobId={0} UserId=u{0}(1) GroupId=g(1) Name=sim JobState=COMPLETED Partition=p TimeLimit=60 "
    "StartTime=2025-03-10T08:00:00 EndTime=2025-03-10T09:00:00 NodeList=n1 NodeCnt=1 ProcCnt={0} WorkDir=/w\n"
)


def sampled(path, mark):
    """One record of a real file, and a function of the id for others like it."""
    line = next(line for line in outside_sample(path).read_text().splitlines(True) if mark in line)
    return lambda job: line.replace(mark, mark.replace(mark.strip(), str(job)), 1)


FORMATS = {
    "gridengine": lambda: lambda job: record(job, T0, T0 + HOUR),
    "pbs": lambda: lambda job: end_line(f"{job}.head", user=f"u{job}"),
    "moab": lambda: lambda job: event("JOBEND", T0 + HOUR, job=job),
    "jobcomp": lambda: JOBCOMP.format,
    "lsf": lambda: sampled("lsf/lsb.acct.v10", " 146 "),
    "maui": lambda: sampled("maui/simulated-3.3.1/stats/simstat.out", "12714"),
}


@pytest.mark.parametrize("kept", [-1, 100])
@pytest.mark.parametrize("format", FORMATS)
def test_two_records_on_one_line_are_rejected_and_never_mixed(format, kept):
    line = FORMATS[format]()
    batch = read(line(1) + line(2)[:kept] + line(3) + line(4))
    assert (rows(batch, "runs", "job_id"), list(rejects(batch))) == ([("1",), ("4",)], [2])


@pytest.mark.parametrize("cut", ["55:", "55:3", "55:33:"])
def test_a_walltime_that_was_cut_is_rejected_even_with_a_line_end(cut):
    batch = read(end_line("1.head") + end_line("2.head", end=T0 + 200_000, wall=cut))
    assert (rows(batch, "runs", "job_id"), list(rejects(batch))) == ([("1",)], [2])


def test_each_of_two_joined_traces_keeps_its_own_start():
    job = "1 0 0 60 4 -1 -1 4 -1 -1 1 1 1 1 1 1 -1 -1\n"
    batch = read("".join(f"; MaxProcs: 8\n; UnixStartTime: {start}\n{job}" for start in (T0, T0 + 1000 * HOUR)))
    assert rows(batch, "runs", "started") == [(T0,), (T0 + 1000 * HOUR,)]
