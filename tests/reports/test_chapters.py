"""Reports for a funder, for a project with a grant, and for those who waste cores."""

import io
import re

import pytest
from PIL import Image
from pypdf import PdfReader

from serfboard.errors import SettingsError
from serfboard.queries.directory.directory import details
from serfboard.reports.scheduled.delivery import deliver
from serfboard.reports.scheduled.due_dates import DueDate
from serfboard.reports.scheduled.files import report_file
from serfboard.reports.scheduled.parts import parts_of, unmatched_conditions
from serfboard.reports.scheduled.waste import remedy
from serfboard.settings.reports import ReportSettings
from tests.reports.books import LATER, pdf_text, sacct, slurm_run, store_with
from tests.reports.test_content import cells, content_of
from tests.support import epoch, ingest, new_store, write

pytestmark = pytest.mark.usefixtures("undrawn")
SITE = """
[directory]
file = "people.csv"
[energy]
watts_per_core = 10
[[capacity]]
hosts = "n[1-2]"
cores = 100
[[billing.budget]]
payer = "tides"
amount = 1100
unit = "core_hour"
period = "2025"
[[billing.budget]]
payer = "winds"
amount = 7777
unit = "core_hour"
period = "2025"
"""
PEOPLE = "user,name,email,faculty\nuser45,Ada Alder,ada@example.org,Science\nuser44,Bo Birch,bo@example.org,Arts\n"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chapters")
    write(folder / "people.csv", PEOPLE)
    runs = [
        slurm_run(n, "2025-03-10", n, user=f"user{n:02}", cpu_hours=n / 4, gpus={"a100": 1} if n > 43 else {})
        for n in range(1, 46)
    ]
    runs += [slurm_run(50, "2025-02-01", 1, account="winds"), slurm_run(51, "2025-04-20", 1, account="winds")]
    runs += [slurm_run(52, "2025-03-31", 600, user="running", going=True)]
    runs += [slurm_run(53, "2025-03-11", 0, user="canceled", state="CANCELLED", hosts="None assigned")]
    store = store_with(folder, SITE, sacct(*runs))
    for day, state in (("02-01", "IDLE"), ("03-20", "DOWN"), ("03-21", "IDLE"), ("04-20", "IDLE")):
        listing = f"NodeName=n1 CPUTot=100 State=IDLE\nNodeName=n2 CPUTot=100 State={state}\n"
        ingest(store, write(folder / day, listing), as_of=epoch(f"2025-{day}T00:00Z"), format="slurm-nodes")
    return store


def test_the_counts_of_users_agree_and_the_largest_come_first(store):
    content = content_of(store, by=["user"], measures=["core_hours", "cpu_efficiency", "memory_efficiency"])
    sections = {section.title: section for section in content.sections}
    assert content.summary.startswith("46 users")
    assert "These 10 of 46 users" in sections["Top users"].lead
    assert [series.name for series in sections["Usage over time"].chart.series][4:] == ["user41", "41 others"]
    assert sections["Usage by user"].table.rows[:2] == [
        ["Ada Alder (user45)", "45", "25%", "–"],
        ["Bo Birch (user44)", "44", "25%", "–"],
    ]


def test_a_funder_gets_the_chosen_chapters_with_the_sites_words_and_no_names(store, tmp_path):
    Image.new("RGB", (300, 100), "navy").save(tmp_path / "logo.jpg")
    chapters = ["gpus", {"title": "Outlook", "text": "More #nodes.\n\nSoon."}, "availability", "faculty", "energy"]
    chapters += ["over_time", "waste", "fair_share", "detail"]
    options = {"text": "With <thanks>.", "logo": tmp_path / "logo.jpg", "exclude": {"user": "user44"}}
    content = content_of(store, chapters=chapters, anonymous=True, **options)
    assert [section.title for section in content.sections][:5] == [
        "GPUs",
        "Outlook",
        "Availability",
        "Top faculties",
        "Energy",
    ]
    pdf, html = report_file(content, "pdf"), report_file(content, "html").decode()
    text = pdf_text(pdf)
    # 1 + ... + 45 without 44; one of two hosts was down for one of 31 days.
    for part in (
        "With <thanks>.",
        "More #nodes.",
        "991 core-hours",
        "45 GPU-hours",
        "up for 98.39%",
        "an estimated 9.91 kWh",
    ):
        assert part in text
    assert (len(PdfReader(io.BytesIO(pdf)).pages[0].images), "With &lt;thanks&gt;" in html) == (1, True)
    everything = text + re.sub(r'base64,[^"]+', "", html) + report_file(content, "csv").decode()
    everything += " ".join(str(cell.value) for cell in cells(report_file(content, "xlsx")))
    assert re.findall(r"user\d\d|Alder|Birch|Arts", everything) == []
    with pytest.raises(SettingsError, match='unknown chapter "gpu"'):
        content_of(store, chapters=["gpu"])


def test_a_projects_own_report_warns_of_its_own_grant(store):
    first = content_of(store, part="tides", split="project").sections[0]
    assert first.lead.startswith(
        "The budget of tides is nearly spent. It has used 1,035 of 1,100 core-hours, and running jobs another 24."
    )
    assert [row[0] for row in first.table.rows] == ["tides"]
    assert "Grants" not in [section.title for section in content_of(store, part="user45", split="user").sections]


def test_only_those_past_the_threshold_get_a_mail_and_not_within_the_pause(tmp_path, post):
    write(tmp_path / "people.csv", "user,email\nalder,ada@example.org\nbirch,bo@example.org\ncedar,c@example.org\n")
    report = '[directory]\nfile = "people.csv"\n[[report]]\nname = "w"\ncron = "0 7 * * *"\nsplit = "user"\n'
    report += (
        'to = "{email}"\nwhen = ["wasted_core_hours > 50", "cpu_efficiency < 50%"]\npause = "2d"\nformats = "csv"\n'
    )
    runs = [slurm_run(day, f"2025-03-0{day}", 10, cores=16, cpu_hours=10) for day in (1, 2, 3)]
    runs += [slurm_run(4, "2025-03-01", 10, cores=32, cpu_hours=200, user="birch")]
    runs += [slurm_run(5, "2025-03-02", 10, cores=32, cpu_hours=40, user="cedar")]
    store, mails = store_with(tmp_path, post.start().settings + report, sacct(*runs)), []
    for day in (1, 2, 3):
        due = DueDate(store.settings.calendar.period(f"2025-03-0{day}"))
        deliver(store, store.settings.report[0], due, lambda day=day: LATER + day * 86399)
        mails.append([message["To"] for _, message in post.received[sum(map(len, mails)) :]])
    assert mails == [["ada@example.org"], ["c@example.org"], ["ada@example.org"]]
    first, second = (message.get_body(["plain"]).get_content() for _, message in post.received[:2])
    assert "Job: 1, Name: job1, Cores: 16, Used: 6%, Unused hours: 150, What to do: It used one core." in first
    assert "It kept 4 cores busy. Ask for 5" in second
    wide = {"cores": 40, "core_seconds": 400, "cpu_seconds": 200, "hosts": "n1 n2", "gpus": 0}
    assert remedy(wide).startswith("At most one host worked")


def test_a_part_goes_to_whom_the_directory_gives_its_usage_and_never_to_a_namesake(tmp_path):
    people = """user,cluster,name,email,from,through
        smith,alpha,John Smith,john@example.org,,
        smith,beta,Jane Smith,jane@example.org,,
        reused,,Ada Old,old@example.org,,2025-03-15
        reused,,Ada New,new@example.org,2025-03-16,
        moved,,Mo,mo@example.org,,2025-03-15
        moved,,Mo,mo@example.com,2025-03-16,2025-03-29
        left,,Lee,left@example.org,,2025-03-15
        unnamed,,First,first@example.org,,2025-03-15
        unnamed,,,second@example.org,2025-03-16,
        idle,,Ida,dead@example.org,,2025-03-15
        idle,,Ida,ida@example.org,2025-03-16,
        local,alpha,Lo,lo@example.org,,
    """
    write(tmp_path / "people.csv", people)
    store = new_store(tmp_path, '[directory]\nfile = "people.csv"\n')
    days = [("smith", 10), ("reused", 10), ("idle", 10), ("local", 10)]
    days += [(user, day) for user in ("moved", "left", "unnamed") for day in (10, 20)]
    runs = [slurm_run(job, f"2025-03-{day}", 1, user=user) for job, (user, day) in enumerate(days, 1)]
    ingest(store, write(tmp_path / "alpha", sacct(*runs)), cluster="alpha")
    runs = [slurm_run(job, "2025-03-01", 1, user=user) for job, user in enumerate(("smith", "local"), 90)]
    ingest(store, write(tmp_path / "beta", sacct(*runs)), cluster="beta")

    def addresses(**options):
        report = ReportSettings(name="r", cron="0 7 1 * *", split="user", to=["{user}@example.org"], **options)
        parts = parts_of(store.snapshot(), report, store.settings.calendar.period("2025-03"))
        return {part.value: part.addresses for part in parts}

    own = {"reused": ("old@example.org",), "moved": ("mo@example.com",), "idle": ("ida@example.org",)}
    own |= {"left": (), "unnamed": ()}
    assert addresses(cluster="alpha") == own | {"smith": ("john@example.org",), "local": ("lo@example.org",)}
    assert addresses() == own | {"smith": (), "local": ()}
    assert content_of(store, part="smith", split="user", cluster="alpha").title.endswith("John Smith (smith)")
    assert details(store.snapshot(), "user", "smith", cluster="beta")["user_name"] == "Jane Smith"


def test_a_misspelled_condition_is_named_before_the_report_is_due(store):
    report = ReportSettings(name="r", cron="0 7 1 * *", exclude={"user": ["User01", "user02"]})
    (warning,) = unmatched_conditions(store.snapshot(), report)
    assert 'no record has the user "User01"' in warning


def test_a_part_of_the_capacity_names_the_running_jobs_that_it_includes(store):
    # The job has run since the month's last midnight.
    summary = content_of(store, part="tides", split="project").summary
    assert "Jobs that have no record yet add about 24. In all that is" in summary
