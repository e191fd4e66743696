"""Splits the lines of a `sacct` dump into fields. sacct quotes nothing, and names can hold anything."""

import re
from dataclasses import dataclass

import polars as pl

from serfboard.ingest.parsing.columns import with_parts
from serfboard.ingest.parsing.delimited import reject_unless
from serfboard.ingest.parsing.spreadsheets import HIDDEN, without_quotes
from serfboard.ingest.reader import Batch
from serfboard.ingest.readers.slurm.records import FIELDS

_NAMES = {"Cluster", "User", "Group", "Account", "Partition", "QOS", "Reservation"}
"""No blank begins or ends one, unless a person typed it."""
_SECRET = {"SubmitLine", "Comment", "AdminComment", "SystemComment", "Extra"}
_FREE = {"JobName", "WorkDir", "Constraints", "Container", "StdIn", "StdOut", "StdErr", *_SECRET}
# Where a line has too many delimiters, these show which text holds them.
_SHAPES = {
    **dict.fromkeys(("JobID", "JobIDRaw"), r"\d[\w.+\[\],:%-]*"),
    **dict.fromkeys(("Submit", "Eligible", "Start", "End"), r"\d{4}[\dT :.+Z-]+|Unknown|None|"),
    **dict.fromkeys(("NCPUS", "AllocCPUS", "NNodes", "ElapsedRaw", "CPUTimeRAW"), r"[\d.]*[KM]?"),
    **dict.fromkeys(("Elapsed", "Suspended", "TotalCPU", "CPUTime", "UserCPU", "SystemCPU"), r"[\d:.-]*|INVALID"),
    "ExitCode": r"\d+:\d+|",
    "State": r"[A-Z_]+(?: by \d+)?",
}
_DURATIONS = {"Elapsed", "Suspended", "Timelimit", "CPUTime", "TotalCPU", "UserCPU", "SystemCPU", "AveCPU", "MinCPU"}
_DURATIONS |= {
    "CPUTimeRAW",
    "ElapsedRaw",
    "Planned",
    "PlannedCPU",
    "PlannedCPURAW",
    "Reserved",
    "ResvCPU",
    "ResvCPURAW",
}
_MAY_BE_CUT = ("AllocTRES", "ReqTRES", "NodeList", "TRESUsageInTot")
_MUST_BE_WHOLE = ("JobID", "User", "Account", "Group", "Partition", "Cluster")
_IDS = {"JobID", "JobIDRaw"}
_SPELLING = {name.lower(): name for name in (*FIELDS, *_FREE)}
_OF_SPREADSHEETS = (",", ";", "\t")
_LONGEST_HEADER = 10_000


@dataclass(frozen=True)
class ColumnLayout:
    names: tuple[str, ...]
    delimiter: str
    widths: tuple[int, ...] = ()
    """Of a dump in columns, made without -P."""
    quoted: bool = False
    """Whether a spreadsheet may have saved it, with quotes around some cells."""
    padding: str = ""
    """What a spreadsheet added to the ends of its lines."""

    @property
    def has_elapsed(self) -> bool:
        return not {"Elapsed", "ElapsedRaw"}.isdisjoint(self.names)

    @property
    def has_allocation(self) -> bool:
        return not {"AllocCPUS", "NCPUS", "AllocTRES", "CPUTimeRAW", "CPUTime"}.isdisjoint(self.names)

    def lacks(self) -> list[str]:
        """What usage cannot be reckoned without."""
        has = set(self.names)
        timed = len(has & {"Start", "End"}) + self.has_elapsed >= 2
        sized = self.has_allocation or "ReqCPUS" in has
        return [name for name in ("Start", "End") if not timed and name not in has] + ([] if sized else ["NCPUS"])


def header_layout(text: str, below: str = "") -> ColumnLayout | None:
    if "jobid" not in text.lower() or len(text) > _LONGEST_HEADER:
        return None
    text = text.strip(" ")
    if re.fullmatch(r"(-+ )+-* *", below):
        written, delimiter = text.split(), " "
        layout = ColumnLayout(_spelled(written), delimiter, tuple(map(len, below.split())))
        sound = len(written) == len(layout.widths)
    else:
        bare = text.replace('"', "")
        first = re.match(r"[,;\t]*[A-Za-z]+([^A-Za-z]{1,4})[A-Za-z]", bare)
        if not first or not (delimiter := first[1].strip(" ")):
            return None
        # A spreadsheet that took each line for one cell, and split it at its commas, fills the short ones up.
        padding = bare[-1] if bare[-1] in _OF_SPREADSHEETS and bare[-1] not in delimiter else ""
        written = [name.strip(" ") for name in bare.rstrip(padding).split(delimiter)]
        layout = ColumnLayout(_spelled(written), delimiter, (), '"' in text or delimiter in _OF_SPREADSHEETS, padding)
        sound = all(re.fullmatch(r"[A-Za-z]*", name) for name in written)
        sound = sound and len(FIELDS.intersection(layout.names)) >= 2
    # squeue heads its columns JOBID, USER and STATE, so in other letter case it takes all that usage needs.
    is_sacct = not _IDS.isdisjoint(written) or not (_IDS.isdisjoint(layout.names) or layout.lacks())
    return layout if sound and is_sacct else None


def _spelled(names: list[str]) -> tuple[str, ...]:
    return tuple(_SPELLING.get(name.lower(), name) for name in names)


def fields_of(batch: Batch, lines: pl.DataFrame, layout: ColumnLayout) -> pl.DataFrame:
    """`line`, `text` and the fields that are read, one row per record."""
    wanted = {name: layout.names.index(name) for name in FIELDS.intersection(layout.names)}
    if layout.widths:
        return _in_columns(batch, lines, layout, wanted)
    if len(layout.delimiter) == 1 and (layout.quoted or layout.padding):
        lines = without_quotes(lines, layout.delimiter, len(layout.names), layout.padding)
    # A spreadsheet writes an empty row as bare delimiters.
    filled = lines.filter(~pl.col("text").str.contains(r"^[,;\t|]{3,}$"))
    batch.ignored += lines.height - filled.height
    fields = _split(batch, filled, layout, wanted).with_columns(pl.col(_NAMES & wanted.keys()).str.strip_chars())
    if not layout.quoted:
        return fields
    return fields.with_columns(pl.col(pl.String).str.replace_all(HIDDEN, layout.delimiter, literal=True))


def _split(batch: Batch, lines: pl.DataFrame, layout: ColumnLayout, wanted: dict[str, int]) -> pl.DataFrame:
    text, last = pl.col("text"), len(layout.names) - 1
    records = _cells(lines, layout, wanted)
    if (records["marks"] < last).any():
        records, joined = _rejoined(batch, records, layout), text.str.contains("\n", literal=True)
        records = pl.concat([records.filter(~joined), _cells(records.filter(joined), layout, wanted)]).sort("line")
    kept = records.select("line", *wanted, text=_keepable(layout))
    if (is_plain := records["marks"] == last).all():
        return kept
    odd = with_parts(records.filter(~is_plain), text.str.extract_groups(_pattern(layout, wanted)))
    fields, odd = kept.filter(is_plain), odd.select("line", *wanted, text=_keepable(layout))
    reason = f"has more than the header's {last + 1} fields, and no name or comment that could hold the rest"
    return pl.concat([fields, reject_unless(batch, odd, pl.col(min(wanted)).is_not_null(), reason)]).sort("line")


def _cells(lines: pl.DataFrame, layout: ColumnLayout, wanted: dict[str, int]) -> pl.DataFrame:
    """Beside `line` and `text`: `marks`, which counts the delimiters, and the fields as if none held one."""
    cells = pl.col("cells").list
    split = lines.lazy().with_columns(cells=pl.col("text").str.strip_chars_end(" ").str.split(layout.delimiter))
    fields = {name: cells.get(at, null_on_oob=True) for name, at in wanted.items()}
    return split.select("line", "text", marks=cells.len() - 1, **fields).collect().rechunk()


def _keepable(layout: ColumnLayout) -> pl.Expr:
    if _SECRET.isdisjoint(layout.names):
        return pl.col("text")
    return pl.lit("(not kept: this dump has command lines or comments)")


def _pattern(layout: ColumnLayout, wanted: dict[str, int]) -> str:
    mark = "".join(f"\\x{{{ord(character):x}}}" for character in layout.delimiter)
    shapes = [r"[\s\S]*?" if name in _FREE else _SHAPES.get(name, rf"[^{mark}\n]*") for name in layout.names]
    groups = [
        f"(?P<{name}>{shape})" if wanted.get(name) == at else f"(?:{shape})"
        for at, (name, shape) in enumerate(zip(layout.names, shapes, strict=True))
    ]
    return f"^{mark.join(groups)}$"


def _rejoined(batch: Batch, lines: pl.DataFrame, layout: ColumnLayout) -> pl.DataFrame:
    """Joins the lines of records that hold line breaks. Only lines with too few delimiters are looked at."""
    last = len(layout.names) - 1
    short = lines.with_row_index().filter(pl.col("marks") < last).select("index", "text", "marks").rows()
    free = [at for at, name in enumerate(layout.names) if name in _FREE]
    texts: dict[int, str] = {}
    owners: dict[int, int] = {}
    faulty: dict[int, str] = {}
    at = 0
    while at < len(short):
        index, text, marks = short[at]
        taken = _pieces(short, at, last) if free and free[0] <= marks else 0
        # With no delimiter of its own, a line cannot be told from the rest of a name.
        is_record = marks > 2 or re.match(rf"\d[\w.+]*{re.escape(layout.delimiter)}|sacct: ", text)
        if taken:
            texts[index] = "\n".join(piece[1] for piece in short[at : at + taken])
            owners |= dict.fromkeys(range(index, index + taken), index)
        elif not text.strip():
            batch.ignored += 1
        elif last in free and index and index - 1 not in faulty and not is_record:
            before = index - 1 if not at or short[at - 1][0] < index - 1 else owners.get(index - 1)
            owners[index] = owner = _last_record(short, at, owners) if before is None else before
            if owner < 0 or owner in faulty:
                faulty[index] = "is no record, and follows none"
            else:
                texts[owner] = f"{texts.get(owner) or lines['text'][owner]}\n{text}"
        else:
            faulty[index] = f"has {marks + 1} of the header's {last + 1} fields; it was cut short"
        at += taken or 1
    reasons = pl.Series("reason", list(faulty.values()), pl.String)
    batch.add("rejects", lines[list(faulty)].select("line", reasons, text=_keepable(layout)) if faulty else [])
    if texts:
        places = sorted(texts)
        lines = lines.with_columns(
            lines["text"].scatter(places, [texts[place] for place in places]),
            lines["marks"].scatter(places, [texts[place].count(layout.delimiter) for place in places]),
        )
    return lines.filter(pl.col("marks") >= last)


def _last_record(short: list[tuple[int, str, int]], at: int, owners: dict[int, int]) -> int:
    """The index of the record above the blank lines that stand before this one."""
    index = short[at][0] - 1
    while at and short[at - 1][0] == index and not short[at - 1][1].strip():
        at, index = at - 1, index - 1
    return owners.get(index, index)


def _pieces(short: list[tuple[int, str, int]], at: int, needed: int) -> int:
    """How many neighboring lines from here on make a whole record, or 0."""
    total = 0
    for taken, (index, _, marks) in enumerate(short[at : at + 500]):
        if index != short[at][0] + taken:
            break
        if (total := total + marks) >= needed:
            return taken + 1
    return 0


def _in_columns(batch: Batch, lines: pl.DataFrame, layout: ColumnLayout, wanted: dict[str, int]) -> pl.DataFrame:
    """sacct ends a value that is wider than its column with a plus, but for a duration, which pushes the rest on."""
    text = pl.col("text")
    rows = lines.filter(text.str.contains("[^ -]"))
    batch.ignored += lines.height - rows.height
    rows = rows.select("line", text=_keepable(layout), rest=text)
    for at, (name, width) in enumerate(zip(layout.names, layout.widths, strict=True)):
        rest, end = pl.col("rest"), pl.lit(width)
        if name in _DURATIONS:
            end += rest.str.slice(width).str.extract(r"^(\S*)").str.len_chars()
        cell = {name: rest.str.head(end).str.strip_chars()} if wanted.get(name) == at else {}
        rows = rows.with_columns(**cell, rest=rest.str.slice(end + 1))
    rows = rows.drop("rest")
    cut = {name: pl.col(name).str.ends_with("+") for name in wanted}
    if "JobID" in cut:  # a step's id is often cut, and what is left still tells whose it is
        cut["JobID"] &= ~pl.col("JobID").str.contains(".", literal=True)
    for name in _MUST_BE_WHOLE:
        if name in cut:
            rows = reject_unless(batch, rows, ~cut[name], f"{name} is cut to fit its column; run sacct with -P")
    for name in _MAY_BE_CUT:
        if name in cut and rows.select(cut[name].any()).item():
            batch.notes.append(f"{name} is cut to fit its column, and is left out there; run sacct with -P")
            rows = rows.with_columns(pl.when(~cut[name]).then(name))
    return rows
