import pytest

from serfboard.ingest.formats import recognize
from tests.ingest.reading import read, rejects, rows
from tests.support import ingest, loaded_store, new_store, one, outside_sample, view, write

GIB = 2**30


def configuration(batch, kind):
    return {(of, name): value for of, name, value in rows(batch, "configuration", "object", "name", "value", kind=kind)}


def test_the_configuration_alone_sizes_the_hosts(cell_a, tmp_path):
    hosts = view(loaded_store(tmp_path, cell_a / "config"), "hosts")
    assert [(host["cores"], host["gpus"], host["memory_bytes"]) for host in hosts] == [
        (4, None, 16 * GIB),
        *[(8, None, 16 * GIB)] * 3,
        *[(8, 2, 32 * GIB)] * 2,
    ]


def test_edge_cases_and_other_flavors_have_no_reject(captures, tmp_path):
    assert ingest(new_store(tmp_path), captures / "edge", outside_sample("gridengine/public")).counts.rejected == 0


def test_every_file_of_the_demo_loads(simulated, simulated_store):
    files = {str(path) for path in simulated[0].rglob("*") if path.is_file() and path.name != "cluster_name"}
    assert {source["source"] for source in view(simulated_store, "sources")} == files
    assert view(simulated_store, "rejects") == []


def test_qacct_is_not_taken_for_a_queue():
    assert recognize(b"==========\nqname        all.q\nhostname     n1\ngroup        lab\nowner        ada\n") is None


def test_a_cells_own_files_read_as_qconf_prints_them(cell_a, listings):
    spooled = read((listings / "sched_configuration").read_text())
    printed = read((cell_a / "config/ssconf.txt").read_text())
    policy = configuration(spooled, "fairshare")
    assert policy == configuration(printed, "fairshare")
    assert (policy["", "half_life_seconds"], policy["", "enforced"]) == ("3600", "true")
    assert [policy[measure, "weight"] for measure in ("cpu", "memory", "io")] == ["0.8", "0.15", "0.05"]
    scheduler = configuration(spooled, "scheduler")
    assert [scheduler["", name] for name in ("interval_seconds", "params", "max_reservation", "default_duration")] == [
        "3",
        "MONITOR=1",
        "8",
        "0:0:30",
    ]


@pytest.mark.parametrize("name", ["configuration", "sconf.txt"])
def test_continued_lines_are_joined(listings, name):
    assert configuration(read((listings / name).read_text()), "cluster")["", "reporting_params"] == (
        "accounting=true reporting=true flush_time=00:00:02 joblog=true sharelog=00:00:15"
    )


def test_a_hosts_measured_size_is_found_among_continued_lines(listings):
    facts = dict(rows(read((listings / "se-node03.txt").read_text()), "host_facts", "fact", "value"))
    assert facts == pytest.approx(
        {"cores": 8, "gpus": 2, "memory": 32 * GIB, "processors": 2, "installed_memory": 24102.722656 * 2**20}
    )


def test_objects_pasted_together_with_prompts_read_as_apart(cell_a):
    files = sorted((cell_a / "config").glob("s*.txt"))
    joined = read("Last login: Tue\n" + "".join(f"[root@head ~]# qconf -x\n{path.read_text()}" for path in files))
    assert set(rows(joined, "rejects", "text")) == {("[root@head …",)}
    for table in ("configuration", "host_facts", "host_groups", "shares"):
        apart = [row for path in files for row in read(path.read_text()).frame(table).drop("line").rows()]
        assert apart
        assert sorted(joined.frame(table).drop("line").rows(), key=str) == sorted(apart, key=str)


def test_a_hosts_slots_beat_its_groups_and_those_the_default(tmp_path):
    text = (
        "qname all.q\nhostlist @all\nslots 4,[n3=32],[@big=16], \\\n  [retired=64]\n"
        "complex_values NONE,[@big=gpu=2(0 1),h_vmem=8G]\n"
        "group_name @all\nhostlist n1 @big\ngroup_name @big\nhostlist n2 n3\n"
    )
    hosts = view(loaded_store(tmp_path, write(tmp_path / "qconf", text)), "hosts")
    assert {host["host"]: (host["cores"], host["gpus"]) for host in hosts} == {
        "n1": (4, None),
        "n2": (16, 2),
        "n3": (32, 2),
    }


def test_overrides_count_where_the_queues_group_was_not_loaded(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "qconf", "qname all.q\nhostlist @all\nslots 1,[n1=24]\n"))
    assert one(store, "hosts")["cores"] == 24


def test_complexes_say_whether_a_request_is_per_slot(cell_a):
    text = (cell_a / "config/sc.txt").read_text()
    usual, licensed = (
        configuration(read(text), "resource"),
        configuration(read(text, gpu_resource="licence"), "resource"),
    )
    assert (usual["gpus", "per"], usual["memory", "per"], licensed["gpus", "per"]) == ("core", "core", "job")


def test_only_pe_slots_keeps_a_job_on_one_host(cell_a):
    batch = read("".join((cell_a / f"config/sp-{name}.txt").read_text() for name in ("smp", "mpi")))
    assert rows(batch, "configuration", "object", "value", name="single_host") == [("smp", "true"), ("mpi", "false")]


def test_nothing_that_can_hold_a_secret_is_kept():
    batch = read(
        "#global:\nexecd_spool_dir /hunter2\nmailer /bin/hunter2\nprolog /p --token hunter2\n"
        "execd_params KEY=hunter2,SHARETREE_RESERVED_USAGE=true\nPASSWORD=hunter2\njsv_url script:/hunter2\n"
    )
    assert "hunter2" not in str([batch.frame(table).rows() for table in batch.tables])
    assert configuration(batch, "fairshare") == {("", "charge"): "allocated"}
    assert list(rejects(batch)) == [6]


def test_a_bad_value_is_rejected_and_the_rest_loads():
    batch = read("hostname n1\nload_scaling NONE\ncomplex_values slots=many,h_vmem=2g\nprocessors 4\n")
    assert rejects(batch) == {3: 'slots is "many", not an amount'}
    assert dict(rows(batch, "host_facts", "fact", "value")) == {"memory": 2e9, "processors": 4}
