"""The checks behind `doctor`."""

import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from serfboard.errors import SerfboardError, SettingsError
from serfboard.ingest.advice import Evidence
from serfboard.ingest.formats import advise
from serfboard.ingest.live.collect import configured_collections, found_collections
from serfboard.ingest.live.destinations import StoreDestination
from serfboard.ingest.loading.sampling import load_samples
from serfboard.ingest.loading.targets import Target
from serfboard.periods import DAY, FOREVER, Period, iso
from serfboard.queries.billing.grants import configured_grants
from serfboard.queries.billing.terms import configured_payers
from serfboard.queries.directory.directory import directory_keys
from serfboard.queries.hosts.hosts import capacity_warnings
from serfboard.queries.selection import Selection
from serfboard.queries.sources.sources import coverage
from serfboard.queries.sources.upkeep import never_ended, plan_gaps, scheduler_evidence
from serfboard.queries.usage.completeness import silences
from serfboard.reports.scheduled.parts import foreseen_faults, unmatched_conditions
from serfboard.store import Snapshot, Store
from serfboard.store.problems import posted_problems
from serfboard.store.upkeep import damage
from serfboard.words import counted, listing

_LITTLE_SPACE = 1 << 30


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    text: str
    cure: str = ""


def examine(store: Store, targets: Sequence[Target], *, collect: bool) -> Iterator[Finding]:
    of_store = list(_of_store(store, has_sources=bool(targets)))
    yield from of_store
    sound = store.exists and not any(finding.level == "error" for finding in of_store)
    evidence = _evidence(store.snapshot()) if sound else {}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Store(store.settings.model_copy(update={"store": Path(folder)})).create()
        yield from _of_sources(store if sound else scratch, scratch, targets, collect=collect)
        yield from _of_settings((store if sound else scratch).snapshot())
        # What the sources say today goes before what they said when they were loaded.
        for cluster, fresh in _evidence(scratch.snapshot()).items():
            known = evidence.get(cluster, fresh)
            evidence[cluster] = replace(
                fresh if fresh.entries >= known.entries else known,
                settings={**known.settings, **fresh.settings},
                formats=known.formats | fresh.formats,
            )
    for cluster, known in evidence.items():
        yield from (Finding("warning", f"{cluster}: {advice.fault}", advice.cure) for advice in advise(known))
    if sound:
        yield from (Finding("error", problem) for problem in posted_problems(store.folder))
        yield from _of_data(store.snapshot())


def _evidence(snapshot: Snapshot) -> dict[str, Evidence]:
    return {cluster: Evidence(**scheduler_evidence(snapshot, cluster)) for cluster in snapshot.clusters}


def _of_settings(snapshot: Snapshot) -> Iterator[Finding]:
    """What would otherwise show only when a month is billed or a report falls due."""
    faults = []
    for read in (directory_keys, configured_payers, configured_grants):
        try:
            read(snapshot)
        except SettingsError as error:
            faults.append(str(error))
    faults += [fault for report in snapshot.settings.report for fault in foreseen_faults(snapshot, report)]
    yield from (Finding("error", fault) for fault in dict.fromkeys(faults))
    for report in snapshot.settings.report:
        yield from (Finding("warning", text) for text in unmatched_conditions(snapshot, report))


def _of_store(store: Store, *, has_sources: bool) -> Iterator[Finding]:
    if not store.exists:
        cure = "`serfboard serve PATH` or `serfboard ingest PATH` makes it; or name another with --store."
        yield Finding("warning" if has_sources else "error", f"There is no store at {store.folder}.", cure)
        return
    try:
        faults = damage(store)
    except SerfboardError as error:
        yield Finding("error", str(error))
        return
    yield from (Finding("error", f"{fault}.", f"{fault.cure}.") for fault in faults)
    if not faults:
        yield Finding(
            "ok", f"The store {store.folder} is whole: {counted(len(store.manifest().all_parts), 'part')} read."
        )
    if store.is_of_older_format:
        cure = "Stop the old version; then `serve` or `ingest` migrates it for good. Until then each command is slow."
        yield Finding("warning", "The store has an older format.", cure)
    if lost := [source.path for source in store.manifest().sources.values() if source.lost]:
        cure = "`serfboard repair` says which. Load the logs again if they turn up, or `forget` them."
        yield Finding("warning", f"Rows of {listing(lost)} were lost to damage.", cure)
    if not os.access(store.folder, os.W_OK):
        yield Finding("warning", "This user cannot write to the store.", "Load as its owner; reading works as it is.")
    if (free := shutil.disk_usage(store.folder).free) < _LITTLE_SPACE:
        cure = "Make room, or set `plans` under [retention]."
        yield Finding("warning", f"The store's disk has only {free / 1e6:,.0f} MB free.", cure)


def _of_sources(store: Store, scratch: Store, targets: Sequence[Target], *, collect: bool) -> Iterator[Finding]:
    for target in targets:
        summary = load_samples(scratch, store.manifest(), target)
        yield from (Finding("error", str(error)) for error in summary.errors)
        formats = Counter(file.format for file in summary.files if file.format)
        if formats:
            yield Finding("ok", f"{target.path}: {', '.join(f'{count} {name}' for name, count in formats.items())}")
        elif not summary.errors:
            yield Finding("error", f"{target.path}: has no file of a known format.", "Check the path and permissions.")
        if unreadable := [path for path in summary.skipped if not os.access(path, os.R_OK)]:
            yield Finding("warning", f"{unreadable[0]} cannot be read.", "Check its permissions, or where it links to.")
    try:
        configured = configured_collections(store.settings)
    except SettingsError as error:
        yield Finding("error", str(error))
        return
    for collection in [*configured, *found_collections(store, targets, configured)] if collect else ():
        errors = collection.run(StoreDestination(scratch), past=False).errors
        yield from (Finding("error" if collection in configured else "warning", str(error)) for error in errors)
        if not errors:
            yield Finding("ok", f"{collection.options.cluster}: the commands of {collection.collector.name} answer.")


def _of_data(snapshot: Snapshot) -> Iterator[Finding]:
    yield from (Finding("warning", warning) for warning in capacity_warnings(snapshot))
    quiet, unended, unplanned = silences(snapshot, Period(0, FOREVER)), never_ended(snapshot), plan_gaps(snapshot)
    rotated = "If a rotated log is missing, load it: the order does not matter."
    for row in coverage(snapshot, Selection()).iter_rows(named=True):
        cluster = row["cluster"]
        if row["last"] and row["last"] < time.time() - DAY:
            cure = "If the cluster is still in use, run `serfboard serve PATH` or `serfboard ingest --follow PATH`."
            yield Finding("warning", f"{cluster}: the data is stale; it ends at {iso(row['last'])}.", cure)
        if row["rejects"]:
            text = f"{cluster}: {counted(row['rejects'], 'line')} rejected."
            yield Finding("warning", text, "See `serfboard export rejects`; mend the file and load it again.")
        for gaps, lack in ((quiet, "no run ended"), (unplanned, "no plan was logged")):
            for _, start, end in gaps.filter(cluster=cluster).head(5).iter_rows():
                yield Finding("warning", f"{cluster}: a gap: {lack} from {iso(start)} to {iso(end)}.", rotated)
        if (jobs := unended.filter(cluster=cluster)).height:
            some = ", ".join(jobs["job_id"].unique(maintain_order=True).head(5))
            text = f"{cluster}: {counted(jobs.height, 'job')} never ended in the records, such as {some}."
            yield Finding("warning", text, f"Their usage is estimated, and not billed. {rotated}")
