"""Who gets what: the whole report, or the part that holds only their own data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from serfboard.errors import SettingsError, UsageError, unknown_name
from serfboard.periods import Period
from serfboard.queries.directory.directory import check_site_keys, directory_keys, listed, logged_names
from serfboard.queries.directory.people import addresses
from serfboard.queries.keys import RUN_KEYS
from serfboard.queries.selection import Selection
from serfboard.queries.usage.measures import MEASURES
from serfboard.queries.usage.usage import usage
from serfboard.reports.scheduled.chapters import CHAPTERS
from serfboard.reports.scheduled.logos import read_logo
from serfboard.settings import Settings
from serfboard.settings.reports import FROM_DIRECTORY, NO_MAIL_SERVER, ReportSettings, is_address
from serfboard.store import Snapshot

_NAMED = ("cluster", "user", "project", "account", "queue")


@dataclass(frozen=True)
class Part:
    value: str | None
    """The project or user; empty for the runs that have none, and None for the whole."""
    addresses: tuple[str, ...]


def report_named(settings: Settings, name: str) -> ReportSettings:
    for report in settings.report:
        if report.name == name:
            return report
    hint = "" if settings.report else ". Add a [[report]] to the settings"
    raise UsageError(unknown_name("report", name, [report.name for report in settings.report]) + hint)


def check_report(snapshot: Snapshot, report: ReportSettings) -> None:
    """What the settings cannot check by themselves, since keys and measures belong to the queries."""
    try:
        check_site_keys(snapshot, [*report.by, *(key for key, _ in report.where), *filter(None, [report.split])])
        check_site_keys(snapshot, (key for key, _ in report.exclude), RUN_KEYS.keys() - {"host"})
        for name in (*(report.measures if report.measures != ("all",) else ()), *(one.measure for one in report.when)):
            if name not in MEASURES:
                raise UsageError(unknown_name("measure", name, MEASURES))
        for name in (one for one in report.chapters or () if isinstance(one, str)):
            if name not in (*CHAPTERS, *RUN_KEYS) and name not in directory_keys(snapshot):
                raise UsageError(unknown_name("chapter", name, [*CHAPTERS, *RUN_KEYS, *directory_keys(snapshot)]))
        if FROM_DIRECTORY in report.to and f"{report.split}_email" not in listed(snapshot):
            raise UsageError(f"no {report.split} has an email in the directory; see [directory] in the settings")
        if report.cluster and report.cluster not in snapshot.clusters:
            raise UsageError(unknown_name("cluster", report.cluster, snapshot.clusters))
        if report.logo:
            read_logo(report.logo)
    except UsageError as error:
        raise SettingsError(f'report "{report.name}": {error}') from None


def foreseen_faults(snapshot: Snapshot, report: ReportSettings) -> Iterator[str]:
    """Why the report would fail when it falls due."""
    try:
        check_report(snapshot, report)
    except SettingsError as error:
        yield str(error)
    if (report.to or report.addresses) and not snapshot.settings.mail:
        yield f'report "{report.name}": {NO_MAIL_SERVER}'


def unmatched_conditions(snapshot: Snapshot, report: ReportSettings) -> Iterator[str]:
    """A misspelled name selects or leaves out nothing. So does a right one that has yet to run, so it is no error."""
    for key, value in (*report.where, *report.exclude):
        if value and key in _NAMED and (names := logged_names(snapshot, key)) and value not in names:
            yield f'report "{report.name}": no record has the {key} "{value}"; check its spelling and letter case'


def selection_of(snapshot: Snapshot, report: ReportSettings, period: Period, part: str | None = None) -> Selection:
    check_report(snapshot, report)
    where = report.where
    if part is not None and report.split:
        # Values of one key are alternatives, so the part's own must replace the others and not join them.
        where = (*(condition for condition in where if condition[0] != report.split), (report.split, part))
    return Selection(period=period, cluster=report.cluster, where=where, unless=report.exclude)


def parts_of(snapshot: Snapshot, report: ReportSettings, period: Period) -> list[Part]:
    """One for each value that ran something or is listed under `addresses`, and the whole if anyone is to get it.
    With conditions, only the values that meet them, or where there is no split, the whole if it does."""
    plain = tuple(dict.fromkeys(address for address in report.to if "{" not in address))
    selection = selection_of(snapshot, report, period)
    if not (report.split or report.when):
        return [Part(None, plain)]
    measures = tuple(dict.fromkeys(["runs", *(one.measure for one in report.when)]))
    figures = usage(snapshot, replace(selection, by=(report.split,) if report.split else (), measures=measures))
    meeting = [
        row
        for row in figures.to_dicts()
        if all(row[one.measure] is not None and one.compare(row[one.measure], one.limit) for one in report.when)
    ]
    if not report.split:
        return [Part(None, plain)] if meeting else []
    values = {str(row[report.split] or "") for row in meeting} | set(() if report.when else report.addresses)
    # The directory's addresses are only taken where the report is mailed to its parts anyway.
    emails = addresses(snapshot, selection, report.split) if any("{" in one for one in report.to) else {}
    allowed = selection.values(report.split)
    parts = [
        Part(one, _addresses(report, one, emails.get(one)))
        for one in sorted(values)
        if (not allowed or one in allowed) and (report.split, one) not in report.exclude
    ]
    return [Part(None, plain), *parts] if plain else parts


def _addresses(report: ReportSettings, value: str, listed: list[str] | None) -> tuple[str, ...]:
    usual = [address for address in report.to if "{" in address] if listed is None else listed
    patterns = [pattern for pattern in report.addresses.get(value, usual) if pattern != FROM_DIRECTORY]
    filled = [pattern.replace(f"{{{report.split}}}", value) for pattern in patterns]
    # A name from a log must not be able to add a recipient, or to choose another domain.
    safe = is_address(f"{value}@x")
    return tuple(
        dict.fromkeys(
            new for old, new in zip(patterns, filled, strict=True) if new == old or (safe and is_address(new))
        )
    )
