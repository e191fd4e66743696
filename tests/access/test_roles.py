"""Every view, page, route and callback, as each role, over a real cell's capture. So is whatever is added."""

import re
from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

import polars as pl
import pytest

from serfboard.access import Viewer
from serfboard.dashboard.pages import PAGES
from serfboard.dashboard.pages.billing.files import _TABLES
from serfboard.errors import ForbiddenError
from serfboard.queries.billing.statement import Signature
from serfboard.queries.engine import query
from serfboard.queries.user_sql import run_user_sql
from serfboard.queries.views import VIEWS
from serfboard.reports.billing.closing import grant_credit
from serfboard.reports.scheduled.delivery import deliver
from serfboard.reports.scheduled.due_dates import DueDate
from serfboard.reports.scheduled.listing import past
from serfboard.store.audit import append_audit
from serfboard.store.books import read_books
from tests.access.people import BOOKS, MARCH, march_store, named, people
from tests.cli.command import call
from tests.dashboard.browsing import resolved
from tests.dashboard.callbacks import card_requests, opening_request
from tests.reports.books import LATER, close, pdf_text
from tests.support import ingest, loaded_store, record, with_models, write

BUSY = "2026-12-25T11:53:00Z"  # jobs of everyone run, wait and reserve
OF_LOGS = {"zuleika", "quirin", "per_user"}  # in a rejected line, in a path, and in a quota's key
OF_BOOKS = {"EUR", "goodwill"}
OF_STRANGERS = {"amara", "emeka", "freya", "goran", "alder", "climate", "tides", "visitors", "moorings", "marathon"}
HIDDEN = {
    "bodhi": {
        *OF_STRANGERS,
        *OF_LOGS,
        *OF_BOOKS,
        "corin",
        "dalia",
        "genomics",
        "biology",
        "wetlab",
        "grant-42",
        "ottilie",
    },
    "lena": {*OF_STRANGERS, *OF_LOGS, "bodhi", "astro", "theory", "workshop", "goodwill", "ottilie"},
    "fiona": {*OF_LOGS - {"quirin"}, "workshop", "ottilie"},  # a bill names the files behind it
    "sam": {*OF_BOOKS, "ottilie"},
}
ROLES = {"bodhi": "user", "lena": "lead", "fiona": "finance", "sam": "support"}
# Columns that name someone or quote a log. All others must be the same for everyone.
PERSONAL = {"user", "group", "account", "project", "department", "name", "category", "comment", "note", "object"}
PERSONAL |= {"cause_reservation", "resource", "actor", "detail", "source", "reason", "text"}
PERSONAL |= {"likely_from", "likely_until", "likely_samples"}  # a forecast goes by the owner's other jobs
# Parameters that only choose among what a page shows without them.
NARROWING = {"period", "from", "to", "sort", "page", "cluster", "task", "run", "queue", "host", "outcome", "measure"}
NARROWED = {
    "forecast",
    "past_forecasts",
    "likely_waits",
    "runs",
    "fairshare",
    "share_history",
    "categories",
    "attention",
}


@pytest.fixture(scope="module")
def store(cell_a, tmp_path_factory):
    folder = tmp_path_factory.mktemp("roles")
    store = march_store(folder, BOOKS)
    broken = write(folder / "quirin/accounting", MARCH[0].replace("9001", "9004"), "all.q:n01:lab:zuleika:cut short\n")
    listings = sorted((cell_a / "snapshots").iterdir())
    ingest(store, broken, listings[-1], *(cell_a / name for name in ("accounting", "reporting", "schedule", "config")))
    grant_credit(store, "2025-03", "tides", Decimal(2), Signature("ada", LATER, "goodwill"))
    close(store, "2025-03")
    deliver(store, store.settings.report[0], DueDate(store.settings.calendar.period("2025-03")), lambda: LATER)
    append_audit(store.folder, "ottilie", "export", "usage.csv")
    return with_models(store)


@pytest.fixture(scope="module")
def as_(store):
    return people(store, problems=lambda: ["/home/quirin/accounting: cannot be read"])


def view_queries(view):
    if view.name == "usage":
        return ["by=user,group,account,project,department,name,category"]
    if view.grouped and view.name not in ("backlog", "demand"):  # which know no owners
        return ["by=user,project"]
    return [f"at={BUSY}" if "in a cycle" in view.row else "where=resource=memory" * (view.name == "allocations")]


@pytest.fixture(scope="module")
def views_of(as_):
    answers = {}

    def views(name):
        if name not in answers:
            asked = [(view.name, each) for view in VIEWS.values() for each in view_queries(view)]
            answers[name] = {(view, each): as_(name).get(f"/api/v1/{view}.json?{each}") for view, each in asked}
        return answers[name]

    return views


def route_samples(store):
    """For the routes that take arguments. One that is missing here fails the test."""
    edition = past(store.snapshot())[0]
    month = "month=2025-03"
    return {
        "/api/<path:name>": ["/api/v1/usage.csv?by=usre", "/api/v1/usage.csv?by=user&pseudonymize=1"],
        "/api/v1/ingest/<cluster>": ["/api/v1/ingest/default"],
        "/api/v1/billing/<name>.<ending>": [
            *(f"/api/v1/billing/{name}.csv?{month * bool(known)}" for name, (known, _) in _TABLES.items()),
            *(
                f"/api/v1/billing/{name}?{month}{payer}"
                for name in ("statement.csv", "statement.pdf", "jobs.csv")
                for payer in ("", "&payer=genomics", "&payer=nobody")
            ),
            "/api/v1/billing/statement.csv?month=2025-04&payer=genomics",
        ],
        "/api/v1/reports/list.<ending>": ["/api/v1/reports/list.csv"],
        "/api/v1/reports/<int:edition>/<name>": [f"/api/v1/reports/{edition.number}/{edition.made[None].files[0]}"],
        "/api/v1/reports/preview.<ending>": ["/api/v1/reports/preview.csv?report=monthly&period=2025-03"],
        "/api/v1/cards/<page_name>/<card_name>/<name>.<ending>": [
            f"/api/v1/cards/{path}.csv"
            for path in ("usage/listing/groups", "billing/credits/credits", "data/rejects/rejects", "reports/past/past")
        ],
        "/api/v1/audit.<ending>": ["/api/v1/audit.csv"],
        "/assets/<path:filename>": ["/assets/actions.js"],
        "/_dash-component-suites/<string:package_name>/<path:fingerprinted_path>": [],  # the libraries' own files
        "/<path:path>": ["/jobs"],
    }


def route_texts(store, person):
    samples = route_samples(store)
    for rule in person.client.application.url_map.iter_rules():
        for url in samples[rule.rule] if rule.arguments else [rule.rule]:
            answer = person.get(url) if "GET" in rule.methods else person.post(url)
            assert answer.status_code < 500, (url, answer.text)
            yield url, pdf_text(answer.data) if answer.mimetype == "application/pdf" else answer.data.decode("latin-1")


def page_texts(person, *, masked, following):
    """Each page, and then, for each parameter and tab that its links use, the first such link."""
    waiting = [f"/{path}" + "?month=2025-03" * (path == "billing") for path in PAGES]
    # Job 157 is corin's and reserves; job 9001 is alder's.
    waiting += ["/jobs?job=9001", "/usage?by=user,project&period=all"]
    waiting += ["/jobs?q=a", "/jobs?job=157", "/schedule?job=157"] if masked else []
    tried = set()
    for url in waiting:
        yield url, (text := person.page(url))
        for written in re.findall(r'"(\?[^"]*|/(?:[a-z]+)?\?[^"]*)"', text) if following else ():
            link = resolved(written, url)
            path, parameters = urlsplit(link).path, parse_qsl(urlsplit(link).query)
            kinds = {
                (path, name, value if name == "show" else None) for name, value in parameters if name not in NARROWING
            }
            if kinds - tried:
                tried |= kinds
                waiting.append(link)


@pytest.mark.parametrize("name", HIDDEN, ids=ROLES.get)
def test_nothing_names_what_the_role_may_not_see(store, as_, views_of, name):
    person = as_(name)
    assert {answer.status_code for answer in views_of(name).values()} == {200}
    texts = {str(asked): answer.text for asked, answer in views_of(name).items()}
    pages = dict(page_texts(person, masked=name != "sam", following=name == "bodhi"))
    texts |= dict(route_texts(store, person)) | {f"page {url}": text for url, text in pages.items()}
    assert {where: found for where, text in texts.items() if (found := named(text, HIDDEN[name]))} == {}

    refused = {url for url, text in pages.items() if "This page cannot be shown" in text}
    billing, reports = {"/billing?month=2025-03"}, {"/reports"}
    assert refused == {"bodhi": billing | reports, "lena": reports, "fiona": set(), "sam": billing}[name]


def test_the_same_search_finds_every_one_of_those_names_for_those_who_may_see_them(store, as_, views_of):
    books = ("audit.csv", "billing/credits.csv")
    texts = [answer.text for answer in views_of("sam").values()] + [as_("ada").get(f"/api/v1/{n}").text for n in books]
    everything = set().union(*HIDDEN.values())
    assert named(" ".join(texts), everything) == everything


def test_the_callbacks_that_open_pages_and_draw_cards_are_the_only_ones(as_):
    callbacks = as_("ada").get("/_dash-dependencies").json
    asked = {body["output"] for body in (opening_request("/"), *card_requests("/"))}
    assert {one["output"] for one in callbacks if not one["clientside_function"]} == asked


def test_every_figure_is_the_same_for_a_user_as_for_support(as_, views_of):
    def figures(rows):
        """Without `load`, which two listings of one second round differently."""
        frame = pl.DataFrame(rows, infer_schema_length=None).select(pl.exclude(*PERSONAL, "load", "active_users"))
        return sorted(frame.with_columns(pl.selectors.float().round_sig_figs(9)).rows(), key=repr)

    for (view, each), answer in views_of("bodhi").items():
        if VIEWS[view].grouped:
            totals = "measures=all" * (view == "usage")
            assert figures(as_("bodhi").rows(view, totals)) == figures(as_("sam").rows(view, totals)), view
        elif view not in NARROWED:
            assert figures(answer.json) == figures(views_of("sam")[view, each].json), view


def test_each_role_sees_its_own_usage_and_the_rest_as_one_row(as_):
    def hours(name):
        return {row["user"]: row["core_hours"] for row in as_(name).rows("usage", "by=user&period=2025-03")}

    assert hours("bodhi") == {"bodhi": 2, "(others)": 83}
    assert hours("lena") == {"corin": 3, "(others)": 82}
    assert hours("stranger") == {"(others)": 85}
    assert hours("fiona") == hours("sam") == hours("ada") == {"alder": 80, "corin": 3, "bodhi": 2}
    assert {row["user"] for row in as_("bodhi").rows("runs")} == {"bodhi"}
    assert {row["project"] for row in as_("lena").rows("runs")} == {"genomics"}
    assert "moorings" in {row["name"] for row in as_("fiona").rows("runs")}


@pytest.mark.parametrize("condition", ["user=alder", "project=tides", "name=moorings", "category=-l h_rt=172800"])
def test_a_filter_cannot_probe_for_a_hidden_value(as_, condition):
    assert as_("ada").rows("usage", f"where={condition}")[0]["runs"] >= 2
    assert not any(as_("stranger").rows("usage", f"where={condition}")[0].values())


def test_a_user_sees_their_own_share_and_the_rest_summed(as_):
    whole = {row["path"]: row for row in as_("ada").rows("fairshare")}
    seen = {row["path"]: row for row in as_("bodhi").rows("fairshare")}
    above = ["/", "/science", "/science/astro"]
    assert list(seen) == [*above, "/science/astro/bodhi", "/science/astro/(others)", "/science/(others)", "/(others)"]
    assert all(seen[path] == whole[path] for path in (*above, "/science/astro/bodhi"))
    assert seen["/(others)"]["target"] == whole["/services"]["target"]
    assert as_("bodhi").rows("fairshare", "where=user=amara") == []


@pytest.mark.parametrize("view", ["entries", "fairshare", "events", "waiting_jobs", "reservations"])
def test_pseudonyms_leave_no_name_where_names_hide(as_, view):
    names = {*OF_STRANGERS, *OF_LOGS, "bodhi", "corin", "astro", "genomics", "science", "workshop"}
    assert named(as_("sam").get(f"/api/v1/{view}.csv").text, names)
    assert named(as_("sam").get(f"/api/v1/{view}.csv?pseudonymize=1").text, names) == set()


def test_pseudonyms_hide_whom_a_finding_is_about(tmp_path):
    log = write(tmp_path / "accounting", record(1, 1741593600, 1741597200, user="amara"))
    loaded_store(tmp_path, log, settings="[fairshare]\nshares = { amara = 1, bodhi = 9 }")
    export = ("export", "attention", "--config", tmp_path / "serfboard.toml")
    assert "amara" in call(*export).stdout
    hidden = call(*export, "--pseudonymize").stdout
    assert ("over_share" in hidden, named(hidden, {"amara", "bodhi"})) == (True, set())


def test_only_the_owner_reads_a_jobs_events(as_):
    assert {row["actor"] for row in as_("corin").rows("events", "where=job_id=157")} >= {"corin"}
    assert {row["actor"] for row in as_("bodhi").rows("events", "where=job_id=157")} == {None}


def test_a_lead_reads_their_projects_bill_and_no_other(as_):
    lena, statement = as_("lena"), "/api/v1/billing/statement.json?month=2025-03"
    assert [(row["payer"], float(row["amount"])) for row in lena.get(f"{statement}&payer=genomics").json] == [
        ("genomics", 3)
    ]
    assert [lena.get(statement + more).status_code for more in ("", "&payer=tides")] == [403, 403]
    assert "moorings" not in lena.page("/billing?month=2025-03&payer=tides")


def test_of_a_log_finance_reads_only_the_records_behind_a_bill(store, as_):
    url = f"/billing?month=2025-03&payer=tides&source={store.folder.parent}/quirin/accounting&line="
    assert "lab:alder:moorings:9004" in as_("fiona").page(f"{url}1")
    assert "zuleika" not in as_("fiona").page(f"{url}2")
    assert "zuleika" in as_("ada").page(f"{url}2")


@pytest.mark.parametrize(
    "table",
    ['stored."runs"', "STORED.Runs", '"derived" . "runs"(0, forever())', "stored/**/.runs", "derived.usage_days"],
)
def test_a_restricted_query_is_masked_however_it_is_spelled(store, table):
    users = query(store.snapshot().for_viewer(Viewer("bodhi").visibility), f'SELECT DISTINCT "user" FROM {table}')
    assert set(users.to_series().drop_nulls()) == {"bodhi", "(others)"}


@pytest.mark.parametrize(
    "table", ["read_parquet('{file}')", "'{file}'", "query_table('{file}')", "memory.stored.runs", "duckdb_views()"]
)
def test_a_query_cannot_go_around_the_tables_to_their_files(store, table):
    file = store.folder / "parts" / store.manifest().parts_of("runs")[0].file
    with pytest.raises(ValueError, match="only stored and derived tables"):
        query(store.snapshot().for_viewer(Viewer("bodhi").visibility), f"FROM {table.format(file=file)}")


def test_rollups_are_masked_too(tmp_path):
    as_ = people(march_store(tmp_path))
    for name, seen in (("bodhi", {"bodhi": 2, "(others)": 43}), ("fiona", {"alder": 40, "corin": 3, "bodhi": 2})):
        assert {row["user"]: row["core_hours"] for row in as_(name).rows("usage", "by=user&period=2025-03")} == seen


@pytest.mark.parametrize("selected", ["where=job_id=9&where=job_id=10", "where=job_id=9&where=job_id=11", "period=all"])
def test_hidden_people_are_not_counted(tmp_path, selected):
    """That would tell whether two anonymous jobs have one owner."""
    owners = {9: "alder", 10: "alder", 11: "corin", 12: "bodhi"}
    lines = (record(job, 1741593600, 1741593600 + 5 * 86400, user=user) for job, user in owners.items())
    as_ = people(march_store(tmp_path, lines=lines))
    assert as_("bodhi").rows("usage", f"measures=active_users&{selected}") == [{"active_users": None}]
    assert as_("bodhi").rows("usage", "measures=active_users&where=user=bodhi") == [{"active_users": 1}]
    assert as_("fiona").rows("usage", "measures=active_users") == [{"active_users": 3}]


def test_a_viewers_snapshot_shares_no_answers_and_opens_neither_books_nor_sql(store):
    whole = store.snapshot()
    bodhi, amara, sam = (
        whole.for_viewer(store.settings.auth.viewer(name).visibility) for name in ("bodhi", "amara", "sam")
    )
    assert [each.cached("key", lambda each=each: each) for each in (whole, bodhi, amara)] == [whole, bodhi, amara]
    for snapshot in (bodhi, sam):
        with pytest.raises(ForbiddenError):
            read_books(snapshot, "closing")
        with pytest.raises(ForbiddenError):
            next(run_user_sql(snapshot, "FROM runs"))
