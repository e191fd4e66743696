"""A user's usage and share, above their jobs."""

from serfboard.dashboard.components.guidance import lacks
from serfboard.dashboard.components.tables import Column, table
from serfboard.dashboard.components.widgets import Node, blank, box, card, download, figure, link, tag
from serfboard.dashboard.components.words import UNKNOWN, core_hours, count, duration, number, percent
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.dashboard.pages.fairshare.table import VERDICTS
from serfboard.dashboard.pages.jobs.choices import OF_ANY_JOB, conditions
from serfboard.dashboard.pages.usage.choices import Choices
from serfboard.dashboard.pages.usage.summary import over_time

_MEASURES = (
    "core_hours,estimated_core_seconds,jobs,median_wait_seconds,p90_wait_seconds,cpu_efficiency,memory_efficiency"
)


def user_cards(visit: PageContext, user: str) -> list[Node]:
    where = conditions(visit)
    chart = None
    if not lacks(visit, "records") and visit.window.start < visit.window.end:
        chart = over_time(
            visit, Choices("core_hours", ("project",), where, comparable=False, compare=False, jobs=False)
        )
    return [_headline(visit, where), box("beside", chart, _share(visit, user))]


def _headline(visit: PageContext, where: list[str]) -> Node:
    question = visit.ask("usage", where=where, measures=_MEASURES)
    row, waiting = question.row, visit.ask_now("waiting", where=conditions(visit, OF_ANY_JOB)).row
    everyone = visit.ask("usage", measures="core_hours").row["core_hours"]
    hours, jobs = (None if lacks(visit, "records") else row[name] for name in ("core_hours", "jobs"))
    estimate, longest = row["estimated_core_seconds"], waiting["longest_wait_seconds"]
    slow, memory = row["p90_wait_seconds"], row["memory_efficiency"]
    return box(
        "card figures",
        figure(
            "Core-hours",
            number(hours),
            f"{percent(hours / everyone, 1)} of all" if hours and everyone else None,
            f"{core_hours(estimate)} more estimated" if estimate else None,
        ),
        figure("Jobs ended", number(jobs)),
        figure(
            "Median wait", duration(row["median_wait_seconds"]), note=(slow and f"90% within {duration(slow)}") or None
        ),
        figure("CPU efficiency", percent(row["cpu_efficiency"]), note=memory and f"Memory: {percent(memory)}"),
        figure(
            "Waiting now",
            number(waiting["jobs"]),
            count(waiting["cores"], "core") if waiting["cores"] else None,
            f"The longest for {duration(longest)}" if longest else None,
        ),
        download(question),
        id="headline",
    )


def _share(visit: PageContext, user: str) -> Node:
    def verdict(node: Row) -> Node:
        return tag(*VERDICTS[node["verdict"]]) if node["verdict"] in VERDICTS else UNKNOWN

    question = visit.ask("fairshare", where=f"user={user}")
    columns = [
        Column("In the tree", lambda node: link(node["path"], visit.to("fairshare", node=node["path"])), "short"),
        Column("Target", lambda node: percent(node["target"], 1), "number"),
        Column("Actual", lambda node: percent(node["actual"], 1), "number"),
        Column("", verdict),
    ]
    nodes = question.frame.to_dicts()
    about = nodes and (
        "Decayed use, from the scheduler" if nodes[0]["origin"] == "scheduler" else "Decayed use, estimated"
    )
    body = table(columns, nodes[:12]) if nodes else blank("Not in the share tree")
    return card("share", "Fair share", body, about=about or None, data=question)
