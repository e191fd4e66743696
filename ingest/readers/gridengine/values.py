"""How Grid Engine writes times, sizes, states and resource requests, as Polars expressions."""

import re

import polars as pl

from serfboard.ingest.parsing.durations import clock_seconds
from serfboard.ingest.reader import Context

SCHEDULER = "gridengine"
LAST_TIME = 2**32 - 1
"""Grid Engine's own end of time. A later stamp is damage."""

MEASURED_SIZES = {"num_proc": "processors", "mem_total": "installed_memory"}
_GPU_RESOURCES = ("gpu", "gpus", "ngpus")
_MEMORY_RESOURCES = ("h_vmem", "m_mem_free", "mem_free", "virtual_free")
# Lower case counts in thousands, upper case in 1,024s.
_MULTIPLIERS = {"": 1.0} | {
    letter: float(base**power)
    for power, unit in enumerate("KMGT", 1)
    for letter, base in ((unit, 1024), (unit.lower(), 1000))
}


def gpu_resources(context: Context) -> tuple[str, ...]:
    return (context.gpu_resource,) if context.gpu_resource else _GPU_RESOURCES


def memory_resources(context: Context) -> tuple[str, ...]:
    """In order of preference."""
    return (context.memory_resource,) if context.memory_resource else _MEMORY_RESOURCES


def resource_kinds(context: Context) -> dict[str, str]:
    gpus, memory = dict.fromkeys(gpu_resources(context), "gpus"), dict.fromkeys(memory_resources(context), "memory")
    return {"slots": "cores", **gpus, **memory}


def seconds(stamp: pl.Expr) -> pl.Expr:
    """A stamp in seconds, milliseconds or microseconds, told by its size. Zero means unknown."""
    whole = pl.when(stamp >= 10**14).then(stamp // 10**6).when(stamp >= 10**11).then(stamp // 1000)
    return whole.when(stamp > 0).then(stamp)


def given(text: pl.Expr) -> pl.Expr:
    return pl.when((text != "NONE") & (text != "")).then(text)


def amount(text: pl.Expr) -> pl.Expr:
    """A number with an optional suffix, such as `32.000G`."""
    multiplier = text.str.strip_chars_start("+-.0123456789").replace_strict(_MULTIPLIERS, default=None)
    number = text.str.strip_chars_end("KMGTkmgt").cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number * multiplier)


def duration(text: pl.Expr) -> pl.Expr:
    """Seconds, or `h:m:s` in which an empty part is 0. `INFINITY` is null."""
    total = clock_seconds("0" + text.str.replace_all(":", ":0", literal=True)).cast(pl.Int64, strict=False)
    return pl.when(total > 0).then(total)


def requested(requests: pl.Expr, *resources: str) -> pl.Expr:
    """The value of the first of these resources that a list of requests names."""
    return pl.coalesce(requests.str.extract(rf"[ ,]{re.escape(name)}=([^, ]+)") for name in resources)


def host_state(letters: pl.Expr) -> pl.Expr:
    """From a queue instance's state letters. Alarms and subordination pass by themselves, and are no outage."""
    down, disabled = letters.str.contains("[uEco]"), letters.str.contains("[dDsC]")
    return pl.when(down).then(pl.lit("down")).when(disabled).then(pl.lit("disabled")).otherwise(pl.lit("up"))


def reservation_state(letter: pl.Expr) -> pl.Expr:
    names = {"w": "waiting", "W": "waiting", "r": "active", "E": "error", "x": "ended", "d": "deleted"}
    return letter.replace_strict(names, default=None)
