"""A quick look at sources of any size: listings whole, and of each log only its end."""

import io
from dataclasses import replace

from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.formats import HEAD_BYTES, format_of
from serfboard.ingest.loading.file_load import File
from serfboard.ingest.loading.loader import Loader, Outcome
from serfboard.ingest.loading.targets import Summary, Target, load_stream, one_by_one, take_files
from serfboard.ingest.loading.writing import Loaded
from serfboard.store import Store
from serfboard.store.manifest import Manifest

SAMPLE_BYTES = 4 << 20


def load_samples(scratch: Store, real: Manifest, target: Target) -> Summary:
    """Loads into a scratch store, under the cluster names that the files have in the real one."""
    clusters = {source.path: source.cluster for source in real.sources.values() if not source.clusters}

    def labeled(file: File) -> File:
        cluster = file.options.cluster or clusters.get(file.name) or file.cluster_nearby
        return replace(file, options=replace(file.options, cluster=cluster))

    def sample_all(files: list[File]) -> dict[File, Outcome]:
        small = {file: labeled(file) for file in files if file.path.stat().st_size <= SAMPLE_BYTES}
        loaded = Loader(scratch).load(list(small.values()))
        sampled = one_by_one(lambda file: sample(labeled(file)), [file for file in files if file not in small])
        return sampled | {file: loaded[same] for file, same in small.items()}

    def sample(file: File) -> Loaded:
        name, options, size = file.name, file.options, file.path.stat().st_size
        with open_stream(file.path) as stream:
            head = stream.read(HEAD_BYTES)
            format = format_of(name, head, options.format)
            if format.settled is None or not stream.is_plain:
                return Loaded(name, format.name)
            if format.headed:
                piece = head + stream.read(SAMPLE_BYTES)
                piece = piece[: format.settled(piece)]
            else:
                stream.skip_to(size - SAMPLE_BYTES)
                piece = stream.read(SAMPLE_BYTES).partition(b"\n")[2]
        return load_stream(scratch, io.BytesIO(piece), replace(options, format=format.name), name)

    return take_files([target], sample_all)
