"""Accounting records written for the tests, after PBS's and Torque's layouts."""

from datetime import UTC, datetime

T0 = 1741593600  # 2025-03-10T08:00:00Z
HOUR = 3600


def line(time, kind, job, message="", offset=0):
    return f"{datetime.fromtimestamp(time + offset, UTC):%m/%d/%Y %H:%M:%S};{kind};{job};{message}\n"


def started(start=T0, place="exec_host=n01/0-1", user="alder", pro=False, limit="10:00:00", more="", account="tides"):
    dialect = "project=_pbs_project_default" if pro else f"owner={user}@login"
    times = f"ctime={T0 - 600} qtime={T0 - 600} etime={T0 - 60} start={start}"
    fields = f"user={user} group=lab account={account} jobname=sim queue=workq {times} {dialect} {place}"
    return f"{fields} Resource_List.walltime={limit} {more}".strip()


def ended(start=T0, end=T0 + HOUR, wall=None, code=0, **fields):
    usage = f"resources_used.cput=60 resources_used.walltime={end - start if wall is None else wall}"
    return f"{started(start, **fields)} session=1 end={end} Exit_status={code} {usage}"


def end_line(job="1.head", start=T0, end=T0 + HOUR, kind="E", **fields):
    return line(end, kind, job, ended(start, end, **fields))


def start_line(job="1.head", start=T0, **fields):
    return line(start, "S", job, started(start, **fields))
