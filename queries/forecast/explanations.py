"""One sentence on why each job waits, and what to do about it."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import polars as pl

from serfboard.periods import FOREVER
from serfboard.queries.forecast.circumstances import circumstances
from serfboard.queries.forecast.reasons import NOT_ELIGIBLE, WAITS_FOR, wording_of
from serfboard.queries.jobs.waiting import JOB, queued_jobs, waiting, waiting_moments
from serfboard.queries.selection import Selection
from serfboard.store import Snapshot
from serfboard.store.columns import NUMBERED_RESERVATION
from serfboard.words import counted, duration, listing, number

Row = dict[str, Any]
_TOLD = {"reason": pl.String, "explanation": pl.String, "advice": pl.String, "inferred": pl.Boolean}
_FACTS = (
    *("cluster", "job_id", "user", "account", "project", "qos", "queue", "cores", "gpus", "gpu_type", "as_of", "said"),
    *("time_limit_seconds", "state", "status", "comment", "dependency", "place", "priority", "parts", "free_cores"),
    *("free_gpus", "cluster_cores", "longest_seconds", "running_jobs", "running_cores", "promised_start"),
)
_GENERIC = ("resources", "priority", "unknown")
"""What schedulers also say of a job that they could never start."""
_SOONER = "Nothing to do: it starts when its turn comes. With fewer cores or a shorter time limit it may fit in sooner."

_NEXT_PASS = "Unless it starts at the scheduler's next pass, it lacks something else, such as memory or a license."


def explained_jobs(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The waiting jobs, with nothing hidden. A reason is `inferred` unless the scheduler gave it."""
    whole = snapshot.unmasked
    return whole.cached(("explained", *waiting_moments(whole, selection).rows()), lambda: _explained(whole, selection))


def waiting_with_reasons(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    if selection.keys.isdisjoint(("reason", "waits_for")):
        return waiting(snapshot, selection)
    reasons = explained_jobs(snapshot, selection).select(*JOB, "reason", "waits_for").unique(JOB)
    return waiting(snapshot, selection, reasons)


def _explained(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    if (jobs := queued_jobs(snapshot, selection)).is_empty():
        columns = _TOLD | {"waits_for": pl.String, "place": pl.Int64, "promised_start": pl.Int64}
        return jobs.hstack(pl.DataFrame(schema=columns))
    frame, limits, ahead = circumstances(snapshot, selection)
    said = pl.concat_str("comment", "messages", separator="\n", ignore_nulls=True)
    frame = frame.with_columns(said=said)
    out_of_line = [text for text in frame["said"].unique() if _stated_reason(text) in (*NOT_ELIGIBLE, "limit")]
    in_line = pl.when(~pl.col("said").is_in(out_of_line)).then("in_line")
    frame = frame.with_columns(place=in_line.rank("ordinal").over("cluster", "queue").cast(pl.Int64))
    explainer = _Explainer(defaultdict(list), ahead.to_dicts())
    for limit in limits.iter_rows(named=True):
        explainer.limits[limit["cluster"], limit["code"]].append(limit)
    rows = frame.select(*_FACTS, seen=_inferred()).iter_rows(named=True)
    told = pl.DataFrame(map(explainer.explain, rows), _TOLD, orient="row")
    waits = pl.when(~pl.col("reason").is_in(NOT_ELIGIBLE)).then(pl.col("place", "promised_start"))
    frame = frame.select(*jobs.columns, "place", "promised_start").hstack(told)
    return frame.with_columns(waits, waits_for=pl.col("reason").replace_strict(WAITS_FOR))


def _stated_reason(said: str) -> str | None:
    return found[0].reason if (found := wording_of(said)) else None


@dataclass(frozen=True)
class _Explainer:
    limits: dict[tuple[str, str], list[Row]]
    reservations: list[Row]

    def explain(self, job: Row) -> tuple[str, str, str, bool]:
        stated = _stated_reason(job["said"])
        if stated in (None, *_GENERIC):
            if job["state"] != "waiting":
                stated = "error" if job["state"] == "error" else "dependency" if job["dependency"] else "hold"
                stated = "deferred" if job["status"] == "waiting" else stated  # PBS's state W
                return stated, *self._of_kind(stated, job), False
            if impossible := _impossible(job):
                return "never", f"{impossible}.", "Cancel it, and submit it again with a request that fits.", True
        if (found := wording_of(job["said"])) and found[0].sentence:
            wording, groups = found
            words = {"job": job["job_id"], "queue": _queue(job), "own_use": _own_use(job)}
            sentence = wording.sentence.format(*groups, allowance=self._allowance(job), **words)
            return wording.reason, f"{sentence}.", wording.advice.format(**words), False
        reason = stated or job["seen"]
        return reason, *self._of_kind(reason, job), stated is None and reason != "unknown"

    def _of_kind(self, reason: str, job: Row) -> tuple[str, str]:
        match reason:
            case "error":
                return "It is in an error state, since it could not be started.", _CLEAR.format(job["job_id"])
            case "hold":
                return "It is on hold.", "Release it, or if you did not hold it, ask the cluster's staff."
            case "deferred":
                return "It was told not to start before a set time.", "Nothing to do: it can start from then on."
            case "dependency":
                awaited = list(dict.fromkeys(re.findall(r"(?<![\w.@+])\d+(?:_\d+)?", job["dependency"] or "")))
                named = f"{'job' if len(awaited) == 1 else 'jobs'} {listing(awaited)}" if awaited else "another job"
                return f"It depends on {named}.", "Nothing to do: it joins the queue once that condition is met."
            case "reservation":
                return self._in_the_way(job)
            case "resources" if _lacks_gpus(job):
                wanted = counted(job["gpus"], f"{job['gpu_type'] or ''} GPU".strip())
                return f"It waits for {wanted}, with {number(job['free_gpus'])} free{_standing(job, '; it')}.", _SOONER
            case "resources":
                free = "" if job["free_cores"] is None else f", of which {_queue(job)} has {job['free_cores']:,} free"
                if job["free_cores"] == 0 or (job["free_cores"] or 0) < (job["cores"] or 0):
                    wanted = counted(job["cores"], "core") if job["cores"] else "cores"
                    return f"It waits for {wanted}{free}{_standing(job, '; it')}.", _SOONER
                return f"It waits for hosts with all that it asks for{_standing(job, '; it')}.", _SOONER
            case "priority":
                others = "Jobs of other queues" if job["place"] == 1 else "Other jobs"
                return f"{others} go first{_standing(job, ': it')}.", _SOONER
            case "unknown" if job["cores"] and job["free_cores"] and not job["comment"]:
                return f"Enough cores are free for it{_standing(job, '; it')}.", _NEXT_PASS
        said = f'The scheduler says "{job["comment"]}"' if job["comment"] else "No source tells why it waits"
        return f"{said}{_standing(job, '; it')}.", "If it does not start soon, ask the cluster's staff."

    def _allowance(self, job: Row) -> str:
        code = re.sub("limit|duration|ory|notsatisfied", "", (job["comment"] or "quota").lower())
        for limit in self.limits.get((job["cluster"], code), ()):
            if all(limit[key] in (None, job[key]) for key in ("user", "account", "project", "qos")):
                most = f"{limit['holder']}'s limit of {number(limit['maximum'])} {limit['unit']}"
                return most if limit["used"] is None else f"{most}, with {number(limit['used'])} in use"
        named = f" ({job['comment']})" if job["comment"] else ""
        return f"a limit{named}; {_own_use(job)}"

    def _in_the_way(self, job: Row) -> tuple[str, str]:
        end = job["as_of"] + job["time_limit_seconds"] if job["time_limit_seconds"] else float("inf")
        others = (
            one
            for one in self.reservations
            if one["cluster"] == job["cluster"] and one["job_id"] != job["job_id"] and one["last_promise"] < end
        )

        def doubt(one: Row) -> tuple[bool, bool]:
            """Where the scheduler itself speaks of a reservation, it means an advance one."""
            is_other_kind = one["kind"] != "advance" if job["said"] else one["last_promise"] <= job["as_of"]
            return is_other_kind, abs((one["end"] or 0) - (job["promised_start"] or FOREVER)) > 60

        first = min(others, key=doubt, default=None)
        if not first:
            return "The hosts that it could use are reserved.", "A shorter time limit may let it start sooner."
        # A name that someone chose can tell whose the reservation is.
        named = (
            f" {first['reservation_id']}" if re.fullmatch(NUMBERED_RESERVATION, first["reservation_id"] or "") else ""
        )
        what = f"job {first['job_id']}'s reservation" if first["job_id"] else f"the advance reservation{named}"
        what += f" of {counted(first['cores'], 'core')}" if first["cores"] else ""
        if (left := first["last_promise"] - job["as_of"]) <= 0:
            return f"The hosts that it could use are kept for {what}.", "Nothing to do: it can start when that is over."
        advice = f"With a time limit under {duration(left)} it may start before that."
        return f"It would not end before {what} begins, in {duration(left)}.", advice


_CLEAR = "Read the cause with `qstat -j {0}`, mend it, and clear the state with `qmod -cj {0}`."


def _impossible(job: Row) -> str | None:
    if job["cluster_cores"] and (job["cores"] or 0) > job["cluster_cores"]:
        return f"It asks for {job['cores']:,} cores, and the whole cluster has {job['cluster_cores']:,}"
    if job["longest_seconds"] and (job["time_limit_seconds"] or 0) > job["longest_seconds"]:
        asked, most = duration(job["time_limit_seconds"]), duration(job["longest_seconds"])
        return f"Its time limit of {asked} is over the {most} that {_queue(job)} allows"
    return None


def _lacks_gpus(job: Row) -> bool:
    return job["free_gpus"] is not None and (job["gpus"] or 0) > job["free_gpus"]


def _inferred() -> pl.Expr:
    """The reason by the plan alone. Jobs that would fit have the free cores and GPUs in the order of their places."""
    cores, gpus = pl.col("cores").fill_null(1), pl.col("gpus").fill_null(0)
    lacks, is_too_long = (cores > pl.col("free_cores")) | (gpus > pl.col("free_gpus")), cores > pl.col("lasting_cores")
    fits = pl.col("place").is_not_null() & ~(lacks | is_too_long).fill_null(False)

    def is_taken(own: pl.Expr, free: str, *by: str) -> pl.Expr:
        wanted = fits * pl.col("tasks") * own
        ahead = (wanted.cum_sum() - wanted).over("cluster", "queue", *by, order_by="place")
        return fits & (own > 0) & (ahead + own > pl.col(free))

    return pl.coalesce(
        pl.when(lacks | pl.col("promised_start").is_not_null()).then(pl.lit("resources")),
        pl.when(is_too_long).then(pl.lit("reservation")),
        pl.when(is_taken(cores, "lasting_cores") | is_taken(gpus, "free_gpus", "gpu_type")).then(pl.lit("priority")),
        pl.lit("unknown"),
    )


def _queue(job: Row) -> str:
    return f"queue {job['queue']}" if job["queue"] else "the cluster"


def _own_use(job: Row) -> str:
    return f"its owner runs {counted(job['running_jobs'] or 0, 'job')} on {counted(job['running_cores'] or 0, 'core')}"


def _standing(job: Row, opening: str) -> str:
    if job["place"] is None:
        return ""
    place = f"{opening} is number {job['place']:,} in line"
    if job["priority"] is None:
        return f"{place} by age"
    parts = sorted(json.loads(job["parts"] or "{}").items(), key=lambda part: -abs(part[1]))
    made_of = ", ".join(f"{name} {number(value)}" for name, value in parts if value)
    return f"{place}, with a priority of {number(job['priority'])}{f' ({made_of})' if made_of else ''}"
