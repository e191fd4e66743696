"""Keys from the directory and from Slurm's tree of accounts."""

import random
from collections import Counter

import pytest

from serfboard.access import Viewer, Visibility
from serfboard.errors import SettingsError, UsageError
from serfboard.queries.directory.directory import details, key_below
from serfboard.queries.directory.people import real_names
from serfboard.queries.selection import Selection, parse_selection
from serfboard.queries.views import view_named
from serfboard.reports.pseudonyms import pseudonymized
from tests.dashboard.browsing import Drawn
from tests.reports.books import sacct, slurm_run, store_with
from tests.support import epoch, ingest, new_store, one, view, with_models, write

SETTINGS = '[directory]\nfile = "people.csv"\n'
PEOPLE = """\
user,project,name,email,Faculty,department,Field of Science,from,until
alder,,Ada Alder,ada@example.org,Science,Physics,,,2025-03-15
alder,,Ada Alder,ada@example.org,Arts,Music,,2025-03-16,
birch,,Bo Birch,,Science,Geology,,,
,tides,Tidal models,,Oceans,,Earth,,
"""
RUNS = [
    slurm_run(1, "2025-03-01", 1, user="birch", account="winds"),
    slurm_run(2, "2025-03-15T20:00", 10),  # Berlin's 16th begins three hours in
    slurm_run(3, "2025-03-20", 2, user="cedar"),
    slurm_run(4, "2025-04-02", 4, user="dogwood", account="winds"),
]
HOURS = {"Arts": 7, "Oceans": 2, "Science": 4, None: 4}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return with_models(store_with(tmp_path_factory.mktemp("directory"), SETTINGS, sacct(*RUNS), zone="Europe/Berlin"))


@pytest.fixture
def store(loaded):
    write(loaded.folder.parent / "people.csv", PEOPLE)
    return loaded


def hours(snapshot, by, measures="core_hours", **more):
    frame = view_named("usage").frame(snapshot, parse_selection(snapshot, by=by, measures=measures, **more))
    return dict(frame.select(by, "core_hours").rows())


def test_someone_who_moves_is_split_at_the_sites_midnight(store):
    snapshot = store.snapshot()
    assert hours(snapshot, "faculty") == hours(snapshot, "faculty", "core_hours,max_cores") == HOURS
    assert hours(snapshot, "department", where=["faculty=Science"]) == {"Geology": 1, "Physics": 3}
    assert hours(snapshot, "field_of_science", timezone="Asia/Tokyo") == {"Earth": 12, None: 5}
    assert hours(snapshot, "user_name", where=["faculty=Arts", "faculty="]) == {"Ada Alder": 7, None: 4}
    assert [(run["job_id"], run["period_core_seconds"]) for run in view(store, "runs", where=["faculty=Arts"])] == [
        ("2", 7 * 3600)
    ]
    assert one(store, "usage", where=["faculty=Science"], measures="active_users,jobs") == {
        "active_users": 2,
        "jobs": 1,
    }
    assert {
        row["faculty"]: row["busy_core_seconds"] / 3600 for row in view(store, "utilization", by="faculty")
    } == HOURS
    assert [key_below(snapshot, key) for key in ("faculty", "department", "queue")] == ["department", "user", None]
    assert details(snapshot, "user", "alder")["faculty"] == "Arts"
    with pytest.raises(UsageError, match='did you mean "faculty"'):
        hours(snapshot, "faclty")


def test_the_usage_page_leads_from_a_faculty_to_its_users(store):
    page = Drawn(store, "/usage?by=faculty&period=2025-03&compare=0").follow("Science").follow("Geology")
    assert "birch Bo Birch" in page.text("groups")
    assert "Bo Birch · Faculty: Science" in Drawn(store, "/jobs?user=birch").words()
    assert "Bo Birch" not in Drawn(store, "/jobs?user=birch", viewer=Viewer("alder")).words()


def test_an_edit_shows_at_once_and_rebuilds_nothing(store):
    before = store.manifest()
    assert hours(store.snapshot(), "faculty") == HOURS
    write(store.folder.parent / "people.csv", "user,faculty\nalder,Law\n")
    assert hours(with_models(store).snapshot(), "faculty") == {"Law": 10, None: 7}
    assert store.manifest().version == before.version


@pytest.mark.parametrize(
    "saved",
    [
        "Staff list;;\n;;\n"
        + PEOPLE.replace(",", ";").replace("\n", "\r\n;;;\r\n").replace("2025-03-15", "15.03.2025"),
        PEOPLE.replace("user,project,name,email", "USER,Project,Full name,E-Mail")
        .replace("until", "Through")
        .replace("alder,", "Alder,", 1),
    ],
)
def test_a_file_as_people_save_it_gives_the_same(store, saved):
    write(store.folder.parent / "people.csv", saved)
    assert hours(store.snapshot(), "faculty") == HOURS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,faculty\nalder,Arts\nalder,Law", "people.csv:3: line 2 also gives alder a faculty"),
        ("user,faculty\n\n,Law", "people.csv:3: this row names no user"),
        ("user,faculty,email\nalder,Law,ada at home", 'people.csv:2: "ada at home" is not a mail address'),
        ("user,faculty,queue\nalder,Law,x", 'people.csv:1: serfboard has a "queue" of its own'),
        ("user,faculty,from\nalder,Law,01/02/2025", "people.csv:2: .* more than one way"),
        ("person,faculty\nalder,Law", "found no header row"),
    ],
)
def test_a_bad_row_names_its_line_and_other_keys_still_work(store, content, message):
    write(store.folder.parent / "people.csv", content)
    with pytest.raises(SettingsError, match=message):
        hours(store.snapshot(), "faculty")
    with pytest.raises(SettingsError, match="an administrator can see which"):
        hours(store.snapshot().for_viewer(Visibility("birch")), "faculty")
    assert (hours(store.snapshot(), "project"), real_names(store.snapshot(), Selection(), "user")) == (
        {"tides": 12, "winds": 5},
        {},
    )


def test_roles_and_pseudonyms_cover_the_new_keys(store):
    user, lead, finance = (
        store.snapshot().for_viewer(viewer)
        for viewer in (Visibility("birch"), Visibility("x", frozenset(["tides"])), Visibility("x", all_usage=True))
    )
    assert hours(user, "faculty") == {"(others)": 16, "Science": 1}
    assert hours(user, "user_name", where=["faculty=Science"]) == {"Bo Birch": 1}
    assert hours(lead, "faculty") == {"(others)": 5, "Arts": 7, "Oceans": 2, "Science": 3}
    assert hours(finance, "faculty") == HOURS
    assert (real_names(user, Selection(), "user"), details(user, "user", "alder")) == ({"birch": "Bo Birch"}, {})
    write(store.folder.parent / "people.csv", "user,name,level\nalder,Ada Alder,Professor\n")
    snapshot, by = store.snapshot(), ("user_name", "level")
    frames = view_named("usage").batches(snapshot, parse_selection(snapshot, by=",".join(by)))
    assert [text.partition("-")[0] for text in next(pseudonymized(frames, store.folder, by)).row(0)[:2]] == list(by)


def test_any_dates_give_the_sums_of_cutting_each_run_by_hand(tmp_path):
    draw, first = random.Random(18), epoch("2025-03-01T00:00Z")
    runs = [
        (first + draw.randrange(40 * 86400), draw.randrange(1, 6 * 86400), f"u{draw.randrange(4)}") for _ in range(60)
    ]
    store = store_with(
        tmp_path, SETTINGS, sacct(*(slurm_run(n, at, d / 3600, user=u) for n, (at, d, u) in enumerate(runs, 1)))
    )
    for _ in range(4):
        rows = [
            (f"u{n % 3}", draw.choice("ABC"), day, day + draw.randrange(12))
            for n, day in enumerate(sorted(draw.sample(range(1, 20), 8)))
        ]
        write(
            tmp_path / "people.csv",
            "user,unit,from,until\n",
            *("{},{},2025-03-{:02},2025-03-{:02}\n".format(*row) for row in rows),
        )
        low, high = sorted(first + draw.randrange(35 * 86400) for _ in range(2))
        wanted = Counter()
        for at, length, user in runs:
            for day in range(1, 50):
                unit = next((unit for who, unit, a, b in reversed(rows) if who == user and a <= day <= b), None)
                wanted[unit] += max(
                    0, min(at + length, high, first + day * 86400) - max(at, low, first + (day - 1) * 86400)
                )
        for measures in ("core_seconds", "core_seconds,max_cores"):
            found = view(store, "usage", by="unit", measures=measures, start=str(low), end=str(high))
            assert {row["unit"]: row["core_seconds"] for row in found} == +wanted


def test_waiting_jobs_have_the_keys_too(tmp_path):
    write(tmp_path / "people.csv", PEOPLE)
    jobs = "JOBID|USER|PARTITION|QOS|STATE|CPUS|TRES_PER_NODE\n1|alder|p|high|PENDING|2|gres:gpu:a100:1\n"
    jobs += "2|birch|p|low|PENDING|4|gres:gpu:2\n"
    ingest(store := new_store(tmp_path, SETTINGS), write(tmp_path / "squeue", jobs), as_of=epoch("2025-03-20T00:00Z"))
    found = [tuple(row.values())[:5] for row in view(store, "waiting", by="faculty,qos,gpu_type")]
    assert found == [("Arts", "high", "a100", 1, 2), ("Science", "low", None, 1, 4)]


def test_slurms_tree_rolls_usage_up_from_the_day_of_each_move(tmp_path):
    store = new_store(tmp_path)
    runs = [
        slurm_run(1, "2025-03-01", 1),
        slurm_run(2, "2025-03-12", 2),
        slurm_run(3, "2025-03-12", 4, account="science"),
    ]
    ingest(store, write(tmp_path / "sacct", sacct(*runs)))
    tree = "Account|User|ParentName|Share\nroot|||1\nscience||root|1\nlaw||root|1\ntides||{}|1\ntides|alder||1\n".format
    for parent, day in (("science", "05"), ("law", "12")):
        ingest(store, write(tmp_path / parent, tree(parent)), as_of=epoch(f"2025-03-{day}T09:00Z"))
    assert hours(store.snapshot(), "account_level_1") == {"law": 2, "science": 5}
    assert hours(store.snapshot(), "account_level_2", where=["account_level_1=science"]) == {"science": 4, "tides": 1}
