"""The Overview's line on what the queue waits for."""

from dash import html

from serfboard.dashboard.components.answers import WAITS_FOR_WORDS
from serfboard.dashboard.components.widgets import Node, box, link
from serfboard.dashboard.components.words import count
from serfboard.dashboard.frame.context import PageContext

_MEANINGS = {"hardware": "free hosts, or their turn at them", "policy": "limits and reservations"}


def waits_for_card(visit: PageContext) -> Node:
    question = visit.ask_now("waiting", by="waits_for")
    jobs = dict(question.frame.select("waits_for", "jobs").rows())
    if not (question.certainty.known and jobs.keys() - {"unknown", None}):
        return None
    parts: list[Node] = []
    for name, words in WAITS_FOR_WORDS.items():
        if name in jobs or name in _MEANINGS:
            meaning = f" ({_MEANINGS[name]})" if name in _MEANINGS else ""
            parts += [", ", html.B(f"{jobs.get(name, 0):,}"), f" for {words}{meaning}"]
    sentence = html.P([f"Of {count(sum(jobs.values()), 'waiting job')}: ", *parts[1:], "."], className="sentence")
    why = box("card-tools", link("Why each waits →", visit.to("jobs", show="waiting")))
    return box("card", box("card-head", sentence, why), id="waits-for")
