"""`when`: why a job waits and when it will start, or how long a new one would wait."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from serfboard.cli.options import ConfigOption, StoreOption, open_store
from serfboard.cli.output import printable
from serfboard.errors import SerfboardError, UsageError

if TYPE_CHECKING:
    from serfboard.queries.selection import Selection
    from serfboard.store import Snapshot


def when(
    job: Annotated[str | None, typer.Argument(metavar="[JOB]", help="A waiting job: 4711, 4711.3 or 4711_3.")] = None,
    cores: Annotated[int | None, typer.Option(metavar="N", help="Of a job that is not yet submitted.")] = None,
    time: Annotated[str | None, typer.Option(metavar="LENGTH", help="Its time limit, such as 4h.")] = None,
    gpus: Annotated[int | None, typer.Option(metavar="N", help="Its GPUs.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Its owner. Default: you.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="As it was then. Default: the latest.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Say why a job waits and when it is likely to start.

    \b
    serfboard when 4711
    serfboard when --cores 64 --time 4h
    """
    from serfboard.access import login_name
    from serfboard.queries.selection import parse_selection

    request = {"cores": cores, "time": time, "gpus": gpus, "user": user}
    where = [f"{key}={value}" for key, value in request.items() if value is not None]
    if bool(job) == bool(where) or (where and (cores is None or time is None)):
        raise UsageError("name a waiting job, or give --cores and --time for one that is not yet submitted")
    snapshot = open_store(store, config).snapshot()
    selection = parse_selection(snapshot, cluster=cluster, at=at, where=where and [f"user={login_name()}", *where])
    for line in _of_job(snapshot, selection, job) if job else _of_request(snapshot, selection):
        print(printable(line))


def _of_job(snapshot: "Snapshot", selection: "Selection", typed: str) -> Iterator[str]:
    from serfboard.queries.forecast.forecast import forecast, of_task
    from serfboard.queries.jobs.search import job_and_task
    from serfboard.reports.forecasts import held_how_often, likely_start, promise
    from serfboard.words import duration, job_name

    if (found := of_task(forecast(snapshot, selection), *job_and_task(typed.strip()))).is_empty():
        raise SerfboardError(
            f"job {typed} is not among those known to wait; it may have started, or no listing of the queue is loaded. "
            "`serfboard export forecast` lists the waiting jobs"
        )
    for job in found.head(20).iter_rows(named=True):
        name = job_name(job["job_id"], job["task_id"])
        waited = "is waiting" if job["wait_seconds"] is None else f"has waited {duration(job['wait_seconds'])}"
        yield f"Job {name} {waited}, {_as_of(snapshot, job)}."
        yield f"  Why:  {job['explanation']}{' (Inferred.)' if job['inferred'] else ''}"
        yield f"  Do:   {job['advice']}"
        yield f"  When: {likely_start(job)}"
        yield from (f"        {text}" for text in (promise(job), held_how_often(job)) if text)


def _of_request(snapshot: "Snapshot", selection: "Selection") -> Iterator[str]:
    from serfboard.queries.forecast.requests import likely_waits
    from serfboard.reports.forecasts import NO_QUEUE, UNKNOWN_QUEUE, held_how_often, likely_wait, shorter_limit

    if (found := likely_waits(snapshot, selection)).is_empty():
        raise SerfboardError(NO_QUEUE)
    for queues in found.partition_by("cluster"):
        first = queues.row(0, named=True)
        yield f"The likely wait {_as_of(snapshot, first)}:"
        for queue in queues.iter_rows(named=True):
            yield f"  {queue['queue'] or 'Any queue'}: {likely_wait(queue)} {shorter_limit(queue) or ''}".rstrip()
        yield from filter(None, (held_how_often(first), None if first["knows_queue"] else UNKNOWN_QUEUE))


def _as_of(snapshot: "Snapshot", row: dict[str, Any]) -> str:
    place = f"on {row['cluster']}, " if len(snapshot.clusters) > 1 else ""
    return f"{place}as of {snapshot.settings.calendar.local(row['as_of']):%Y-%m-%d %H:%M %Z}"
