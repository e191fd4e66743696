"""What a report says, in each format."""

import csv
import io
import re

import openpyxl
import pytest

from serfboard.reports.caveats import caveats
from serfboard.reports.scheduled.compose import compose
from serfboard.reports.scheduled.delivery import deliver
from serfboard.reports.scheduled.due_dates import DueDate
from serfboard.reports.scheduled.files import report_file
from serfboard.settings.reports import ReportSettings
from serfboard.words import percent
from tests.ingest.pbs.logs import end_line
from tests.reports.books import LATER, load_runs, pdf_text, run, store_with
from tests.support import CASES, epoch, expected, ingest, loaded_store, new_store, write

SITE = '[[capacity]]\nhosts = "n01"\ncores = 10\n[fairshare]\nshares = { alder = 1, birch = 1 }\n'
RUNS = [
    run(5, "2025-01-31", 1, submitted=epoch("2025-01-01T00:00Z")),  # it waited long before the log began
    run(1, "2025-02-01", 100, slots=10),
    run(2, "2025-03-10", 120, slots=10),
    run(3, "2025-03-20", 30, slots=10, user="birch", project="winds", queue="secret.q"),
    run(4, "2025-04-20", 1),
]


def content_of(store, period="2025-03", part=None, **options):
    report = ReportSettings(name="r", cron="0 7 1 * *", **options)
    return compose(store.snapshot(), report, store.settings.calendar.period(period), part, LATER)


def cells(workbook):
    return [cell for sheet in openpyxl.load_workbook(io.BytesIO(workbook)) for row in sheet.iter_rows() for cell in row]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_with(tmp_path_factory.mktemp("content"), SITE, *RUNS)


def test_a_report_sets_the_month_against_the_one_before(store):
    content = content_of(store)
    # 1,500 of 10 × 744 core-hours, after 1,000 in February; each job waited 600 seconds.
    assert content.summary == (
        "2 users used 1,500 core-hours, 50% more than in February 2025. The available cores were 20% busy. "
        "Half of the jobs started within 10 min."
    )
    sections = {section.title: section for section in content.sections}
    assert sections["Top users"].table.rows == [
        ["alder", "1,200", "80%", "+20%", "1"],
        ["birch", "300", "20%", "new", "1"],
    ]
    assert [sum(series.values) for series in sections["Usage over time"].chart.series] == [1200, 300]
    assert [row[2] for row in sections["Fair share"].table.rows] == ["50.0%", "50.0%"]
    text = pdf_text(report_file(content, "pdf"))
    for part in ("March 2025", "+50% from 1,000", "Top projects", "Utilization", "Waits", "No run ended on default"):
        assert part in text
    assert "Provisional" not in text
    rows = csv.DictReader(io.StringIO(report_file(content, "csv").decode()))
    assert [(row["project"], row["user"], float(row["core_hours"])) for row in rows] == [
        ("tides", "alder", 1200),
        ("winds", "birch", 300),
    ]


def test_nothing_is_compared_with_a_month_that_the_logs_do_not_cover(store):
    content = content_of(store, "2025-02")
    assert [figure.change for figure in content.figures] == [""] * 5
    assert "does not cover January 2025" in content.notes[-1]


def test_nor_is_a_month_that_is_cut_short_or_that_has_a_cluster_more(store, tmp_path):
    assert "does not cover all of this period" in content_of(store, "2025-04").notes[-1]
    two = store_with(tmp_path, SITE, *RUNS)
    ingest(two, write(tmp_path / "new", run(9, "2025-03-01", 1), run(10, "2025-04-20", 1)), cluster="new")
    assert "does not cover February 2025" in content_of(two).notes[-1]
    assert "50% more than in February" in content_of(two, cluster="default").summary


@pytest.mark.parametrize(("split", "part"), [("user", "alder"), ("project", "tides"), ("group", "nobody")])
@pytest.mark.usefixtures("undrawn")
def test_a_part_holds_nothing_of_the_others(store, split, part):
    content = content_of(store, part=part, split=split, by=["user", "queue"], where={split: [part, "birch", "winds"]})
    everything = pdf_text(report_file(content, "pdf")) + report_file(content, "csv").decode()
    everything += re.sub(r"base64,[^\"]+", "", report_file(content, "html").decode())
    everything += " ".join(str(cell.value) for cell in cells(report_file(content, "xlsx")))
    assert re.findall("birch|winds|secret|1,?500", everything) == []
    assert ("1,200" in everything) == (split != "group")


@pytest.mark.usefixtures("undrawn")
def test_the_html_needs_no_other_file_and_names_stay_text(tmp_path):
    name = "<b>#panic() *x* $\\y$ {{7}}"
    store = store_with(tmp_path, "", run(1, "2025-03-10", 1, project=name), run(2, "2025-03-10", 1, project="物理"))
    content = content_of(store)
    html = report_file(content, "html").decode()
    assert "&lt;b&gt;#panic() *x* $\\y$ {{7}}" in html
    assert "<b>#" not in html
    assert set(re.findall(r'(?:src|href)="([^,"]*)', html)) == {"data:image/png;base64"}
    assert name in pdf_text(report_file(content, "pdf"))


def test_names_in_a_spreadsheet(tmp_path):
    want = expected("names-in-a-spreadsheet")
    content = content_of(loaded_store(tmp_path, CASES / "names-in-a-spreadsheet/accounting"), by=["name", "project"])
    rows = list(csv.DictReader(io.StringIO(report_file(content, "csv").decode())))
    assert {row[key] for row in rows for key in ("name", "project")} == set(want["spreadsheet_export"]["text_cells"])
    assert sum(float(row["core_hours"]) for row in rows) == want["core_hours"]
    found = cells(report_file(content, "xlsx"))
    assert set(want["spreadsheet_export"]["text_cells"]) <= {cell.value for cell in found if cell.data_type == "s"}
    assert sum(cell.data_type == "f" for cell in found) == want["spreadsheet_export"]["formula_cells"]


@pytest.mark.usefixtures("undrawn")
def test_a_report_is_provisional_until_every_job_across_its_end_must_have_finished(tmp_path):
    # Each job may run for 48 hours, and the accounting file only tells of it then.
    store = store_with(tmp_path, "", run(1, "2025-03-10", 1), run(2, "2025-04-02T22:00", 1))
    content = content_of(store)
    assert content.subject == "Cluster usage, March 2025 (provisional)"
    assert "Provisional" in pdf_text(report_file(content, "pdf"))
    load_runs(store, run(3, "2025-04-02T23:00", 1))
    assert not any(each.provisional for each in caveats(store.snapshot(), store.settings.calendar.period("2025-03")))


def test_a_job_that_a_plan_shows_running_makes_a_report_provisional(tmp_path):
    store, start = store_with(tmp_path, "", run(1, "2025-03-10", 1)), epoch("2025-03-31T22:00Z")
    entry = "{}:1:{}:{}:864000:Q:all.q@n01:slots:8.000000\n".format
    cycles = [entry(7, "STARTING", start), entry(7, "RUNNING", start) + entry(8, "STARTING", start + 4 * 86400)]
    ingest(store, write(tmp_path / "schedule", *(f"::::::::\n{cycle}" for cycle in cycles)))
    (found,) = [
        each for each in caveats(store.snapshot(), store.settings.calendar.period("2025-03")) if each.provisional
    ]
    assert (
        found.text
        == "Still running on cluster default: 1 job, not counted until finished (about 16 core-hours in this period)."
    )


def test_an_empty_store_gives_a_report_that_says_so(tmp_path):
    text = pdf_text(report_file(content_of(new_store(tmp_path)), "pdf"))
    assert "No job is on record" in text
    assert "No logs are loaded" in text


def test_the_mail_has_an_html_body_with_its_pictures_and_the_files_of_the_folder(tmp_path, post):
    report = '[[report]]\nname = "m"\ncron = "0 7 1 * *"\nto = "a@example.org"\nfolder = "out"\n'
    store = store_with(tmp_path, post.start().settings + report, *RUNS)
    deliver(store, store.settings.report[0], DueDate(store.settings.calendar.period("2025-03")), lambda: LATER)
    ((_, message),) = post.received
    assert (message["From"], message["Subject"]) == ("HPC <hpc@example.org>", "Cluster usage, March 2025")
    assert "1,500 core-hours" in message.get_body(["plain"]).get_content()
    named = re.findall(r'src="cid:([^"]+)"', message.get_body(["html"]).get_content())
    assert named
    assert named == [part["Content-ID"][1:-1] for part in message.walk() if part.get_content_type() == "image/png"]
    attached = {part.get_filename(): part.get_payload(decode=True) for part in message.iter_attachments()}
    assert attached == {name: (tmp_path / "out" / name).read_bytes() for name in ("m-2025-03.pdf", "m-2025-03.csv")}


def test_records_with_accounts_and_no_projects_are_reported_by_account(tmp_path):
    log = write(tmp_path / "20250310", end_line("1.head"), end_line("2.head", user="birch", account="reefs"))
    titles = [section.title for section in content_of(loaded_store(tmp_path, log)).sections]
    assert [title for title in titles if "account" in title.lower()]
    assert not [title for title in titles if "project" in title.lower()]


@pytest.mark.parametrize(("fraction", "text"), [(0.9973, ">99%"), (0.994, "99%"), (1, "100%"), (0.003, "<1%")])
def test_nearly_all_is_not_written_as_all(fraction, text):
    assert percent(fraction) == text
