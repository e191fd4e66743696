"""The Overview's list of what needs attention. Each item leads to the page that shows it."""

from dataclasses import dataclass

from dash import html

from serfboard.dashboard.address import Address
from serfboard.dashboard.visit import Row, Visit
from serfboard.dashboard.widgets import Node, blank, box, card, icon, link, span, tag
from serfboard.dashboard.words import count, duration, percent


@dataclass(frozen=True)
class Item:
    label: str
    tone: str
    title: str
    detail: str
    to: Address


def attention_card(visit: Visit, most: int) -> Node:
    question = visit.ask("attention")
    items = [Item("Source", "bad", "A source cannot be read", text, visit.to("data")) for text in visit.site.problems()]
    items += [_item(visit, row) for row in question.frame.iter_rows(named=True)]
    # One of each kind comes first, so that a rack of dead hosts does not hide everything else.
    firsts = list({item.label: index for index, item in reversed(list(enumerate(items)))}.values())
    shown = sorted(list(dict.fromkeys([*sorted(firsts), *range(len(items))]))[:most])
    rows = [
        link(
            [
                span("", tag(item.label, item.tone)),
                box("", html.B(item.title), box("muted", item.detail)),
                icon("right"),
            ],
            item.to,
            "finding",
        )
        for item in map(items.__getitem__, shown)
    ]
    about = count(len(items), "item") if len(items) <= most else f"{most} of {len(items):,} items"
    nothing = blank("Nothing found", "The loaded data shows no host down or failing, and no group far from its share.")
    return card("attention", "Needs attention", *(rows or [nothing]), about=items and about, data=question)


def _item(visit: Visit, row: Row) -> Item:
    kind, subject, amount = row["kind"], row["subject"], row["amount"]
    host = visit.to("nodes", host=subject, **dict(visit.scope.parameters))
    if kind in ("down", "disabled"):
        title = f"{subject} has been {kind} for {duration(max(0, visit.now - row['since']))}"
        size = f"Its {count(amount, 'core')} went" if amount else "It went"
        return Item(kind.capitalize(), "bad", title, f"{size} out at {visit.clock.brief(row['since'])}.", host)
    if kind == "failing":
        detail = f"That is {percent(row['detail'])} of its attempts in this period."
        return Item("Failing", "bad", f"{subject} failed {count(amount, 'job start')}", detail, host)
    if kind == "oversubscribed":
        detail = f"It was {percent(amount)} allocated in this period."
        return Item("Overfull", "warn", f"{subject} ran more than it has cores for", detail, host)
    if kind == "rejects":
        title = f"{count(amount, 'line')} could not be read"
        return Item("Data", "warn", title, "The figures leave them out.", visit.to("data"))
    detail = f"It has used {percent(amount * row['detail'], 1)} against a target of {percent(row['detail'], 1)}."
    title = f"{subject.lstrip('/')} is at {amount:.1f}× its share"
    return Item("Share", "warn" if kind == "over_share" else "accent", title, detail, visit.to("fairshare"))
