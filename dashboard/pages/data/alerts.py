"""The channels of the alerts, and which of them are down."""

from serfboard.dashboard.components.cards import card
from serfboard.dashboard.components.tables import Column, table
from serfboard.dashboard.components.widgets import Node, blank, tag
from serfboard.dashboard.components.words import number
from serfboard.dashboard.frame.context import PageContext, Row
from serfboard.reports.alerts.state import read_state


def alerts_card(visit: PageContext) -> Node:
    if not (visit.snapshot.settings.alert and visit.viewer.admin):
        return None

    def state(channel: Row) -> Node:
        if not channel["error"]:
            return tag("Working", "ok") if channel["messages"] else tag("Nothing sent yet")
        return tag("Down, will be tried again", "bad") if channel["attempts"] else tag("A message was given up", "bad")

    columns = [
        Column("Alert", lambda channel: channel["alert"]),
        Column("Channel", lambda channel: channel["label"], "short"),
        Column("State", state),
        Column("Findings sent", lambda channel: number(len(channel["told"])), "number"),
        Column("Since", lambda channel: channel["error"] and visit.clock.full(channel["failing_since"]), optional=True),
        Column("Why", lambda channel: channel["error"], "prose", optional=True),
    ]
    rows = [channel.model_dump() for channel in read_state(visit.snapshot.folder).channels.values()]
    none = blank("No channel has been looked at yet", "That takes `serfboard serve` or `serfboard alert due`.")
    return card(visit, "alerts", "Alerts", table(columns, rows) if rows else none)
