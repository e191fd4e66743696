"""A quick look at sources of any size: listings whole, and of each log only its end."""

import io
from dataclasses import replace
from pathlib import Path

from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.formats import HEAD_BYTES, format_of
from serfboard.ingest.loading.file_load import FileLoad
from serfboard.ingest.loading.targets import Summary, Target, each_file, load_stream
from serfboard.ingest.loading.writing import Loaded
from serfboard.ingest.options import Options
from serfboard.store import Store
from serfboard.store.manifest import Manifest

SAMPLE_BYTES = 4 << 20


def load_samples(scratch: Store, real: Manifest, target: Target) -> Summary:
    """Loads into a scratch store, under the cluster names that the files have in the real one."""
    clusters = {source.path: source.cluster for source in real.sources.values()}

    def sample(file: Path, name: str, options: Options, nearby: str | None) -> Loaded:
        options = replace(options, cluster=options.cluster or clusters.get(name) or nearby)
        size = file.stat().st_size
        if size <= SAMPLE_BYTES:
            return FileLoad(scratch, file, name, options).run()
        with open_stream(file) as stream:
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

    each_file(target, summary := Summary(), sample, None)
    return summary
