"""Tables of jobs: our own export, Open XDMoD's, and one with other headings."""

import csv
import io

import pytest

from serfboard.errors import SettingsError, SourceError
from serfboard.ingest.files import chunks
from serfboard.ingest.loading.targets import configured_targets, load
from serfboard.models.writer import committing
from serfboard.queries.selection import Selection
from serfboard.queries.views import view_named
from serfboard.reports.exports import write_export
from serfboard.store.manifest import Counts
from serfboard.store.undo import forget_sources, rename_cluster
from tests.ingest.pbs.logs import end_line
from tests.ingest.reading import read, rejects, rows
from tests.store.histories import core_seconds
from tests.support import epoch, ingest, loaded_store, new_store, one, outside_sample, view, write

TOTALS = "jobs,runs,not_started,core_seconds,estimated_core_seconds,gpu_seconds,cpu_seconds,billing_seconds,node_hours"
PLAIN = "job_id,user,started,ended,cores,name\n1,ana,2025-03-14 09:00:00,2025-03-14 13:00:00,4,a b\n"
PLAIN += "2,bo,2025-03-02 09:00:00,2025-03-02 09:30:00,2,\n"
RUNS = [("1", epoch("2025-03-14T09:00Z"), 4 * 3600, 4), ("2", epoch("2025-03-02T09:00Z"), 1800, 2)]


def exported(store, path, format="csv"):
    with path.open("wb") as out:
        write_export(view_named("runs").batches(store.snapshot(), Selection()), format, out)
    return path


@pytest.mark.parametrize(("sample", "format"), [("slurm", "excel-csv"), ("gridengine", "csv"), ("lsf", "csv")])
def test_a_round_trip_keeps_the_totals_and_counts_once_beside_the_logs(
    alpha, cell_a, tmp_path, monkeypatch, sample, format
):
    own = {"slurm": alpha / "midrun/sacct-alloc.psv", "gridengine": cell_a / "accounting"}
    log = own.get(sample) or outside_sample("lsf/lsb.acct.v10")
    native = loaded_store(tmp_path / "native", log)
    totals, table = view(native, "usage", by="user", measures=TOTALS), exported(native, tmp_path / "runs.csv", format)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 8000)
    copy = loaded_store(tmp_path / "copy", table)
    assert view(copy, "usage", by="user", measures=TOTALS) == [pytest.approx(row) for row in totals]
    assert view(copy, "rejects") == []
    ingest(copy, log)
    assert view(copy, "usage", by="user", measures=TOTALS) == totals


def test_a_round_trip_keeps_odd_host_names_and_the_jobs_of_two_servers(tmp_path):
    """Three jobs of two cores and an hour."""
    odd = end_line("8.east", place="exec_host=[hostname_2]/0+n01/0")
    log = write(tmp_path / "log", end_line("7.east.example.org"), end_line("7.west"), odd)
    copy = loaded_store(tmp_path / "copy", exported(loaded_store(tmp_path / "native", log), tmp_path / "runs.csv"))
    for _ in ("alone", "beside the log"):
        assert [(run["job_id"], run["hosts"], run["core_seconds"]) for run in view(copy, "runs")] == [
            ("7", "n01", 7200),
            ("7", "n01", 7200),
            ("8", "[hostname_2] n01", 7200),
        ]
        ingest(copy, log)


def test_open_xdmods_table_loads_and_gives_way_to_sacct(alpha, tmp_path):
    """The rows are made from sacct as its shredder does: the jobs that ended on some node, `6+1` as 6."""
    dump = alpha / "final/sacct-alloc-epoch.psv"
    jobs = [
        job
        for job in csv.DictReader(io.StringIO(dump.read_text()), delimiter="|", quoting=csv.QUOTE_NONE)
        if job["NodeList"]
    ]
    jobs = [job for job in jobs if job["NodeList"] != "None assigned" and job["State"] not in ("REQUEUED", "RESIZING")]
    header = (
        "source_format job_id job_array_index job_id_raw resource_name user_name account_name project_name start_time"
    )
    lines = [f"{header} end_time submission_time wall_time exit_code exit_state cpu_count node_list".split()]
    for job in jobs:
        number, _, task = job["JobID"].partition("+")[0].partition("_")
        cells = [
            "slurm",
            number,
            task or "NULL",
            job["JobIDRaw"],
            "alpha",
            job["User"],
            job["Account"],
            "Unknown",
            job["Start"],
        ]
        cells += [job["End"], job["Submit"], str(int(job["End"]) - int(job["Start"])), job["ExitCode"], job["State"]]
        lines.append([*cells, job["NCPUS"], job["NodeList"]])
    store = loaded_store(tmp_path, write(tmp_path / "xdmod.tsv", *("\t".join(line) + "\n" for line in lines)))
    usage = one(store, "usage", cluster="alpha")
    assert (usage["runs"], usage["core_seconds"]) == (
        len(jobs),
        sum(int(line[11]) * int(line[14]) for line in lines[1:]),
    )
    assert {run["outcome"] for run in view(store, "runs", where=["job_id=5"])} == {"timeout"}
    ingest(store, dump)
    assert (one(store, "usage")["runs"], one(store, "usage")["core_seconds"]) == (49, 9195)


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN,
        "Old jobs;;\n;;\n"
        + PLAIN.replace(",", ";").replace("job_id;user", "Job ID;USER").replace("\n", "\r\n;;;;;\r\n"),
        PLAIN.replace("2025-03-14", "14.03.2025")
        .replace("2025-03-02", "02.03.2025")
        .replace(":00,", ",")
        .replace(",", "\t"),
        PLAIN.replace("2025-03-14 13:00:00", "3/14/2025 1:00 PM")
        .replace("2025-03-02", "3/2/25")
        .replace(",4,", ",4.0,"),
        PLAIN.replace(" 09:00:00", "T10:00:00+01:00").replace("a b", '"a,\nb"'),
    ],
)
def test_every_way_of_saving_gives_the_same_runs(saved):
    batch = read(saved)
    assert (rows(batch, "runs", "job_id", "started", "wall_seconds", "cores"), rejects(batch)) == (RUNS, {})


def test_a_bad_row_names_its_line_and_the_others_load():
    bad = [
        "3,ana,soon,,1,",
        "4,ana,1741942800,1741942900,1.024,",
        "5,ana,1741942800,1741942700,1,",
        "6,ana",
        '7,"ana,1,2,3,',
    ]
    batch = read(PLAIN.replace("\n2,", "\n" + "\n".join(bad) + "\n2,"))
    assert rows(batch, "runs", "job_id", "started", "wall_seconds", "cores") == RUNS
    reasons = ('started is "soon"', 'cores is "1.024"', "ends before", "has 2 of", "check the quotes")
    assert [reason in rejects(batch)[line] for line, reason in enumerate(reasons, 3)] == [True] * 5
    with pytest.raises(SourceError, match=r':2: "03/02/2025 09:00:00" can be read in more than one way'):
        read(PLAIN.replace("2025-03-14", "03/02/2025").replace("2025-03-02", "04/02/2025"))


def test_the_settings_name_the_columns_of_any_other_table(tmp_path):
    write(tmp_path / "old.csv", "ID,Login,t0,Run time,ncpu\n17_2,ana,01/02/2016 10:00,1-00:00:00,8\n")
    source = '[[source]]\npath = "old.csv"\ndate_order = "dmy"\n'
    source += 'columns = {{ job_id = "id", user = "login", started = "t0", {} }}'
    with pytest.raises(SettingsError, match='unknown field "cpus"'):
        new_store(tmp_path, source.format('cpus = "ncpu"'))
    for columns, message in (
        ('cores = "ncpu"', "two of started, ended"),
        ('cores = "n", ended = "t1"', 'no header with "n", "t1"'),
    ):
        store = new_store(tmp_path, source.format(columns))
        assert message in str(*load(store, configured_targets(store.settings)).errors)
    store = new_store(tmp_path, source.format('cores = "ncpu", wall_seconds = "Run time"'))
    load(store, configured_targets(store.settings))
    run = one(store, "runs")
    assert (run["job_id"], run["task_id"], run["ended"], run["core_seconds"]) == (
        "17",
        "2",
        epoch("2016-02-02T10:00Z"),
        8 * 86400,
    )


def sites(path, *rows, cluster="cluster"):
    """Each row is a cluster, a job and its cores. All ran for the same 100 seconds."""
    times = "1741942000,1741942801,1741942901"
    lines = (f"{name},{job},ana,{times},{cores},{2 * cores}\n" for name, job, cores in rows)
    return write(path, f"{cluster},job_id,user,submitted,started,ended,cores,threads\n", *lines)


def test_every_cluster_in_a_table_loads(tmp_path):
    jobs = [("a", 1, 1), ("a", 2, 2), ("b", 1, 1), ("", 3, 8), ("b", 4, 16)]
    store = loaded_store(tmp_path, table := sites(tmp_path / "all.csv", *jobs[:2]))
    (loaded,) = ingest(store, sites(table, *jobs)).files
    assert core_seconds(store, "cluster") == {"a": 300, "b": 1700}
    assert (loaded.clusters, loaded.counts) == (["a", "b"], Counts(used=4, ignored=1, rejected=1))
    assert not ingest(store, table).files[0].changed
    copy = loaded_store(tmp_path / "copy", exported(store, tmp_path / "runs.csv"))
    assert core_seconds(copy, "cluster") == {"a": 300, "b": 1700}

    with committing(store) as transaction:
        rename_cluster(transaction, "b", "c")
    ingest(store, sites(table, *jobs[:-1], ("b", 4, 32)))
    assert core_seconds(store, "cluster") == {"a": 300, "c": 3300}
    with committing(store) as transaction:
        forget_sources(transaction, [one.id for one in transaction.manifest.sources.values() if one.cluster == "a"])
    ingest(store, table)
    assert core_seconds(store, "cluster") == {"a": 300, "c": 3300}


def test_a_given_cluster_picks_its_rows_and_a_refusal_loads_no_cluster(tmp_path):
    store, table = new_store(tmp_path), sites(tmp_path / "all.csv", ("a", 1, 1), ("b", 2, 2))
    with pytest.raises(SourceError, match='holds the clusters a, b, and cannot be loaded as "c"'):
        ingest(store, table, cluster="c")
    ingest(store, table, cluster="b")
    with pytest.raises(SourceError, match="would count twice"):
        ingest(store, sites(tmp_path / "other.csv", ("x", 7, 1), ("y", 2, 2)))
    assert core_seconds(store, "cluster") == {"b": 200}


def test_a_table_is_read_again_when_its_columns_change(tmp_path):
    sites(tmp_path / "old.csv", ("a", 1, 1), ("b", 2, 2), cluster="site")

    def with_columns(columns):
        store = new_store(tmp_path, f'[[source]]\npath = "old.csv"\ncolumns = {{ {columns} }}')
        errors = load(store, configured_targets(store.settings)).errors
        return len(errors), core_seconds(store, "cluster")

    assert with_columns("") == (0, {"default": 300})
    assert with_columns('cores = "threads"') == (0, {"default": 600})
    assert with_columns('cores = "absent"') == (1, {"default": 600})
    assert with_columns('cluster = "site"') == (0, {"a": 100, "b": 200})


def test_codes_that_were_saved_as_decimal_numbers_are_whole():
    batch = read("job_id,user,started,ended,cores,status,reservation_id\n1.0,ana,1741593600,1741593660,2,-11.0,5.0\n")
    assert rows(batch, "runs", "job_id", "status", "reservation_id") == [("1", "-11", "5")]
