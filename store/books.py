"""The books: what people decided and what was sent. Entries are only ever added."""

import json
import time
from dataclasses import dataclass
from typing import Any

import polars as pl

from serfboard.errors import ForbiddenError
from serfboard.store.snapshot import Snapshot
from serfboard.store.tables import TABLES
from serfboard.store.transaction import Transaction, scan_parts


@dataclass(frozen=True)
class BookEntry:
    number: int
    time: int
    kind: str
    key: str
    author: str
    body: dict[str, Any]


def read_books(state: Snapshot | Transaction, *kinds: str) -> list[BookEntry]:
    """The entries of these kinds, oldest first. Read from a transaction, they cannot change until it ends."""
    if isinstance(state, Snapshot) and state.visibility:
        raise ForbiddenError("the books are for finance and administrators")
    books = scan_parts(state.folder, TABLES["books"], state.manifest.parts_of("books"))
    rows = books.filter(pl.col("kind").is_in(kinds)).sort("number").collect()
    return [BookEntry(**row | {"body": json.loads(row["body"])}) for row in rows.iter_rows(named=True)]


def write_books(transaction: Transaction, kind: str, key: str, author: str, body: dict[str, Any]) -> BookEntry:
    number = 1 + sum(part.rows for part in transaction.manifest.parts_of("books"))
    entry = BookEntry(number, int(time.time()), kind, key, author, body)
    transaction.append("books", pl.DataFrame([vars(entry) | {"body": json.dumps(body)}]))
    return entry
