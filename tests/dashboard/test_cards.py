"""Every card that a page lists, on a real cell's capture. So is whatever is added."""

import re
from datetime import datetime
from decimal import Decimal
from functools import cache, partial
from urllib.parse import parse_qs, urlsplit

import polars as pl
import pytest

from serfboard.access import Viewer
from serfboard.dashboard.components.sheets import sheet_of_figures
from serfboard.dashboard.components.tables import Table
from serfboard.dashboard.components.words import UNKNOWN, duration, size
from serfboard.dashboard.frame import certainty
from serfboard.dashboard.pages import PAGES
from serfboard.queries.billing.statement import Signature
from serfboard.reports.billing.closing import grant_credit
from serfboard.reports.scheduled.delivery import deliver
from serfboard.reports.scheduled.due_dates import DueDate
from serfboard.reports.scheduled.listing import past
from tests.access.people import BOOKS, march_store
from tests.dashboard.browsing import Drawn, behind_proxy, resolved
from tests.reports.books import LATER, close
from tests.support import epoch, ingest, loaded_store, with_models, write

START, END = epoch("2026-12-25T11:50:00Z"), 1798199672 + 1  # just after a listing
BODHI = Viewer("bodhi", admin=True)
PERIOD = f"from={START}&to={END}"
OF_JOBS = [
    *(f"/{path}?" for path, page in PAGES.items() if page.has_period),
    "/schedule?job=102&against=previous&",
    "/schedule?pick=node0[1-2]&",
    "/schedule?reservation=1&",
    "/reservations?job=232&room=host&show=past&",
    "/jobs?user=amara&show=waiting&",
    "/jobs?user=corin&show=limits&",
    "/jobs?job=33&",
    "/jobs?q=a&",
    "/usage?by=user&where=project=astro&",
    "/usage?show=jobs&where=host=node01&",
    "/usage?show=jobs&measure=wall_hours&",
]
OF_BOOKS = [
    *(f"/{path}?" for path, page in PAGES.items() if not page.has_period),
    "/reports?report=monthly&edition=SENT&",
    "/billing?month=2025-03&",
    "/billing?month=2025-03&payer=tides&source=LOG&line=1&",
]


@pytest.fixture(scope="module")
def pages(cell_a, tmp_path_factory):
    """Of two clusters, the one that is not chosen by default."""
    folder = tmp_path_factory.mktemp("cards")
    store = march_store(folder, BOOKS)
    names = ("accounting", "reporting", "schedule", "config")
    ingest(store, max((cell_a / "snapshots").iterdir()), *(cell_a / name for name in names), cluster="cell")
    grant_credit(store, "2025-03", "tides", Decimal(2), Signature("ada", LATER, "goodwill"))
    close(store, "2025-03")
    deliver(store, store.settings.report[0], DueDate(store.settings.calendar.period("2025-03")), lambda: LATER)
    addresses = [f"{one}cluster=cell&{PERIOD}" for one in OF_JOBS] + [f"{one}cluster=cell" for one in OF_BOOKS]
    store = with_models(store)
    log, sent = str(folder / "accounting.0"), str(past(store.snapshot())[0].number)
    return {one: Drawn(store, one.replace("LOG", log).replace("SENT", sent), viewer=BODHI) for one in addresses}


def test_these_addresses_draw_every_card(pages):
    assert [address for address, page in pages.items() if page.refused] == []
    shown = {(urlsplit(address).path[1:], name) for address, page in pages.items() for name in page.shown}
    assert {(page.path, name) for page in PAGES.values() for name in page.cards} - shown == set()


def boxes_with_files(page):
    """Each download's address, and the box that it stands in."""
    for box in page.all():
        if "card" in getattr(box, "className", "").split() or getattr(box, "className", "") == "drawer":
            buttons = [part.children[0].href for part in page.all(box) if getattr(part, "className", "") == "download"]
            yield from ((href, box) for href in buttons)


def agrees(text, value, title):
    """Whether a cell's text is that value, as far as it is written out."""
    if value is None:
        return text in ("", UNKNOWN)
    if isinstance(value, str) and re.fullmatch(r"[\d-]{10}T[\d:]{8}Z", value):
        return f"{datetime.fromisoformat(value):%H:%M}" in text
    if isinstance(value, str) and not re.fullmatch(r"-?\d+\.\d\d+", value):
        words = re.findall(r"[a-z]+|\d+", text.lower())
        return not words or any(word in value.lower() for word in words)
    title = title.partition(" (%)")[0]
    if title.endswith("(GiB)"):
        return size(value * 2**30) in text
    if title.endswith("(s)") and "Median" not in title:
        return duration(abs(value)) in text or text == "0"
    written = re.search(r"[\d,]+(?:\.(\d+))?", text)
    shown, step = float(written[0].replace(",", "")), 10 ** -len(written[1] or "")
    return "<" in text or title.endswith("(s)") or abs(abs(float(value)) - shown) <= 0.51 * step


def test_a_cards_file_is_its_table_in_its_order_and_names_the_period(pages):
    tables = 0
    for address, page in pages.items():
        for href, box in boxes_with_files(page):
            answer = page.fetch(href.replace(".csv?", ".json?").replace("format=excel-csv", "format=json"))
            assert answer.status_code == 200, (href, answer.text)
            assert re.search(r"-20\d\d-\d\d", answer.headers["Content-Disposition"]), href
            table = next((part for part in page.all(box) if isinstance(part, Table)), None)
            if table is None:
                values = [
                    page.words(part) for part in page.all(box) if "figure-value" in getattr(part, "className", "")
                ]
                listed = [row for row in answer.json if "Figure" in row]
                assert not listed or all(any(agrees(v, r["Value"], f"({r['Unit']})") for r in listed) for v in values)
                continue
            if getattr(box, "id", "") == "audit":  # each download adds a row to it
                continue
            tables += 1
            titles = [page.words([column.title]).rstrip(" ↓↑") for column in table.columns if column.cell]
            assert len(answer.json) >= len(table.cells) > 0, href
            filed = {re.sub(r" \((s|%|GiB)\)$", "", title): title for title in answer.json[0]}
            shown = [column for column in table.columns if column.cell]
            named = [title for title, column in zip(titles, shown, strict=True) if title and column.name != ""]
            assert [title for title in filed if title in named] == named, href
            # The store pages through runs that started in the same second in an order of its own.
            for cells, row in zip(table.cells[:20], answer.json, strict=False):
                unit = f" ({row['Unit']})" if "Unit" in row else ""
                for title, cell in zip(titles, cells, strict=True):
                    if title in named and (text := page.words([cell])):
                        assert agrees(text, row[filed[title]], filed[title] + unit), (address, href, title, text, row)
    assert tables >= 30


def test_a_cards_links_keep_the_cluster_and_the_period(pages):
    followed = 0
    for address, page in pages.items():
        timed = PAGES[urlsplit(address).path[1:]].has_period
        for link in (part for part in page.all(list(page.cards.values())) if hasattr(part, "href")):
            to = urlsplit(resolved(link.href, page.address))
            asked, target, words = parse_qs(to.query), PAGES.get(to.path[1:]), page.words(link)
            if to.path.startswith("/api/v1/cards/") or (target and target.has_period):
                followed += 1
                assert "cluster" in asked, (address, link.href)
                kept = (asked.get("from"), asked.get("to")) == ([str(START)], [str(END)])
                # A link may name a time of its own, and the present lies after this period.
                moves = words in ("Reset zoom", "Look in all data") or (to.path == "/schedule" and "from" in asked)
                present = (
                    to.path == "/schedule"
                    and not asked.keys() & {"from", "user"}
                    and getattr(link, "title", "") != "On the schedule"
                )
                assert kept or moves or present or not timed, (address, link.href)
    assert followed > 1000


@cache
def said(page):
    """Each figure by its card, row and column; the cards that say that there is nothing; and those that say that
    their figures are estimates, or end with the plans."""
    figures, empty, qualified = {}, {}, set()
    for box in page.all():
        if "card" not in getattr(box, "className", "").split() or not hasattr(box, "id"):
            continue
        if re.search("Estimated:|Estimate |, estimated|an estimate|plans end before", page.words(box)):
            qualified.add(box.id)
        for label, value in sheet_of_figures(box).select("Figure", "Value").rows():
            figures[box.id, label, "Value"] = value
        for part in page.all(box):
            if isinstance(part, Table):
                sheet = part.sheet()
                keys = [name for name in sheet.columns[:2] if sheet[name].dtype.is_(pl.String)][:1]
                rows = sheet.unique(keys, keep="none").to_dicts() if keys else []
                figures |= {(box.id, row[keys[0]], name): value for row in rows for name, value in row.items()}
            elif getattr(part, "className", "") == "blank":
                empty[box.id] = page.words(part)
    return figures, empty, qualified


def contradictions(page, truth, slack=0.0):
    (figures, empty, qualified), (true_figures, true_empty, _) = said(page), said(truth)
    for card, words in empty.items():
        if card not in true_empty and not words.startswith(("Unknown", "Nothing that you may see")):
            yield card, words
    for key, value in figures.items():
        true, at_least = true_figures.get(key), str(value).startswith("≥")
        if (
            is_number(value := str(value).removeprefix("≥ "))
            and is_number(true)
            and key[1] not in ("(others)", "Not known")
        ):
            error = float(value) - float(true)
            error = error if at_least else 0 if key[0] in qualified else abs(error)
            if error > slack * abs(float(true)) + (5 if slack and key[2].endswith("(s)") else 0.005):
                yield key, value, true


def is_number(value):
    return bool(re.fullmatch(r"-?\d+(\.\d+)?(e-\d+)?", str(value)))


def drawn(store, address, viewer=BODHI):
    return Drawn(store, address + PERIOD, viewer=viewer)


@pytest.fixture(scope="module")
def truth(cell_store):
    return cache(partial(drawn, behind_proxy(cell_store)))


@pytest.mark.parametrize(
    "viewer",
    [
        Viewer("bodhi"),
        Viewer("bodhi", leads=frozenset({"genomics"})),
        Viewer("bodhi", finance=True),
        Viewer("bodhi", support=True),
    ],
    ids=lambda viewer: viewer.roles[0],
)
def test_no_role_is_shown_a_figure_that_the_truth_contradicts(cell_store, truth, viewer):
    store = behind_proxy(cell_store)
    found = {one: list(contradictions(drawn(store, one, viewer), truth(one))) for one in OF_JOBS}
    assert {address: some for address, some in found.items() if some} == {}


@pytest.mark.parametrize("kind", ["job records alone", "plans that lag", "no listing"])
def test_no_thin_store_shows_a_figure_that_the_truth_contradicts(cell_a, truth, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(certainty, "STALE_SECONDS", 60)  # the capture lasts eight minutes
    # Medians of a few dozen jobs move by up to a tenth when those that still run are not known.
    # And each store ends in a second of its own.
    plans = (cell_a / "schedule").read_text()
    half = write(tmp_path / "schedule", plans[: plans.index("::::::::", len(plans) // 3)])
    more = {
        "job records alone": [],
        "plans that lag": [cell_a / "reporting", cell_a / "config", half],
        "no listing": [cell_a / "config", cell_a / "schedule"],
    }
    store = behind_proxy(with_models(loaded_store(tmp_path, cell_a / "accounting", *more[kind])))
    found = {one: list(contradictions(drawn(store, one), truth(one), 0.1)) for one in OF_JOBS}
    assert {address: some for address, some in found.items() if some} == {}
