from tests.ingest.reading import read, rejects, rows
from tests.support import epoch, loaded_store, one

HEADER = "ar-id   name       owner        state start at             end at               duration\n" + "-" * 90 + "\n"


def test_text_and_xml_agree_at_every_snapshot(cell_a):
    columns, seen = ("reservation_id", "user", "state", "start", "end"), set()
    for folder in (cell_a / "snapshots").iterdir():
        if text := (folder / "qrstat.txt").read_text():
            listed = rows(read(text), "advance_reservations", *columns)
            assert listed == rows(read((folder / "qrstat.xml").read_text()), "advance_reservations", *columns)
            seen.update(listed)
    assert ("1", "bodhi", "error", epoch("2026-12-25T11:50:05Z"), epoch("2026-12-25T11:52:15Z")) in seen


def test_the_whole_name_beats_the_cut_one(listings, tmp_path):
    found = one(loaded_store(tmp_path, listings / "qrstat-ar.xml", listings / "qrstat.txt"), "advance_reservations")
    assert (found["name"], found["host"], found["cores"]) == ("maintenance_window", "node01", 4)
    assert found["end"] - found["start"] == 600


def test_a_bad_line_is_rejected_and_a_nameless_reservation_loads():
    batch = read(
        HEADER
        + "      7            ada          r     07/01/2026 12:00:00  07/01/2026 13:00:00  01:00:00\n"
        + "       reserved queue all.q@n1 is disabled\n"
        + "      8 late       ada          w     13/45/2026 12:00:00  07/01/2026 13:00:00  01:00:00\n"
        + "      9 cut        ada\n",
        "Europe/Berlin",
    )
    assert rows(batch, "advance_reservations", "name", "user", "state", "start") == [
        (None, "ada", "active", epoch("2026-07-01T10:00:00Z"))
    ]
    assert list(rejects(batch)) == [5, 6]
