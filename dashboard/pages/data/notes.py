"""What loading said on the terminal: the files that it refused or skipped, and what it assumed of the others."""

from collections import defaultdict
from pathlib import PurePath

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.tables import Column, Paging, paged
from serfboard.dashboard.components.widgets import Node, blank, notice, span
from serfboard.dashboard.components.words import count, number
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.ingest.formats import FORMATS
from serfboard.periods import FOREVER, HOUR, iso
from serfboard.store.load_notes import REFUSED, SKIPPED, load_notes
from serfboard.store.manifest import BY_FILE_DATE, Source
from serfboard.words import listing


def _is_undated(source: Source) -> bool:
    return source.format in FORMATS and FORMATS[source.format].undated


def _files_by_note(visit: PageContext) -> dict[str, list[str]]:
    files, sources = defaultdict(list), visit.snapshot.manifest.sources.values()
    own = [one.path for one in sources if visit.cluster in (None, one.cluster)]
    elsewhere, said = {one.path for one in sources}.difference(own), load_notes(visit.snapshot.folder)
    # A file that is no source goes with those in its folder.
    other_folders = {PurePath(path).parent for path in elsewhere} - {PurePath(path).parent for path in own}
    for path, notes in said.items():
        for note in notes if path not in elsewhere and PurePath(path).parent not in other_folders else ():
            files[note].append(path)
    # Of a source that was sent here, or loaded by an earlier version, only the store can tell.
    for one in sources:
        if _is_undated(one) and one.assumed and one.as_of and one.path not in said and one.path not in elsewhere:
            files[f"taken as of {one.assumed}, {iso(one.as_of)}; if that is wrong, give --as-of"].append(one.path)
    return files


def refused_notice(visit: PageContext) -> Node:
    refused = sum(len(paths) for note, paths in _files_by_note(visit).items() if note.startswith(REFUSED))
    why = "The notes below say why." if visit.viewer.sees_all_jobs else "An administrator can see why."
    return notice(f"Loading refused {count(refused, 'file')}.", why, tone="warn") if refused else None


def notes_card(visit: PageContext) -> Node:
    files = _files_by_note(visit)

    def names(row: Row) -> Node:
        return span("", listing([PurePath(path).name for path in row["paths"]], 8), title="\n".join(row["paths"][:40]))

    columns = [
        Column("Note", lambda row: row["note"][:1].upper() + row["note"][1:], "prose wide"),
        Column("Files", lambda row: number(len(row["paths"])), "number"),
        Column("Which", names, "prose", value=lambda row: " ".join(row["paths"])),
    ]
    gravest_first = sorted(files, key=lambda note: (not note.startswith(REFUSED), note != SKIPPED))
    rows = [{"note": note, "paths": sorted(files[note])} for note in gravest_first]
    body = paged(
        columns, rows, Paging(visit.address, 12, "notes_page"), blank("Nothing was refused, skipped or assumed")
    )
    return card(visit, "notes", "Refused, skipped and assumed", body, about="As loading reported them")


def misdated(visit: PageContext) -> str | None:
    """Copying a listing gives it a new date, which then lies long after all that the logs tell."""
    ends = {
        row["cluster"]: row["last"] + HOUR
        for row in visit.coverage
        if row["last"] and max(row["last_cycle"] or 0, row["last_listing"] or 0) > row["last"] + HOUR
    }
    late = [
        one.as_of
        for one in visit.snapshot.manifest.sources.values()
        if one.assumed == BY_FILE_DATE and _is_undated(one) and one.as_of and one.as_of > ends.get(one.cluster, FOREVER)
    ]
    if not late:
        return None
    return (
        f"{count(len(late), 'listing')} got the date of the file, {visit.clock.full(max(late))}, "
        "which is long after the logs end. If that is wrong, load again with --as-of."
    )
