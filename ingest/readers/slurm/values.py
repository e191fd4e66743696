"""Slurm's spellings of durations, sizes, trackable resources, host lists and stamps."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import cast
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.errors import UsageError
from serfboard.hostlists import MOST_HOSTS, expand_hosts
from serfboard.ingest.parsing.durations import clock_seconds
from serfboard.ingest.parsing.stamps import local_seconds

SCHEDULER = "slurm"
NO_TIME = ("", "0", "Unknown", "None", "unknown", "N/A", "NONE")
NO_NODES = ("", "None assigned", "(null)", "n/a")
LAST_TIME = 2**32 - 3
"""The two values above it mean "not set" and "infinite"."""
MEBIBYTE = 1 << 20
_UNITS = {unit: float(1024**power) for power, unit in enumerate("KMGTP", 1)}
_ONE_BRACKET = re.compile(r"([\w.-]*)(?:\[(\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*)\]([\w.-]*))?")
_PER_CPU = 2**31
"""Old versions set this bit in a request of megabytes to say that it is per CPU."""


def duration(text: pl.Expr) -> pl.Expr:
    """Seconds in `[[D-]HH:]MM:SS[.mmm]`; null for UNLIMITED, Partition_Limit and the like."""
    sound = text.str.contains(r"^(?:(?:[0-9]{1,6}-)?[0-9]{1,6}:)?[0-9]{1,6}:[0-9]{2}(?:\.[0-9]+)?$")
    return pl.when(sound).then(clock_seconds(text.str.replace("-", ":", literal=True)))


def size(text: pl.Expr, plain: int = MEBIBYTE) -> pl.Expr:
    """Bytes. `plain` is the unit of a number with no suffix."""
    unit = text.str.extract(r"^[\d.]+([KMGTP])").replace_strict(_UNITS, default=plain, return_dtype=pl.Float64)
    return text.str.extract(r"^([\d.]+)").cast(pl.Float64, strict=False) * unit


def requested_memory(text: pl.Expr, amount: pl.Expr, cores: pl.Expr, nodes: pl.Expr) -> pl.Expr:
    """Bytes for the whole job, from a ReqMem that may end in `c` (per CPU) or `n` (per node), and its `size`."""
    flag = _PER_CPU * MEBIBYTE
    return (
        pl.when(amount >= flag)
        .then((amount - flag) * cores)
        .when(text.str.ends_with("c"))
        .then(amount * cores)
        .otherwise(amount * pl.when(text.str.ends_with("n")).then(nodes).otherwise(1))
    )


def tres(text: pl.Expr, name: str) -> pl.Expr:
    return text.str.extract(rf"(?:^|,){name}=([^,]+)")


def count(text: pl.Expr) -> pl.Expr:
    """Without --noconvert, sacct writes 2048 nodes as `2K`. A spreadsheet's 2.000 can be two or two thousand."""
    is_count = text.str.contains(r"^\d+(\.00?|(\.\d+)?[KM])?$")
    return size(pl.when(is_count).then(text), 1).round().cast(pl.Int32, strict=False)


def gpus(text: pl.Expr, name: str) -> pl.Expr:
    """`gres/gpu` is the sum of the typed counts, which stand alone where only they are tracked."""
    typed = text.str.extract_all(rf"(?:^|,)gres/{name}:[^=,]+=\d+").list.eval(
        pl.element().str.extract(r"([0-9]+)$").cast(pl.Float64)
    )
    return pl.coalesce(count(tres(text, f"gres/{name}")), typed.list.sum())


def gpu_type(text: pl.Expr, name: str) -> pl.Expr:
    """Of trackable resources, or of AllocGRES."""
    typed = text.str.extract_all(rf"(?:^|,)(?:gres/)?{name}:[^=,:]+[=:][1-9]")
    return typed.list.eval(pl.element().str.extract(":([^=:]+)")).list.sort().list.join("+").replace("", None)


def joules(text: pl.Expr) -> pl.Expr:
    """Here K is 1,000. With no meter Slurm writes 0, or a number just under a power of two."""
    unit = text.str.extract("([KMGT])$").replace_strict({"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}, default=1.0)
    amount = text.str.strip_chars_end("KMGT").cast(pl.Float64, strict=False) * unit
    return pl.when(amount > 0, amount < 1e15, amount != 2**32 - 2).then(amount)


def gres_gpus(text: pl.Expr, name: str) -> pl.Expr:
    """Of a node's `gpu:a100:4(S:0-1),gpu:2`, which is also how old dumps give AllocGRES."""
    found = text.str.replace_all(r"\([^)]*\)", "").str.extract_all(rf"\b{name}(?::[^:,]+)*:\d+")
    return found.list.eval(pl.element().str.extract(r"([0-9]+)$").cast(pl.Float64)).list.sum()


def resource_name(setting: str | None, usual: str) -> str:
    """As a pattern, from a setting such as `shard` or `gres/shard`."""
    return re.escape((setting or usual).removeprefix("gres/"))


@lru_cache(1 << 12)
def gpus_of_node(gres: str, configured: str, setting: str | None) -> float | None:
    name = resource_name(setting, "gpu")
    counts = pl.select(gres=gres_gpus(pl.lit(gres), name), tres=gpus(pl.lit(configured), name)).row(0)
    return cast(float | None, counts[0] or counts[1])


@lru_cache(1 << 12)
def gpu_type_of(text: str, setting: str | None) -> str | None:
    plain = re.sub(r"\([^)]*\)|(?<![^,])gres:", "", text)
    return cast(str | None, pl.select(gpu_type(pl.lit(plain), resource_name(setting, "gpu"))).item())


@lru_cache(1 << 12)
def hosts_in(text: str) -> tuple[str, ...]:
    """Raises ValueError."""
    if text in NO_NODES:
        return ()
    if re.fullmatch(r"[\w.,@-]+", text):
        return tuple(dict.fromkeys(filter(None, text.split(","))))
    with suppress(UsageError):
        if re.fullmatch(r"[\w.,\[\]-]+", text):
            return _plain_ranges(text) or tuple(expand_hosts(text))
    raise ValueError(f'"{text[:40]}" is not a host list')


def _plain_ranges(text: str) -> tuple[str, ...] | None:
    """Of names with at most one bracket, as nearly all are. The general library took half the time of a load."""
    hosts: list[str] = []
    for name in re.findall(r"(?:[^,\[]|\[[^\]]*\]?)+", text):
        if not (parts := _ONE_BRACKET.fullmatch(name)):
            return None
        hosts += [] if parts[2] else [name]
        for low, high in re.findall(r"(\d+)-?(\d*)", parts[2] or ""):
            if not 0 <= int(high or low) - int(low) < MOST_HOSTS - len(hosts):
                return None
            hosts += [f"{parts[1]}{number:0{len(low)}}{parts[3]}" for number in range(int(low), int(high or low) + 1)]
    return tuple(dict.fromkeys(hosts))


def moment(text: str, zone: ZoneInfo, near: int | None = None) -> int | None:
    """One stamp, in epoch seconds or ISO 8601. Raises ValueError."""
    if text in NO_TIME:
        return None
    try:
        if text.isdecimal() and len(text) >= 9:
            seconds = int(text)
            if 10**11 <= seconds < 2**62:  # in a finer unit, and no mark for an unknown time
                raise ValueError
        else:
            stamp = datetime.fromisoformat(text)
            seconds = int(stamp.timestamp()) if stamp.tzinfo else local_seconds(stamp, zone, near)
    except (ValueError, OverflowError):
        raise ValueError(f'"{text[:40]}" is not a time; set SLURM_TIME_FORMAT=%s') from None
    return seconds if 0 < seconds <= LAST_TIME else None


def split_evenly(cores: int, hosts: tuple[str, ...]) -> dict[str, int]:
    """In whole cores that add up. Most of Slurm's listings give a total and the nodes, and not each node's part."""
    return {host: cores // len(hosts) + (at < cores % len(hosts)) for at, host in enumerate(hosts)}


def tres_of(text: str) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in text.split(",") if item)
