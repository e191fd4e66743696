"""Why a job waits and when it will start: for any page that shows a waiting job."""

from dash import html

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.tables import Column, table
from serfboard.dashboard.components.widgets import Node, blank, box, complaint, field, form, span, tag
from serfboard.dashboard.components.words import UNKNOWN, Written, duration
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.errors import UsageError
from serfboard.queries.forecast.forecast import of_task
from serfboard.reports import forecasts

REASONS = {
    "resources": ("No room yet", "accent"),
    "priority": ("Others first", "accent"),
    "unavailable": ("Hosts down", "warn"),
    "limit": ("At a limit", "warn"),
    "reservation": ("Reserved", "warn"),
    "never": ("Cannot start", "bad"),
    "hold": ("On hold", "plain"),
    "dependency": ("Dependency", "plain"),
    "deferred": ("Deferred", "plain"),
    "error": ("In error", "bad"),
    "unknown": ("Not known", "plain"),
}
WAITS_FOR_WORDS = {
    "hardware": "hardware",
    "policy": "policy",
    "itself": "holds and dependencies",
    "unknown": "reasons unknown",
}
REQUEST_PARAMETERS = ("cores", "limit", "gpus")


def reason_tag(reason: str | None) -> Node:
    return tag(*REASONS[reason or "unknown"])


def why(job: Row) -> list[Node]:
    inferred = span("muted", " Inferred.", title="The scheduler gives no reason") if job["inferred"] else None
    return [reason_tag(job["reason"]), " ", job["explanation"], inferred]


def answer_columns() -> list[Column]:
    """For rows of the view `forecast`."""
    return [
        Column("Why it waits", why, "prose"),
        Column("What to do", None, value=lambda job: job["advice"]),
        Column("Likely start", lambda job: forecasts.start_range(job) or UNKNOWN),
    ]


def accuracy_note(rows: list[Row]) -> Node:
    text = next(filter(None, map(forecasts.held_how_often, rows)), None)
    return text and box("card-note", span("muted", text))


def answer(visit: PageContext, job_id: str, task_id: str | None, moment: int) -> Node:
    """None unless the job waits at the moment."""
    at = visit.past(moment)
    if visit.ask_now("waiting_jobs", at=at).frame.filter(job_id=job_id).is_empty():
        return None
    if (found := of_task(visit.ask_now("forecast", at=at).frame, job_id, task_id)).is_empty():
        return None
    if not (job := found.row(0, named=True))["explanation"]:
        return box("", html.H3("Why it waits"), html.P(reason_tag(job["reason"])), id="answer")
    return box(
        "",
        html.H3("Why it waits"),
        html.P(why(job)),
        html.P(span("muted", job["advice"])),
        html.H3("When it will start"),
        html.P([html.B(forecasts.likely_start(job)), " ", span("muted", forecasts.held_how_often(job))]),
        id="answer",
    )


def request_card(visit: PageContext) -> Node:
    """The likely wait of a job that is not yet submitted."""
    typed = {name: visit.address.get(name) or "" for name in REQUEST_PARAMETERS}
    labels = {"cores": ("Cores", "1"), "limit": ("Time limit", "1h"), "gpus": ("GPUs", "0")}
    fields = [field(name, label, value=typed[name], placeholder=usual) for name, (label, usual) in labels.items()]
    asking = form(
        visit.address.without(*typed), *fields, html.Button("Ask", className="button"), classes="request-form"
    )
    title, about = "Before you submit", "The likely wait in each queue that could take the job"
    if not any(typed.values()):
        return card(visit, "request", title, asking, about=about)
    where = [f"{'time' if name == 'limit' else name}={text}" for name, text in typed.items() if text]
    question = visit.ask_now("likely_waits", where=[*where, f"user={visit.viewer.name}"])
    try:
        rows = question.frame.to_dicts()
    except UsageError as error:
        return card(visit, "request", title, asking, complaint(str(error)), about=about)

    def likely(queue: Row) -> str:
        if queue["low_wait_seconds"] is None:
            return forecasts.TOO_LITTLE
        return forecasts.wait_range(queue["low_wait_seconds"], queue["high_wait_seconds"])

    def median(queue: Row) -> str:
        seconds = queue["median_wait_seconds"]
        return duration(None) if seconds is None else Written(forecasts.rough(seconds), seconds, "s")

    columns = [
        Column("Queue", lambda queue: queue["queue"] or "Any"),
        Column("Likely start", likely),
        Column("Half start within", median, "number"),
        Column("A shorter limit", forecasts.shorter_limit, "prose"),
    ]
    none = blank("No queue is known to take such a job", "Ask for fewer cores or GPUs, or a shorter time.")
    blind = rows and not rows[0]["knows_queue"] and box("card-note", span("muted", forecasts.UNKNOWN_QUEUE))
    body = [table(columns, rows) if rows else none, accuracy_note(rows), blind or None]
    return card(visit, "request", title, asking, *body, about=about, data=question)
