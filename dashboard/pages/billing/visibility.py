"""Who may see which bills. They are worked out from everyone's usage, so here the whole snapshot is handed out."""

from serfboard.access import Viewer
from serfboard.errors import ForbiddenError, SerfboardError, UsageError
from serfboard.queries.billing.drafts import statement_of
from serfboard.queries.billing.statement import Statement
from serfboard.reports.billing.listings import closed_statement
from serfboard.settings import Settings
from serfboard.store import Snapshot

_REFUSAL = "bills are for finance and administrators, and where projects pay, each project's for its leads"


def sees_bills(viewer: Viewer, settings: Settings) -> bool:
    return viewer.sees_money or bool(viewer.leads and settings.billing.payer == "project")


def books_for(viewer: Viewer, snapshot: Snapshot, payer: str | None = None) -> Snapshot:
    """For reading one payer's bills, or with none named, everyone's."""
    if not (viewer.sees_money or (sees_bills(viewer, snapshot.settings) and payer in viewer.leads)):
        raise ForbiddenError(_REFUSAL)
    return snapshot.unmasked


def statement_for(viewer: Viewer, snapshot: Snapshot, month: str, edition: int | None, payer: str | None) -> Statement:
    """The whole statement, of which a project's lead may be shown only this payer's part."""
    books = books_for(viewer, snapshot, payer)
    try:
        statement = books.cached(
            ("statement", month, edition or None),
            lambda: closed_statement(books, month, edition) if edition else statement_of(books, month),
        )
    except SerfboardError:
        if viewer.sees_money:
            raise
        raise UsageError(f"{month} has no such statement, or none yet; finance can tell why") from None
    if not viewer.sees_money:
        if statement.terms.payer_key != "project":
            raise ForbiddenError(_REFUSAL)
        if payer not in statement.payers:  # the usual message would list the other payers
            raise UsageError(f"nothing is charged to {payer} in {month}")
    return statement
