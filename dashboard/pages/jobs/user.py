"""A user's usage and share, above their jobs."""

from functools import partial

from serfboard.dashboard.components.cards import card, headline, nothing
from serfboard.dashboard.components.guidance import lacks
from serfboard.dashboard.components.tables import Column, table
from serfboard.dashboard.components.widgets import Node, figure, link, tag
from serfboard.dashboard.components.words import UNKNOWN, core_hours, count, duration, percent
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.pages.fairshare.table import VERDICTS
from serfboard.dashboard.pages.jobs.choices import OF_ANY_JOB, conditions
from serfboard.dashboard.pages.usage.chart import over_time
from serfboard.dashboard.pages.usage.choices import Choices

_MEASURES = (
    "core_hours,estimated_core_seconds,jobs,median_wait_seconds,p90_wait_seconds,cpu_efficiency,memory_efficiency"
)


def user_chart(visit: PageContext) -> Node:
    if lacks(visit, "records") or visit.window.start == visit.window.end:
        return None
    return over_time(visit, Choices("core_hours", (visit.grouping,), conditions(visit), compare=False))


def user_headline(visit: PageContext) -> Node:
    where = conditions(visit)
    question = visit.ask("usage", where=where, measures=_MEASURES)
    queued = visit.ask_now("waiting", where=conditions(visit, OF_ANY_JOB))
    row, waiting = question.row, queued.row
    everyone = visit.ask("usage", measures="core_hours").row["core_hours"]
    hours = row["core_hours"] if question.certainty.known else None
    estimate, longest = row["estimated_core_seconds"], waiting["longest_wait_seconds"]
    slow, memory = row["p90_wait_seconds"], row["memory_efficiency"]
    return headline(
        visit,
        "headline",
        figure(
            "Core-hours",
            question.figure("core_hours"),
            f"{percent(hours / everyone, 1)} of all" if hours and everyone else None,
            f"{core_hours(estimate)} more estimated" if estimate else None,
        ),
        figure("Jobs ended", question.figure("jobs")),
        figure(
            "Median wait",
            question.figure("median_wait_seconds", duration),
            note=(slow and f"90% within {duration(slow)}") or None,
        ),
        figure(
            "CPU efficiency", question.figure("cpu_efficiency", percent), note=memory and f"Memory: {percent(memory)}"
        ),
        figure(
            "Waiting now",
            queued.figure("jobs"),
            queued.figure("cores", partial(count, noun="core")) if waiting["cores"] else None,
            f"The longest for {duration(longest)}" if longest else None,
        ),
        data=question,
    )


def share_card(visit: PageContext) -> Node:
    def verdict(node: Row) -> Node:
        return tag(*VERDICTS[node["verdict"]]) if node["verdict"] in VERDICTS else UNKNOWN

    question = visit.ask("fairshare", where=f"user={visit.address.get('user')}")
    columns = [
        Column("In the tree", lambda node: link(node["path"], visit.to("fairshare", node=node["path"])), "short"),
        Column("Target", lambda node: percent(node["target"], 1), "number"),
        Column("Actual", lambda node: percent(node["actual"], 1), "number"),
        Column("", verdict, name="Verdict"),
    ]
    nodes = question.frame.to_dicts()
    about = nodes and (
        "Decayed use, from the scheduler" if nodes[0]["origin"] == "scheduler" else "Decayed use, estimated"
    )
    body = table(columns, nodes, part=slice(12)) if nodes else nothing(question, "Not in the share tree")
    return card(visit, "share", "Fair share", body, about=about or None, data=question)
