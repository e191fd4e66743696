import pytest

from serfboard.ingest.parsing.listings import count_tasks
from tests.ingest.reading import AS_OF, read, rejects, rows
from tests.support import epoch, loaded_store, view

# By `qhost -j` of the same moment. Job 2's environment has job_is_first_task FALSE, so its script takes no slot.
PLACES = [
    ("1", "1", "node01", 4),
    ("1", "1", "node02", 6),
    ("2", "1", "node02", 2),
    ("2", "1", "node03", 1),
    ("3", "1", "node03", 1),
    ("3", "4", "node03", 1),
]


def places(batch):
    return sorted(rows(batch, "entries", "job_id", "task_id", "host", "amount", level="Q"))


def job(number, state="qw", more=""):
    return f"<job_list><JB_job_number>{number}</JB_job_number><state>{state}</state><slots>1</slots>{more}</job_list>\n"


def listing(*jobs):
    return f"<?xml version='1.0'?>\n<job_info>\n<queue_info/><job_info>\n{''.join(jobs)}</job_info></job_info>\n"


@pytest.mark.parametrize("options", ["", "-f", "-r", "-ext", "-f-r-ext", "-f-gt"])
def test_every_form_gives_the_jobs_as_they_were_submitted(listings, options):
    batch = read((listings / f"qstat{options}.xml").read_text())
    assert sorted(rows(batch, "jobs", "job_id", "task_id", "user", "state", "cores", "tasks")) == [
        ("1", None, "amara", "running", 10, 1),
        ("2", None, "bodhi", "running", 3, 1),
        ("3", "1", "corin", "running", 1, 1),
        ("3", "4", "corin", "running", 1, 1),
        ("3", "7,10", "corin", "waiting", 1, 2),
        ("4", None, "dalia", "waiting", 60, 1),
        ("5", None, "emeka", "held", 1, 1),
    ]


@pytest.mark.parametrize("options", ["-f", "-f-gt"])
def test_slots_are_placed_on_their_hosts(listings, options):
    batch = read((listings / f"qstat{options}.xml").read_text())
    assert places(batch) == PLACES
    assert batch.notes == []


@pytest.mark.parametrize(("options", "advice"), [("", "add -f"), ("-gt", "add -r")])
def test_a_form_that_cannot_place_slots_says_what_would(listings, options, advice):
    assert advice in read((listings / f"qstat{options}.xml").read_text()).notes[0]


def test_listings_joined_in_one_file_complete_each_other(listings):
    batch = read("".join(f"$ qstat {o} -xml\n" + (listings / f"qstat{o}.xml").read_text() for o in ("-r", "-f")))
    assert places(batch) == PLACES
    start = epoch("2026-12-25T13:33:19Z")
    assert set(rows(batch, "entries", "start", "end", job_id="1")) == {(start, start + 600)}
    assert rows(batch, "jobs", "category", job_id="1") == [("-l h_rt=600,h_vmem=100M -pe mpi 10",)]
    assert rows(batch, "cycles", "ordinal", "kind", "time") == [(1, "snapshot", AS_OF)]


def test_a_listing_with_no_start_times_is_no_cycle(listings):
    assert read((listings / "qstat-ext.xml").read_text()).frame("cycles").is_empty()


def test_qstat_alone_gives_the_plan_and_the_hosts(listings, tmp_path):
    store = loaded_store(tmp_path, listings / "qstat.xml", listings / "qstat-f.xml")
    plan = [(row["job_id"], row["task_id"] or "1", row["host"], row["cores"]) for row in view(store, "plan")]
    assert plan == PLACES
    assert [(host["cores"], host["busy_cores"], host["state"]) for host in view(store, "hosts")] == [
        (4, 4, "up"),
        (8, 8, "up"),
        (8, 3, "disabled"),
    ]


def test_stamps_are_read_in_the_sources_zone():
    batch = read(
        listing(job(1, more="<JB_submission_time>2026-07-01T12:00:00.123</JB_submission_time>")), "Europe/Berlin"
    )
    assert rows(batch, "jobs", "submitted") == [(epoch("2026-07-01T10:00:00Z"),)]


@pytest.mark.parametrize(("ranges", "count"), [("7", 1), ("2-20:3", 7), ("1-5", 5), ("1,4-8:2,10", 5)])
def test_ranges_are_counted(ranges, count):
    assert count_tasks(ranges) == count


def test_a_bad_job_is_rejected_and_the_rest_loads():
    batch = read(listing(job(1), job("x"), job(3, more="<tasks>1-9:0</tasks>"), job(4, "Eqw")))
    assert rows(batch, "jobs", "job_id", "state") == [("1", "waiting"), ("4", "error")]
    assert rejects(batch) == {
        5: 'in this job, JB_job_number is "x", not a number',
        6: 'in this job, tasks is "1-9:0", not a list of ranges',
    }


def test_broken_xml_is_one_reject_and_no_empty_queue():
    text = listing(job(1), job(2, more="<JB_name>a<b</JB_name>"))
    batch = read(text)
    assert "the XML is broken here" in rejects(batch)[5]
    assert (list(batch.tables), batch.ignored) == (["rejects"], text.count("\n") - 1)


def test_entities_are_never_expanded():
    text = listing(job(1, more="<JB_name>&a;</JB_name>")).replace("?>", '?><!DOCTYPE job_info [<!ENTITY a "b">]>')
    batch = read(text)
    assert "declares entities" in rejects(batch)[1]
    assert batch.frame("jobs").is_empty()
