import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from serfboard.dashboard import warming
from serfboard.models.writer import committing
from serfboard.store.books import write_books
from serfboard.store.undo import forget_sources
from tests.support import eventually, ingest, loaded_store, record, write


@pytest.fixture
def held(tmp_path, monkeypatch):
    """A store that counts as large, whose second commit is not prepared until the event is set."""
    monkeypatch.setattr(warming, "LARGE_ROWS", 1)
    monkeypatch.setattr(warming, "REST", 0)
    store, go = loaded_store(tmp_path, write(tmp_path / "a", record(1, 1000, 2000))), threading.Event()
    pages = warming.Warming(store, lambda snapshot: snapshot.rows("runs") == 1 or go.wait(30))
    eventually(lambda: pages.snapshot() and not pages.is_behind)
    ingest(store, write(tmp_path / "b", record(2, 3000, 4000)))
    yield store, pages, go
    go.set()


def test_pages_show_the_commit_before_until_the_latest_is_prepared(held):
    _, pages, go = held
    assert (pages.snapshot().rows("runs"), pages.is_behind) == (1, True)
    go.set()
    eventually(lambda: pages.snapshot().rows("runs") == 2 and not pages.is_behind)


def priorities():
    for task in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):  # it has just ended
            yield os.getpriority(os.PRIO_PROCESS, int(task.name))


def test_preparing_gives_way_to_pages_and_leaves_no_slow_thread_behind(held):
    _, pages, go = held
    usual = os.nice(0)
    pages.snapshot()
    eventually(lambda: max(priorities()) > usual)
    go.set()
    eventually(lambda: not pages.is_behind and max(priorities()) == usual)


def test_an_entry_in_the_books_shows_at_once(held):
    store, pages, _ = held
    with committing(store) as transaction:
        write_books(transaction, "credit", "2026-03", "ada", {})
    assert pages.snapshot() is store.snapshot()


def test_what_was_forgotten_is_gone_at_once(held):
    store, pages, _ = held
    with committing(store) as transaction:
        forget_sources(transaction, [1])
    assert pages.snapshot() is store.snapshot()


def test_a_small_store_is_always_shown_as_it_is(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "a", record(1, 1000, 2000)))
    pages = warming.Warming(store, lambda snapshot: pytest.fail("there is nothing to prepare"))
    pages.snapshot()
    ingest(store, write(tmp_path / "b", record(2, 3000, 4000)))
    assert (pages.snapshot().rows("runs"), pages.is_behind) == (2, False)
