"""Who gets what: the whole report, or the part that holds only their own data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from serfboard.errors import SettingsError, UsageError, unknown_name
from serfboard.periods import Period
from serfboard.queries.keys import check_keys
from serfboard.queries.selection import Selection
from serfboard.queries.usage.measures import MEASURES
from serfboard.queries.usage.usage import usage
from serfboard.settings import Settings
from serfboard.settings.reports import NO_MAIL_SERVER, ReportSettings, is_address
from serfboard.store import Snapshot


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


def check_report(report: ReportSettings) -> None:
    """What the settings cannot check by themselves, since keys and measures belong to the queries."""
    try:
        check_keys([*report.by, *(key for key, _ in report.where)])
        for name in report.measures:
            if name not in MEASURES and report.measures != ("all",):
                raise UsageError(unknown_name("measure", name, MEASURES))
    except UsageError as error:
        raise SettingsError(f'report "{report.name}": {error}') from None


def foreseen_faults(settings: Settings, report: ReportSettings) -> Iterator[str]:
    """Why the report would fail when it falls due."""
    try:
        check_report(report)
    except SettingsError as error:
        yield str(error)
    if (report.to or report.addresses) and not settings.mail:
        yield f'report "{report.name}": {NO_MAIL_SERVER}'


def selection_of(snapshot: Snapshot, report: ReportSettings, period: Period, part: str | None = None) -> Selection:
    check_report(report)
    if report.cluster and report.cluster not in snapshot.clusters:
        raise SettingsError(f'report "{report.name}": {unknown_name("cluster", report.cluster, snapshot.clusters)}')
    where = report.where
    if part is not None and report.split:
        # Values of one key are alternatives, so the part's own must replace the others and not join them.
        where = (*(condition for condition in where if condition[0] != report.split), (report.split, part))
    return Selection(period=period, cluster=report.cluster, where=where)


def parts_of(snapshot: Snapshot, report: ReportSettings, period: Period) -> list[Part]:
    """One for each value that ran something or is listed under `addresses`, and the whole if anyone is to get it."""
    plain = tuple(dict.fromkeys(address for address in report.to if "{" not in address))
    selection = selection_of(snapshot, report, period)
    if not report.split:
        return [Part(None, plain)]
    active = usage(snapshot, replace(selection, by=(report.split,), measures=("runs",)))[report.split].fill_null("")
    allowed = selection.values(report.split)
    values = sorted(value for value in {*active, *report.addresses} if not allowed or value in allowed)
    parts = [Part(value, _addresses(report, value)) for value in values]
    return [Part(None, plain), *parts] if plain else parts


def _addresses(report: ReportSettings, value: str) -> tuple[str, ...]:
    patterns = report.addresses.get(value, [address for address in report.to if "{" in address])
    filled = [pattern.replace(f"{{{report.split}}}", value) for pattern in patterns]
    # A name from a log must not be able to add a recipient, or to choose another domain.
    safe = is_address(f"{value}@x")
    return tuple(
        dict.fromkeys(
            new for old, new in zip(patterns, filled, strict=True) if new == old or (safe and is_address(new))
        )
    )
