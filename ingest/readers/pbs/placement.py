"""Where a job ran and what it asked for."""

import polars as pl

from serfboard.ingest.parsing.columns import per_distinct, with_parts
from serfboard.ingest.readers.pbs.values import MOST_CORES, size, whole


def with_placement(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `hosts`, the `host_` cores, memory and GPUs, and the `placed_` cores and GPUs; null where unreadable."""
    places = rows.select("exec_host", "exec_vnode").with_row_index("place")
    cores = pl.col("cores")
    summed = (
        _host_parts(places)
        .group_by("place")
        .agg(
            hosts="host",
            host_cores=cores.cast(pl.Int32),
            host_memory="memory",
            host_gpus="gpus",
            placed_cores=cores.sum(),
            placed_gpus=pl.col("gpus").sum(),
            unread=cores.null_count(),
        )
        .filter(pl.col("unread") == 0, pl.col("placed_cores") <= MOST_CORES)
    )
    known = places.select("place").join(summed, on="place", how="left", maintain_order="left")
    return rows.hstack(known.drop("place", "unread"))


def _host_parts(places: pl.DataFrame) -> pl.DataFrame:
    """For each `place`: each `host` with its `gpus`, its `memory` and its `cores`, which are null where unreadable."""
    by_vnode = pl.col("exec_vnode").is_not_null()
    return (
        pl.concat([_of_vnodes(places.filter(by_vnode)), _of_slots(places.filter(~by_vnode))], how="diagonal")
        .group_by("place", "host", maintain_order=True)
        .agg(pl.col("cores", "gpus", "memory").sum(), unread=pl.col("cores").null_count())
        .with_columns(cores=pl.when(pl.col("unread") == 0, pl.col("cores").is_between(0, MOST_CORES)).then("cores"))
    )


def _of_slots(places: pl.DataFrame) -> pl.DataFrame:
    """`a/0*8` is 8 cores, `a/0-7,9` is 9, and `a/34` is 1."""
    entries = places.drop_nulls("exec_host").select("place", pl.col("exec_host").str.split("+")).explode("exec_host")
    entries = with_parts(entries, pl.col("exec_host").str.splitn("/", 2), "host", "slots")
    entries = entries.select("place", "host", pl.col("slots").fill_null("0"))
    ranges = (
        entries.select(pl.col("slots").unique()).with_columns(range=pl.col("slots").str.split(",")).explode("range")
    )
    ends = pl.col("range").str.extract_groups(r"^(?<low>\d+)(?:-(?<high>\d+)|\*(?<times>\d+))?$")
    low, high, times = (whole(pl.col(name)) for name in ("low", "high", "times"))
    counts = (
        with_parts(ranges, ends)
        .with_columns(cores=pl.coalesce(times, pl.coalesce(high, low) - low + 1))
        .group_by("slots")
        .agg(cores=pl.when(~pl.col("cores").has_nulls()).then(pl.col("cores").sum()))
    )
    return entries.join(counts, on="slots", maintain_order="left").drop("slots")


def _of_vnodes(places: pl.DataFrame) -> pl.DataFrame:
    """A chunk in brackets can span the vnodes of one host. `exec_host` names the host of each chunk."""
    chunks, hosts = pl.col("chunk"), pl.col("named")
    vnodes = (
        places.select(
            "place",
            chunk=pl.col("exec_vnode").str.strip_chars("()").str.split(")+("),
            named=pl.col("exec_host").str.split("+"),
        )
        .with_columns(named=pl.when(hosts.list.len() == chunks.list.len()).then(hosts).otherwise(chunks))
        .explode("chunk", "named")
        .with_columns(chunks.str.split("+"))
        .explode("chunk")
        .select("place", "named", amounts=chunks.str.splitn(":", 2).struct[1])
        .drop_nulls("amounts")
    )
    vnodes = per_distinct(
        vnodes,
        "amounts",
        cores=lambda text: whole(_amount(text, "ncpus").fill_null("0")),
        gpus=lambda text: whole(_amount(text, "ngpus")),
        memory=lambda text: size(_amount(text, "mem")),
    )
    host = hosts.str.splitn("/", 2).struct[0].str.splitn(":", 2).struct[0].str.replace(r"\[\d+\]$", "")
    return vnodes.select("place", host.alias("host"), "cores", "gpus", "memory")


def with_request(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `asked_cores` and `asked_gpus`, from `request`: a `select`, a `nodes` or Torque's `-L` options."""
    part = pl.col("part")
    count = whole(part.str.extract(r"^(?:tasks=)?(\d+)(?::|$)")).fill_null(1)
    asked = (
        rows.select(pl.col("request").drop_nulls().unique())
        .with_columns(part=pl.col("request").str.replace_all(r"\s*-L\s*", "+").str.strip_chars("+").str.split("+"))
        .explode("part")
        .group_by("request")
        .agg(
            asked_cores=(count * whole(_amount(part, "(?:ppn|ncpus|lprocs)")).fill_null(1)).sum(),
            asked_gpus=(count * whole(_amount(part, "n?gpus"))).sum(),
        )
    )
    return rows.join(asked, on="request", how="left", maintain_order="left")


def _amount(text: pl.Expr, name: str) -> pl.Expr:
    return text.str.extract(rf"(?:^|:){name}=([^:#]*)")
