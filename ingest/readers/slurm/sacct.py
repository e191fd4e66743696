"""What `sacct` prints as text: any fields under a header, or Open XDMoD's list without one."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple
from itertools import pairwise

import polars as pl

from serfboard.ingest.reader import Batch, Chunk, Format, after_last_line
from serfboard.ingest.readers.slurm.layout import ColumnLayout, fields_of, header_layout
from serfboard.ingest.readers.slurm.records import EXACT, ROUGH, add_records, first_cluster

_XDMOD_FIELDS = (
    "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,Start,End,Elapsed,ExitCode,State,"
    "NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,JobName"
)
_XDMOD = ColumnLayout(tuple(_XDMOD_FIELDS.split(",")), "|")
_XDMOD_ROW = re.compile(
    r"^\d[^|\n]*\|[\d.a-z]+\|(?:[^|\n]*\|){12}[\d:-]+\|\d+:\d+\|[A-Z](?:[^|\n]*\|){9}", re.MULTILINE
)
_STEP = re.compile(rb"(?:^|[|;,\x22\t\x1f])\d+(?:[_+]\d+)?\.(?:batch|extern|interactive|\d+)[|;,\x22\t\x1f ]")
_LOOK_BACK = 1 << 16
_BANNER_LINES = 100


def _xdmod_layout(lines: Iterable[str]) -> ColumnLayout:
    """With -p in place of -P, every row ends in a delimiter."""
    rows = [text for text in lines if text.count("|") >= len(_XDMOD.names) - 1]
    closed = rows and all(text.endswith("|") and text.count("|") >= len(_XDMOD.names) for text in rows)
    return ColumnLayout((*_XDMOD.names, ""), "|") if closed else _XDMOD


def _first_layout(head: str) -> tuple[ColumnLayout, list[str]] | None:
    """With the lines that follow its header."""
    lines = head.split("\n")
    for at, text in enumerate(lines[:_BANNER_LINES]):
        if layout := header_layout(text, "".join(lines[at + 1 : at + 2])):
            return layout, lines[at + 1 :]
        if _XDMOD_ROW.match(text):
            return _xdmod_layout(lines[at:]), lines[at:]
    return None


def _cluster_in(head: str) -> str | None:
    layout, lines = _first_layout(head) or (_XDMOD, [])
    if "Cluster" not in layout.names:
        return None
    rows = pl.DataFrame({"text": lines[:50]}, {"text": pl.String}).with_row_index("line")
    return first_cluster(fields_of(Batch(), rows, layout))


def _before_last_job(data: bytes) -> int:
    """More of the last job may follow: its steps, or the rest of a name with a line break."""
    end = after_last_line(data)
    tail = data[max(0, end - _LOOK_BACK) : end]
    marks = Counter({mark: tail.count(mark) for mark in (b"|", b"\x1f", b"\t", b";")})
    lines, mark = tail.split(b"\n")[1 if end > _LOOK_BACK else 0 : -1], marks.most_common(1)[0][0]
    counts = [line.count(mark) for line in lines]
    usual = max(set(counts), key=lambda count: count * counts.count(count), default=0)
    start = end
    for line, count in zip(reversed(lines), reversed(counts), strict=True):
        start -= len(line) + 1
        if count >= usual and not _STEP.search(line) and not line.startswith(b"--"):
            return start
    return end


def read_sacct(chunk: Chunk) -> Batch:
    batch, lines = Batch(), chunk.lines()
    layout, cluster = _recalled(chunk)
    suspects = lines["text"].str.contains("(?i-u:jobid)").arg_true()
    headers = {at: header_layout(lines["text"][at], "".join(lines["text"][at + 1 : at + 2])) for at in suspects}
    found = [(at, header) for at, header in headers.items() if header]
    # Dumps with the same fields are read at once. With no Submit, two dumps' records of a job would look like a resize.
    repeats = [at for (_, a), (at, b) in pairwise(found) if a == b and not b.widths and "Submit" in b.names]
    starts = sorted({at for at, _ in found} - {*repeats})
    batch.ignored += len(repeats)
    for start, end in zip([-1, *starts], [*starts, lines.height], strict=True):
        section = lines[start + 1 : end]
        if repeats:
            section = section.remove((pl.col("line") - chunk.first_line).is_in(repeats))
        if start >= 0:
            layout, batch.ignored = headers[start], batch.ignored + 1
        elif layout is None and (not starts or _XDMOD_ROW.search("\n".join(section["text"].head(_BANNER_LINES)))):
            layout = _xdmod_layout(section["text"].head(_BANNER_LINES)) if section.height else None
        if layout and section.height:
            batch.notes += _cautions(layout)
        if layout is None or layout.lacks():
            batch.ignored += section.height
        elif section.height:
            fields = fields_of(batch, section, layout)
            cluster = cluster or first_cluster(fields)
            add_records(
                batch, fields, chunk.context, EXACT if layout.has_elapsed and layout.has_allocation else ROUGH, cluster
            )
    batch.remember([layout and astuple(layout), cluster])
    return batch


def _recalled(chunk: Chunk) -> tuple[ColumnLayout | None, str | None]:
    layout, cluster = chunk.recall((None, None))
    return (ColumnLayout(tuple(layout[0]), layout[1], tuple(layout[2]), *layout[3:]) if layout else None), cluster


def _cautions(layout: ColumnLayout) -> list[str]:
    if lacking := layout.lacks():
        return [f"no job was read, because this dump lacks {', '.join(lacking)}; add them to sacct's -o"]
    if not layout.has_allocation:
        return ["this dump has only the CPUs that were asked for, which can be fewer than those given; add NCPUS"]
    return []


FORMAT = Format(
    "slurm-sacct",
    "the output of Slurm's sacct",
    lambda head: _first_layout(head) is not None,
    read_sacct,
    _before_last_job,
    zoned=True,
    cluster_in=_cluster_in,
    headed=True,
    joinable=True,
    chunk_scale=0.5,  # its short rows take many times their size in memory
)
