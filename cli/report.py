"""`report`: scheduled usage reports."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.cli.options import ConfigOption, FormatOption, OutputOption, StoreOption, open_store
from serfboard.cli.output import emit, say
from serfboard.errors import SerfboardError, UsageError
from serfboard.files import write_to_folder

if TYPE_CHECKING:
    from serfboard.ingest.loading.targets import Summary, Target
    from serfboard.store import Store

report = typer.Typer(
    no_args_is_help=True,
    help="""Make and send the usage reports that the settings describe.

    \b
    serfboard report list
    serfboard report run monthly -o /tmp/look
    """,
)


@report.command()
def run(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Of a [[report]] in the settings.")],
    period: Annotated[str | None, typer.Option(metavar="PERIOD", help="Default: the report's own.")] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FOLDER", help="Write the files here, and send nothing.")
    ] = None,
    send: Annotated[bool, typer.Option("--send", help="Send it, even if this period has gone out before.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Make one report now. It is delivered unless this period has gone out before.

    \b
    serfboard report run monthly -o /tmp/look
    serfboard report run monthly --period 2026-03 --send
    """
    from serfboard.reports.scheduled.compose import compose
    from serfboard.reports.scheduled.delivery import deliver, files_of
    from serfboard.reports.scheduled.due_dates import DueDate, period_at
    from serfboard.reports.scheduled.parts import parts_of, report_named
    from serfboard.reports.scheduled.runner import describe

    opened, now = open_store(store, config), int(time.time())
    chosen = report_named(opened.settings, name)
    covered = period_at(opened.settings.calendar, period or chosen.period, now)
    if covered.start >= now:
        raise UsageError(f"{covered.name} has not begun; give an earlier period")
    snapshot = opened.snapshot()
    parts = parts_of(snapshot, chosen, covered)
    if output:
        for part in parts:
            files = files_of(compose(snapshot, chosen, covered, part.value, now), chosen, covered, part.value)
            write_to_folder(output, files)
            say("\n".join(f"Wrote {output / file}" for file in files))
        if not parts:
            why = "The conditions are not met" if chosen.when else f"No {chosen.split} ran anything"
            say(f"{why} in {covered.name}, so there is nothing to write.")
        if not send:
            return
    edition = deliver(opened, chosen, DueDate(covered), time.time, again=send)
    if edition is None and send:
        raise SerfboardError(f"{name} {covered.name} is being sent right now; see `serfboard report list`")
    say(describe(edition) if edition else f"{name} {covered.name} has gone out already; --send sends it again")
    if edition and edition.problems:
        raise typer.Exit(1)


@report.command()
def due(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Send every report that is due or has failed. Loads the configured sources first. Silent if there is none.

    \b
    */10 * * * *  serfboard report due
    """
    from serfboard.ingest.loading.targets import configured_targets, load
    from serfboard.reports.scheduled.runner import run_due

    opened = open_store(store, config)
    targets = configured_targets(opened.settings) if opened.settings.report else []
    summary = load(opened, targets) if targets else None
    for error in summary.errors if summary else ():
        say(f"serfboard: {error}")
    done = run_due(opened, catch_up=lambda: _clusters_read(summary) if summary else ())
    for message in done.messages:
        say(message)
    if done.failed or (summary and summary.errors):
        raise typer.Exit(1)


@report.command("list")
def list_reports(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List the next reports, and those that were sent or have failed.

    \b
    serfboard report list
    """
    from serfboard.reports.scheduled.listing import report_list

    emit([report_list(open_store(store, config).snapshot(), int(time.time()))], format, output)


def catch_up(store: "Store", targets: Sequence["Target"]) -> set[str]:
    """For `serve`, whose follower may be in the middle of a poll when a report falls due."""
    from serfboard.ingest.loading.targets import load

    return _clusters_read(load(store, targets)) if targets else set()


def _clusters_read(summary: "Summary") -> set[str]:
    # An error does not say which cluster's file it was.
    return set() if summary.errors else {name for file in summary.files for name in file.clusters}
