import pytest

from serfboard.reports.billing import closing
from serfboard.reports.scheduled import files
from tests.reports.post import Post

BLANK = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="1"/>'


@pytest.fixture
def unprinted(monkeypatch):
    """Closings keep no files. Typesetting takes most of their time, and has tests of its own."""
    monkeypatch.setattr(closing, "every_export", lambda snapshot, statement: {})


@pytest.fixture
def undrawn(monkeypatch):
    """Charts are blank. They hold no text from the logs, and drawing them is slow."""
    monkeypatch.setattr(files, "draw", lambda chart, format: BLANK)


@pytest.fixture
def post():
    """Not started yet."""
    server = Post()
    yield server
    server.stop()
