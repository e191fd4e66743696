import pytest

from tests.ingest.reading import read, rejects, rows
from tests.support import loaded_store, view, write

OLD = (
    "$ qhost\n"
    "HOSTNAME                ARCH         NCPU  LOAD  MEMTOT  MEMUSE  SWAPTO  SWAPUS\n"
    "-------------------------------------------------------------------------------\n"
    "global                  -               -     -       -       -       -       -\n"
    "n1                      lx24-amd64     16  3.10   62.0G    4.0G    2.0G     0.0\n"
    "n2                      lx24-amd64     16     -   62.0G       -    2.0G       -\n"
)


@pytest.mark.parametrize("name", ["qhost-q.txt", "qhost-q-F-j.txt"])
def test_queues_give_slots_and_states(listings, tmp_path, name):
    store = loaded_store(tmp_path, listings / name)
    assert [(host["cores"], host["state"]) for host in view(store, "hosts")] == [(4, "up"), (8, "up"), (8, "disabled")]
    assert view(store, "rejects") == []


def test_what_is_left_of_a_consumable_is_no_capacity(cell_a, listings):
    for path in (cell_a / "config/qhost.xml", listings / "qhost-q-F-j.txt"):
        facts = rows(read(path.read_text()), "host_facts", "fact", "queue")
        assert {fact for fact, queue in facts if queue is None} == {"processors", "installed_memory", "listed"}


def test_xml_gives_the_slots_that_qconf_does(cell_a):
    batch = read((cell_a / "config/qhost.xml").read_text())
    slots = rows(batch, "host_facts", "host", "value", queue="all.q", fact="cores")
    assert slots == [("node01", 4), *((f"node0{n}", 8) for n in range(2, 7))]


def test_a_host_with_no_load_is_down(tmp_path):
    hosts = view(loaded_store(tmp_path, write(tmp_path / "qhost", OLD)), "hosts")
    assert [(host["cores"], host["memory_bytes"], host["state"]) for host in hosts] == [
        (16, 62 * 2**30, "up"),
        (16, 62 * 2**30, "down"),
    ]


def test_a_logged_recovery_ends_the_outage_that_a_listing_showed(tmp_path):
    listing = write(tmp_path / "qhost-1700000000", OLD)
    log = write(
        tmp_path / "reporting", *(f"{t}:queue:all.q:n2:{t}:{s}\n" for t, s in ((1699999000, "u"), (1700000500, "")))
    )
    outages = view(loaded_store(tmp_path, listing, log), "outages")
    assert [(outage["host"], outage["start"], outage["end"]) for outage in outages] == [("n2", 1699999000, 1700000500)]


def test_the_queues_of_a_damaged_line_go_to_no_other_host():
    batch = read(OLD + "n3 lx24-amd64 16\n   all.q BIP 0/64\nn4 lx24-amd64 8 0.1 8G 1G 0 0\n   all.q BIP 2/8 au\n")
    assert list(rejects(batch)) == [7, 8]
    assert rows(batch, "host_facts", "host", "value", "text", queue="all.q") == [
        ("n4", 8, "slots"),
        ("n4", None, "down"),
    ]
