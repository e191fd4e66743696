"""What the view `attention` finds now, ready to be sent."""

import json
from functools import partial
from urllib.parse import urlencode

from serfboard.periods import DAY, Period
from serfboard.queries.attention import attention
from serfboard.queries.billing.budgets import visible_grants
from serfboard.queries.billing.terms import configured_payers
from serfboard.queries.directory.directory import details
from serfboard.queries.selection import Selection, data_span
from serfboard.reports.alerts.state import Notice
from serfboard.reports.findings import worded
from serfboard.settings import Settings
from serfboard.store import Snapshot
from serfboard.words import moment

_LOOKS_BACK = 3 * DAY
"""For failing and overfull hosts, as the Overview does."""
_DATED = ("down", "disabled")


def base_url(settings: Settings, served_at: str | None = None) -> str:
    return settings.server.url or served_at or f"http://localhost:8050{settings.server.prefix}"


def notices(snapshot: Snapshot, served_at: str | None) -> dict[str, Notice]:
    """By a key that stays the same while the finding lasts."""
    found, at = {}, partial(moment, snapshot.settings.calendar)
    for cluster in [*snapshot.clusters] or (None,):
        now = (data_span(snapshot, cluster) or Period(0, 0)).end
        selection = Selection(Period(max(now - _LOOKS_BACK, 0), now + 1), cluster=cluster)
        for row in attention(snapshot, selection).iter_rows(named=True):
            words, kind = worded(snapshot, row, now, at), row["kind"]
            named = row["cluster"] if len(snapshot.clusters) > 1 else None
            query = urlencode({name: value for name, value in {**words.parameters, "cluster": named}.items() if value})
            # But for the place that it names, an error's text can change with each poll.
            subject = row["subject"].partition(":")[0] if kind == "source" else row["subject"]
            subject = words.title if kind == "budget" else subject  # from nearly spent to spent is news
            found[json.dumps([kind, row["cluster"], subject, row["task_id"]])] = Notice(
                kind=kind,
                cluster=row["cluster"],
                subject=row["subject"],
                title=f"{named}: {words.title}" if named else words.title,
                detail=words.detail,
                link=f"{base_url(snapshot.settings, served_at)}{words.page}{query and '?'}{query}",
                lasted=now - row["since"] if kind in _DATED else 0,
                leads=_leads(snapshot, words.parameters.get("budget")),
            )
    return found


def _leads(snapshot: Snapshot, place: str | int | None) -> tuple[str, ...]:
    """The directory's address of the project whose budget it is, and those of its leads."""
    if place is None:
        return ()
    grant, payers = visible_grants(snapshot)[int(place) - 1], configured_payers(snapshot)
    name, leads = grant.limit.account if grant.limit else grant.payer, snapshot.settings.auth.leads
    owners = [(key, name) for key in ("project", "account", "user") if grant.belongs_to(key, {name}, payers)]
    for user in {user for users in leads.values() for user in users}:
        if grant.belongs_to("project", snapshot.settings.auth.viewer(user).leads, payers):
            owners.append(("user", user))
    listed = (details(snapshot, owner, name).get(f"{owner}_email", "") for owner, name in owners)
    return tuple(sorted({address for addresses in listed for address in addresses.split()}))
