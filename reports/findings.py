"""The rows of the view `attention` in words, for the Overview and for alerts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from serfboard.periods import HOUR
from serfboard.queries.billing.budgets import budgets
from serfboard.reports.phrases import budget_outlook
from serfboard.store import Snapshot
from serfboard.words import counted, duration, job_name, number, percent, times

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Finding:
    label: str
    tone: str
    title: str
    detail: str
    page: str
    parameters: Mapping[str, str | int | None] = field(default_factory=dict)
    """With these, the page shows it."""


def worded(snapshot: Snapshot, row: Row, now: int, at: Callable[[int], str]) -> Finding:
    """`now` is the last logged event, and `at` writes a moment."""
    kind, subject, amount, detail = row["kind"], row["subject"], row["amount"], row["detail"]
    host, job = {"host": subject}, job_name(subject, row["task_id"])
    planned = {"job": subject, "task": row["task_id"]}
    match kind:
        case "source" if amount:
            title = f"The collector has been silent for {duration(amount // 60 * 60)}"
            return Finding("Source", "bad", title, "Is it still running, and its scheduler?", "data")
        case "source":
            return Finding("Source", "bad", "A source cannot be read", subject, "data")
        case "stale":
            title = f"Nothing new for {duration(amount // 60 * 60)}"
            return Finding("Stale", "warn", title, f"The data ends {at(row['since'])}.", "data")
        case "stale_plans":
            text = f"The last is of {at(row['since'])}. Is the scheduler still logging them?"
            return Finding("Stale", "warn", f"Plans end {duration(amount)} before the other logs", text, "data")
        case "down" | "disabled":
            title = f"{subject} has been {kind} for {duration(max(0, now - row['since']))}"
            size = f"Its {counted(amount, 'core')} went" if amount else "It went"
            return Finding(kind.capitalize(), "bad", title, f"{size} out at {at(row['since'])}.", "nodes", host)
        case "failing":
            text = f"That is {percent(detail)} of its attempts in this period."
            return Finding("Failing", "bad", f"{subject} failed {counted(amount, 'attempt')}", text, "nodes", host)
        case "oversubscribed":
            text = f"It was {percent(amount)} allocated in this period."
            return Finding("Overfull", "warn", f"{subject} ran more than it has cores for", text, "nodes", host)
        case "never":
            return Finding("Stuck", "bad", f"Job {job} can never start", "Its page says why.", "jobs", {"job": subject})
        case "slipping":
            title, slips = f"Job {job} is {duration(amount)} behind its promise", counted(detail, "time")
            return Finding(
                "Slipping", "warn", title, f"It has slipped {'once' if detail == 1 else slips}.", "schedule", planned
            )
        case "blocking":
            title = f"Job {job} has been reserving for {duration(now - row['since'])}"
            text = f"It holds {counted(amount, 'core')}, and has cost {number(detail / HOUR)} core-hours."
            return Finding("Blocking", "warn", title, text, "schedule", planned)
        case "starving":
            title = f"{counted(amount, 'job')} {'has' if amount == 1 else 'have'} waited for over {duration(detail)}"
            return Finding(
                "Starving",
                "warn",
                title,
                "Those known to be on hold are left out.",
                "reservations",
                {"show": "starving"},
            )
        case "budget":
            return _of_budget(snapshot, row)
        case "rejects":
            title = f"{counted(amount, 'line')} could not be read"
            return Finding("Data", "warn", title, "The figures leave them out.", "data")
        case "suspects":
            title = f"{counted(amount, 'record')} {'is' if amount == 1 else 'are'} suspect"
            return Finding("Suspect", "warn", title, "Each counts by what is still credible.", "data")
        case "report":
            return Finding(
                "Report", "bad", f"The report {subject} did not go out", f"It was tried {at(row['since'])}.", "reports"
            )
    text = f"It has used {percent(amount * detail, 1)} against a target of {percent(detail, 1)}."
    title = f"{subject.lstrip('/')} is at {times(amount)} its share"
    return Finding("Share", "warn" if kind == "over_share" else "accent", title, text, "fairshare")


def _of_budget(snapshot: Snapshot, finding: Row) -> Finding:
    if finding["subject"] is None:
        return Finding("Budget", "bad", "Budgets cannot be worked out", "A file has a fault.", "budgets")
    place, row = next(
        (place, row)
        for place, row in enumerate(budgets(snapshot).to_dicts(), 1)
        if row["warning"]
        and (row["payer"], row["used"] is None) == (finding["subject"], finding["amount"] is None)
        and row["used_fraction"] in (None, finding["amount"])
    )
    title, tone = f"The budget of {row['payer']} is {row['warning']}", "bad" if row["warning"] == "spent" else "warn"
    return Finding("Budget", tone, title, budget_outlook(row), "budgets", {"budget": place})
