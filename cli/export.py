"""`export` and `sql`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.cli.audit import record_export
from serfboard.cli.options import ConfigOption, FormatOption, OutputOption, StoreOption, open_store
from serfboard.cli.output import emit, say

if TYPE_CHECKING:
    import polars as pl

    from serfboard.queries.selection import Selection
    from serfboard.store import Snapshot


def _view_names() -> list[str]:
    from serfboard.queries.views import VIEWS

    return list(VIEWS)


def export(
    view: Annotated[
        str,
        typer.Argument(
            metavar="VIEW",
            help="runs, usage, qacct, utilization, hosts, fairshare, cycles, plan, rejects and others.",
            autocompletion=_view_names,
        ),
    ],
    period: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="2026-03, 2026-Q1, 2026, 2026-03-14, FY2026, last-month, 7d. Default: all."),
    ] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="ISO 8601 or epoch seconds.")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="The first moment left out.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="Of periods. Default: the site's.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all.")] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A condition; repeatable.")] = None,
    by: Annotated[str | None, typer.Option(metavar="KEY,KEY", help="user, project, queue, host, month, ...")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="A moment. Default: the latest.")] = None,
    cycle: Annotated[int | None, typer.Option(metavar="N", help="A cycle of the scheduler, from 1.")] = None,
    measures: Annotated[str | None, typer.Option(metavar="NAME,NAME", help="For usage: which columns, or all.")] = None,
    compare: Annotated[bool, typer.Option("--compare", help="For usage: add the period before.")] = False,
    step: Annotated[str | None, typer.Option(metavar="LENGTH", help="Of the key `time`, such as 15m.")] = None,
    pseudonymize: Annotated[
        bool, typer.Option("--pseudonymize", help="Replace the names of people, projects and jobs.")
    ] = False,
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write one view of the data.

    \b
    serfboard export usage --by user --period last-month
    serfboard export runs --where project=astro --period 2026-03 -o astro.xlsx
    serfboard export plan --at 2026-03-14T03:00
    """
    from serfboard.queries.hosts.hosts import capacity_warnings
    from serfboard.queries.selection import parse_selection
    from serfboard.queries.views import view_named
    from serfboard.reports.pseudonyms import pseudonymized

    chosen = view_named(view)
    snapshot = open_store(store, config).snapshot()
    selection = parse_selection(
        snapshot,
        period=period,
        start=start,
        end=end,
        timezone=timezone,
        cluster=cluster,
        where=where or (),
        by=by,
        at=at,
        cycle=cycle,
        measures=measures,
        compare=compare,
        step=step,
    )
    batches = _noting_nothing(chosen.batches(snapshot, selection), snapshot, selection)
    emit(pseudonymized(batches, snapshot.folder, selection.by) if pseudonymize else batches, format, output)
    when = {"period": period, "from": start, "to": end, "at": at, "cycle": cycle}
    record_export(
        snapshot.folder, f"export {view}", **when, cluster=cluster, where=where, by=by, pseudonymize=pseudonymize
    )
    if view in ("hosts", "utilization"):
        for warning in capacity_warnings(snapshot):
            say(f"warning: {warning}")


def _noting_nothing(
    batches: Iterable["pl.DataFrame"], snapshot: "Snapshot", selection: "Selection"
) -> Iterator["pl.DataFrame"]:
    """A misspelled name or a period beside the data gives no rows, or one of zeros, which looks like an answer."""
    from serfboard.periods import iso
    from serfboard.queries.selection import data_span

    found = False
    for frame in batches:
        found = found or frame.height > 1 or any(any(row) for row in frame.rows())
        yield frame
    if found:
        return
    span, period = data_span(snapshot, selection.cluster), selection.period
    if span is None:
        say("note: the store has no jobs or plans yet; load some with `serfboard ingest PATH`")
    elif period and (period.end <= span.start or period.start > span.end):
        say(f"note: nothing is known of this period; the data reaches from {iso(span.start)} to {iso(span.end)}")
    elif selection.at is not None and selection.at < span.start:
        say(f"note: nothing is known of this moment; the data begins at {iso(span.start)}")
    elif selection.where:
        say("note: nothing matches; if that is a surprise, check the spelling and letter case after --where")


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT, in DuckDB's dialect.")],
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Run read-only SQL over the store's tables.

    \b
    serfboard sql "SHOW TABLES"
    serfboard sql "SELECT queue, sum(core_seconds) FROM runs GROUP BY queue"
    """
    from serfboard.queries.user_sql import run_user_sql

    snapshot = open_store(store, config).snapshot()
    emit(run_user_sql(snapshot, query), format, output)
    record_export(snapshot.folder, "sql", query=query)
