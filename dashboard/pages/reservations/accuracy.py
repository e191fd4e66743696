"""The Reservations page's card of how well promises were kept."""

from serfboard.dashboard.components.cards import card, nothing
from serfboard.dashboard.components.tables import Column, table
from serfboard.dashboard.components.widgets import Node, box, hue_key, segments, span
from serfboard.dashboard.components.words import UNKNOWN, Written, duration, number, percent
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.queries.reservations.accuracy import ON_TIME_SECONDS

_KEYS = {"lead": "Lead time", "queue": "Queue", "size": "Cores"}
_OUTCOMES = {"early": ("Early", "project-1"), "on_time": ("On time", "cap-busy"), "late": ("Late", "cap-stranded")}


def accuracy_card(visit: PageContext) -> Node:
    here = visit.address
    by = here.choice("by", _KEYS, "lead")
    question = visit.ask("promise_accuracy", by=by)
    columns = [
        Column(_KEYS[by], lambda row: row[by] or UNKNOWN, "short"),
        Column("Jobs", lambda row: number(row["jobs"]), "number"),
        Column("", _outcomes, "wide"),
        Column("Late", lambda row: percent(row["late"]), "number"),
        Column("Median", lambda row: _error(row["median_error_seconds"]), "number"),
        Column("Middle 80%", _spread, "number"),
    ]
    about = (
        f"Against the {'promise' if by == 'lead' else 'first promise'}. On time is within {duration(ON_TIME_SECONDS)}."
    )
    legend = box("card-note", *(hue_key(hue, title) for title, hue in _OUTCOMES.values()), span("muted", about))
    body = [table(columns, question.frame.to_dicts()), legend]
    none = [nothing(question, "No job with a promise started in this period")]
    keys = segments((title, here.changed(by=name), name == by) for name, title in _KEYS.items())
    return card(
        visit,
        "accuracy",
        "How good promises are",
        *(body if question.frame.height else none),
        tools=[keys],
        data=question,
    )


def _outcomes(row: Row) -> Node:
    parts = [
        span("", style={"flexGrow": row[name], "background": f"var(--{hue})"}, title=f"{title}: {percent(row[name])}")
        for name, (title, hue) in _OUTCOMES.items()
        if row[name]
    ]
    return box("split", *parts)


def _spread(row: Row) -> str:
    return " to ".join(dict.fromkeys(_error(row[f"{edge}_error_seconds"]) for edge in ("p10", "p90")))


def _error(seconds: float) -> str:
    size, unit = (3600, "h") if abs(seconds) >= 3600 else (60, "min") if abs(seconds) >= 60 else (1, "s")
    text = f"{seconds / size:+.{1 if unit == 'h' else 0}f} {unit}".replace("-", "−") if round(seconds) else "0"
    return Written(text, seconds, "s")
