"""Tells which source a file is, by its content: one that is known, which it may continue, or a new one."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from shlex import quote

from serfboard.errors import SourceError
from serfboard.ingest.files.chunks import LARGEST_PIECE, read_steps
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.files.fingerprints import SAMPLE, SourceIndex, continued_source, starts_alike
from serfboard.ingest.files.neighbors import Neighbors, stated_cluster
from serfboard.ingest.formats import FORMATS
from serfboard.ingest.loading.appending import context_of
from serfboard.ingest.loading.moments import moment_of, stated_moment
from serfboard.ingest.options import DEFAULT_CLUSTER, Options
from serfboard.ingest.reader import Format
from serfboard.periods import iso
from serfboard.settings import Settings
from serfboard.store.manifest import BY_CONTENT, Manifest, Source
from serfboard.words import listing


@dataclass(frozen=True, eq=False)
class File:
    path: Path
    name: str
    """What the source is called: its path, unless `path` is a copy of a stream."""
    options: Options
    cluster_nearby: str | None = None
    only_grew: bool = False
    """A follower saw it grow in place, and will compare it in full later."""


class KnownSources:
    """The sources of a transaction, as one file after another is matched against them."""

    def __init__(self, manifest: Manifest, settings: Settings, neighbors: Neighbors) -> None:
        self._manifest, self._settings, self._neighbors = manifest, settings, neighbors
        self._index = SourceIndex()
        self._renamed: dict[tuple[str | None, str], set[str]] = {}
        for source in manifest.sources.values():
            self.add(source)

    def add(self, source: Source) -> None:
        self._index.add(source)
        self._renamed.setdefault((source.stated_cluster, source.format.partition("-")[0]), set()).add(source.cluster)

    def at(self, name: str, like: Source | None = None) -> list[Source]:
        """Those that were last read from this path, oldest first."""
        return [source for source in self._sources(self._index.at(name), like) if source.path == name]

    def unchanged(self, file: File, stat: list[int]) -> list[Source]:
        """The file's source, or that of each cluster in it, if nothing is to be read."""
        same = [
            source
            for source in self._sources(self._index.at(file.name))
            if stat in (source.stat, source.copies.get(file.name))
            and not (source.lost or file.options.reload)
            and file.options.as_of in (None, source.as_of)
            and self.read_with(file, source) == source.read_with
        ]
        if not (same and same[0].clusters):
            same = same[:1]
        elif file.options.cluster:
            same = [source for source in same if source.cluster == file.options.cluster]
        elif {source.stated_cluster for source in same} != set(same[0].clusters):
            return []
        return [_unless_relabeled(file, source) for source in same]

    def read_with(self, file: File, known: Source) -> dict[str, str | dict[str, str]]:
        """A setting that is not given stays as it was, unless it is gone from the file's `[[source]]`."""
        given = _taken(FORMATS.get(known.format), file.options)
        is_copy, changed = file.name != known.path, [name for name in given if given[name] != known.read_with.get(name)]
        if given == known.read_with or (is_copy and not changed):
            return known.read_with
        if is_copy and Path(known.path).is_absolute() and still_holds(Path(known.path), known):
            raise SourceError(
                f"{file.name}: this content is already loaded from {known.path}, with another `{changed[0]}`. Give "
                f"both the same, or run `serfboard forget --source {quote(known.path)} --yes` and load it again"
            )
        around = [one for one in self._settings.source if one.path and Path(file.name).is_relative_to(one.path)]
        kept = [name for name in known.read_with if not around or any(getattr(one, name) for one in around)]
        return {name: known.read_with[name] for name in kept} | given

    def fresh(self, file: File, format: Format, head: bytes, stat: list[int]) -> list[Source]:
        """The file as a new source with no number yet, or as one for each cluster in it."""
        zone = (file.options.timezone or self._settings.timezone).key if format.zoned else None
        source = Source(0, file.name, format.name, "", zone, written=stat[2], read_with=_taken(format, file.options))
        if not format.list_clusters:
            return [self._placed(file, format, source, stated_cluster(format, head), stat)]
        known = next((one for one in self.at(file.name)[::-1] if starts_alike(one, head)), source)
        source = replace(source, read_with=self.read_with(file, known))
        names = _clusters_in(file, replace(format, read=format.list_clusters), source)
        if len(names) < 2:
            return [self._placed(file, format, source, min(names, default=None), stat)]
        unnamed = replace(file, options=replace(file.options, cluster=None))
        each = [self._placed(unnamed, format, replace(source, clusters=names), name, stat) for name in names]
        if not (given := file.options.cluster):
            return each
        if not (chosen := [one for one in each if given in (one.cluster, one.stated_cluster)]):
            raise SourceError(
                f'{file.name}: holds the clusters {listing(names)}, and cannot be loaded as "{given}"; '
                "name one of them, or give no cluster to load them all"
            )
        names = sorted(names, key=lambda name: name != chosen[0].stated_cluster)
        return [replace(one, cluster=given, clusters=names) for one in chosen]

    def _placed(self, file: File, format: Format, source: Source, own: str | None, stat: list[int]) -> Source:
        """In its cluster, and at its moment if it is a listing."""
        stated, options = own or file.cluster_nearby, file.options
        if not (stated or options.cluster or file.name == "-"):
            stated = self._neighbors.cluster_of(file.path, format.scheduler)
        source = replace(source, stated_cluster=stated)
        here = self.at(file.name, source)[-1:] if file.name != "-" else []
        earlier = next((one.cluster for one in here if own in (None, one.stated_cluster)), None)
        # A cluster that was renamed keeps its new name, although its records go on stating the old one.
        names = self._renamed.get((stated, format.scheduler), set()) if stated else set()
        cluster = options.cluster or earlier or (min(names) if len(names) == 1 else stated) or DEFAULT_CLUSTER
        source = replace(source, cluster=cluster)
        if format.settled:
            return source
        context = context_of(replace(source, as_of=stat[2] // 10**9), options)
        as_of, assumed = moment_of(file.path, format, context, options)
        if assumed == BY_CONTENT:  # its newest job may have ended since the listing that stood at this path before
            as_of = max(
                [as_of, *(before.as_of + 1 for before in here if before.as_of and before.as_of < context.as_of)]
            )
        return replace(source, as_of=as_of, assumed=assumed)

    def continued(self, file: File, fresh: Source, head: bytes) -> Source | None:
        alike = [
            source for source in self._sources(self._index.beginning(head), fresh) if source.format == fresh.format
        ]
        if fresh.as_of is None:
            # Headers and bare separators look the same on every cluster, and so identify nothing.
            # A file that is changed back to an earlier version is a new version too.
            alike = [one for one in alike if (not one.replaced_by if one.path == file.name else _is_distinctive(one))]
        elif alike:
            # A listing is one thing seen at one moment: with more text, or at another moment, it is another source.
            latest = self.at(file.name)[-1:] if stated_moment(file.name, file.options) is None else []
            size = _text_size(file.path)
            alike = [
                source
                for source in alike
                if source.seen.offset == size
                and (
                    (source.as_of == fresh.as_of and (source.cluster == fresh.cluster or source.path == file.name))
                    or source in latest
                )
            ]
        known = continued_source(alike, file.path, head, file.only_grew)
        return known and _unless_relabeled(file, known)

    def misread(self, file: File, new: Source) -> list[int]:
        """The sources of a table in which other settings now find other clusters, and so must be loaded afresh."""
        return [
            one.id
            for one in self.at(file.name)
            if self.read_with(file, one) != one.read_with
            and one.format == new.format
            and {one.stated_cluster, *one.clusters} != {new.stated_cluster, *new.clusters}
            and still_holds(file.path, one)
        ]

    def _sources(self, numbers: set[int], like: Source | None = None) -> list[Source]:
        """Without those that have other clusters of the same table than `like` has."""
        found = [self._manifest.sources[number] for number in sorted(numbers) if number in self._manifest.sources]
        return [
            one
            for one in found
            if not like
            or one.stated_cluster == like.stated_cluster
            or not (one.stated_cluster in like.clusters or like.stated_cluster in one.clusters)
        ]


def _taken(format: Format | None, options: Options) -> dict[str, str | dict[str, str]]:
    return {name: value for name, value in options.read_with.items() if format and format.takes(name)}


def _clusters_in(file: File, lister: Format, source: Source) -> list[str]:
    with open_stream(file.path) as stream:
        steps = read_steps(stream, lister, source, context_of(source, file.options), None)
        return list(dict.fromkeys(name for step in steps for name in step.settled.notes + step.provisional.notes))


def held_by(file: File, known: Source, stat: list[int], *, longer: bool) -> Source:
    """The source, once this file is known to hold it. It is named after the file that holds most of it."""
    copies = {path: seen for path, seen in known.copies.items() if path != file.name}
    if file.name == known.path:
        return replace(known, stat=stat)
    if not Path(file.name).is_absolute():
        return replace(known, stat=[]) if longer else known
    if known.replaced_by:  # as the backup that an editor leaves
        return replace(known, copies=copies | {file.name: stat})
    if Path(known.path).is_absolute() and not still_holds(Path(known.path), known):
        return replace(known, path=file.name, stat=stat, copies=copies)
    if longer:
        return replace(known, path=file.name, stat=stat, copies=copies | {known.path: known.stat})
    return replace(known, copies=copies | {file.name: stat})


def still_holds(path: Path, source: Source) -> bool:
    try:
        with open_stream(path) as stream:
            return continued_source([source], path, stream.read(SAMPLE)) is not None
    except SourceError:
        return False


def assumptions(file: File, format: Format, source: Source) -> list[str]:
    notes = []
    if format.zoned and not file.options.timezone:
        notes.append(f"times with no zone were read as {source.timezone}; if that is wrong, give --timezone")
    if format.undated and source.as_of and source.assumed:
        notes.append(f"taken as of {source.assumed}, {iso(source.as_of)}; if that is wrong, give --as-of")
    return notes


def _unless_relabeled(file: File, known: Source) -> Source:
    cluster, zone = file.options.cluster, file.options.timezone
    forget = f"--source {quote(known.path)}"
    if cluster and cluster != known.cluster:
        raise relabeled(file.name, known.cluster, cluster, forget)
    if zone and known.timezone and zone.key != known.timezone:
        raise SourceError(
            f"{file.name}: this content is already loaded with the time zone {known.timezone}. "
            f"To read it as {zone.key}, run `serfboard forget {forget} --yes` and load it again"
        )
    return known


def relabeled(name: str, old: str, new: str, forget: str) -> SourceError:
    return SourceError(
        f'{name}: this content is already loaded as cluster "{old}", and would count twice as "{new}". '
        f"Run `serfboard cluster rename {quote(old)} {quote(new)} --yes`, or `serfboard forget {forget} --yes` "
        f"and load it again; to add to the first, give --cluster {quote(old)}"
    )


def _is_distinctive(source: Source) -> bool:
    return source.counts.used > 0 and source.seen.offset > 10 * source.counts.lines


def _text_size(path: Path) -> int:
    with open_stream(path) as stream:
        # A listing that is any larger is refused.
        return sum(map(len, islice(iter(lambda: stream.read(1 << 20), b""), (LARGEST_PIECE >> 20) + 1)))
