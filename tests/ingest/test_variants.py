"""Files as people bring them give what the clean file gives, or a message that names the cause."""

import codecs
import csv
import gzip
import io
import os
import subprocess
import sys
import tarfile
import zipfile
from functools import cache
from zoneinfo import ZoneInfo

import pytest
import zstandard

from serfboard.errors import SettingsError, SourceError
from serfboard.ingest.files import chunks, decompression
from serfboard.ingest.formats import FORMATS, recognize
from serfboard.periods import Calendar
from serfboard.queries.billing.payers import read_payers
from serfboard.settings import load_settings
from serfboard.text import clean_lines, decode_text
from tests.ingest.samples import SAMPLES, TEXTS, outcome, steps_of
from tests.support import ingest, new_store, one

ENCODINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big end first": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
}
# Each has several faults, since reading every format with each one apart would take minutes.
JOURNEYS = {
    "below a prompt": lambda text: f"[ana@login ~]$ cat x | more\n{text}".encode(),
    "from Windows": lambda text: ("\n" + text.replace("\n", "\n\n").rstrip("\n")).replace("\n", "\r\n").encode(),
    "joined after a crash": lambda text: text.encode("utf-8-sig") + b"\0" * 100 + text.encode("utf-8-sig"),
}
# The same cycles again are further cycles, and a tree cannot hold a name twice.
NOT_JOINED = ("events", "gridengine-schedule", "pbs-resource-group")


@cache
def clean(name):
    return outcome(SAMPLES[name])


def test_each_format_has_a_sample_that_is_known_as_it():
    assert {name: recognize(data).name for name, data in SAMPLES.items()} == {n: n.partition(".")[0] for n in SAMPLES}
    assert FORMATS.keys() <= SAMPLES.keys()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_encoding_does_not_change_the_text(encoding):
    text = "user|name\nzoë|l’été à 5 €\n"
    assert decode_text(ENCODINGS[encoding](text)) == text


@pytest.mark.parametrize("encoding", ["UTF-16", "UTF-16, big end first"])
def test_a_dump_that_powershell_saved_gives_the_same_totals(encoding, tmp_path):
    (dump := tmp_path / "dump").write_bytes(
        ENCODINGS[encoding](f"{'|'.join(HEADER)}\n7|zoë|1741590000|1741590060|2|a\n")
    )
    ingest(store := new_store(tmp_path), dump)
    usage = one(store, "usage", by="user")
    assert (usage["user"], usage["core_seconds"]) == ("zoë", 2 * 60)


def test_a_fault_is_found_wherever_it_stands_in_a_chunk():
    lines = b"a line\n" * 100_000
    assert clean_lines(lines + b"b\r\n\0") == lines + b"b\n"


def test_names_stay_the_same_and_apart_in_a_log_of_mixed_encodings():
    names = ["zoë", "zoé", "zo€", "zo\xa0e", "zo e"]
    lines = [b"%s|%s\n" % (name.encode(), name.encode("cp1252")) for name in names]
    assert clean_lines(b"".join(lines)).decode() == "".join(f"{name}|{name}\n" for name in names)
    assert len({clean_lines(b"zo%c|\n" % byte) for byte in range(128, 256)}) == 128


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_gives_the_same_rows_however_it_came(name):
    assert clean(name)
    assert "rejects" not in clean(name)
    for journey, change in JOURNEYS.items():
        if not (journey == "joined after a crash" and name in NOT_JOINED):
            found = outcome(change(SAMPLES[name].decode()))
            assert all("ana@login" in text or "not kept" in text or "'…'" in text for text in found.pop("rejects", ()))
            assert found == clean(name), journey


def saved(rows, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue().encode("utf-8-sig")


def as_cells(rows):
    """As a spreadsheet shows a table that it split at commas only."""
    cells = ["|".join(row).split(",") for row in rows]
    return [row + [""] * (max(map(len, cells)) - len(row)) for row in cells]


SPREADSHEETS = {
    "commas": saved,
    "semicolons, all quoted": lambda rows: saved(rows, delimiter=";", quoting=csv.QUOTE_ALL),
    "lower case, with tabs": lambda rows: saved([[name.lower() for name in rows[0]], *rows[1:]], delimiter="\t"),
    "reversed, with an empty row": lambda rows: saved([*(row[::-1] for row in rows), [""] * len(rows[0])]),
}
OF_SACCT = {
    "step 0 as a number": lambda rows: saved([[cell.removesuffix(".0") for cell in row] for row in rows]),
    "one cell to a line": lambda rows: saved([["|".join(row)] for row in rows], quoting=csv.QUOTE_ALL),
    "never split at its pipes": lambda rows: saved(as_cells(rows)),
    "padded by a terminal": lambda rows: "".join("|".join(row).ljust(500) + "\n" for row in rows).encode(),
}


def table(name):
    return [line.split("|") for line in SAMPLES[name].decode().splitlines()]


@pytest.mark.parametrize("way", SPREADSHEETS)
@pytest.mark.parametrize("name", ["slurm-sacct", "slurm-sshare", "slurm-events"])
def test_a_table_is_the_same_after_a_spreadsheet(name, way):
    assert outcome(SPREADSHEETS[way](table(name))) == clean(name)


@pytest.mark.parametrize("way", OF_SACCT)
def test_a_dump_keeps_its_runs_after_a_spreadsheet(way):
    assert outcome(OF_SACCT[way](table("slurm-sacct")))["runs"] == clean("slurm-sacct")["runs"]


def test_a_dump_with_no_header_is_the_same_with_closing_delimiters_and_an_empty_row():
    dump = SAMPLES["slurm-sacct.xdmod"].replace(b"\n", b"|\n") + b"|" * 26 + b"\n"
    assert outcome(dump) == clean("slurm-sacct.xdmod")


def test_a_listing_is_the_same_with_blanks_in_its_headings_and_decimal_counts():
    header, *rows = table("slurm-squeue")
    for row in rows:
        row[header.index("CPUS")] += ".0"
    assert outcome(saved([[name.replace("_", " ") for name in header], *rows])) == clean("slurm-squeue")


@pytest.mark.parametrize(
    ("name", "totals"),
    [
        ("slurm-sshare", "Total|||3.500990|82916|2.168185|5.037077|3.166666|||"),
        ("slurm-associations", "Total||243"),
        ("slurm-qos", "Total|100|3.250000|"),
        ("slurm-sinfo", "Total|||32||128000||||"),
        ("gridengine-qhost", "Total 96 1.5G"),
        ("maui-diagnose-f", "Total 100.00 20.00 100.00 100.00"),
    ],
)
def test_a_row_of_totals_changes_nothing(name, totals):
    assert outcome(SAMPLES[name] + f"{totals}\n".encode()) == clean(name)


def test_a_stray_line_in_a_share_tree_costs_only_itself():
    found = outcome(SAMPLES["slurm-sshare"] + b"Gesamt|||3.5|82916||||||\n")
    assert "is under no account" in found.pop("rejects").pop()
    assert found == clean("slurm-sshare")


HEADER = ["JobID", "User", "Start", "End", "NCPUS", "JobName"]


def names_in(data):
    (step,) = steps_of(data)
    return [name for batch in (step.settled, step.provisional) for name in batch.frame("runs")["name"]]


def test_quotes_hold_a_name_together_and_never_two_jobs():
    names = ['a,b "c"', "two\nlines", "last"]
    rows = [[str(job), "ana", "1741590000", "1741590060", "2", name] for job, name in enumerate(names, 1)]
    assert names_in(saved([HEADER, *rows])) == names
    unquoted = ";".join(HEADER) + '\n1;ana;1741590000;1741590060;2;"a\n2;ana;1741590000;1741590060;2;b"\n'
    assert names_in(unquoted.encode()) == ['"a', 'b"']


def test_a_date_that_a_spreadsheet_rewrote_is_rejected_by_name():
    (reject,) = outcome(saved([HEADER, ["1", "ana", "03/04/2025 8:00", "03/04/2025 9:00", "2", "a"]]))["rejects"]
    assert 'Start is "03/04/2025 8:00", not a time' in reject


def test_an_archive_is_refused_for_what_it_is():
    log = SAMPLES["gridengine-accounting"]
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("accounting")).size = len(log)
        archive.addfile(member, io.BytesIO(log))
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("accounting", log)
    causes = {"tar archive": tar.getvalue(), "zip archive": zipped.getvalue(), "packed twice": gzip.compress(log)}
    causes |= {"carriage returns": log.replace(b"\n", b"\r"), "end in carriage": log.replace(b"\n", b"\r\r")}
    for cause, data in (causes | {"NUL bytes": bytes(1 << 16) + log, "RTF": b"{\\rtf1\n" + log}).items():
        with pytest.raises(SourceError, match=cause):
            steps_of(data)


def test_a_line_past_the_limit_is_rejected_and_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(chunks, "LONGEST_LINE", 1 << 17)
    found = outcome(SAMPLES["lsf-acct"] + b"x" * (1 << 19) + b"\n")
    assert "is longer than" in found.pop("rejects").pop()
    assert found == clean("lsf-acct")


def test_a_flood_of_empty_lines_is_refused():
    with pytest.raises(SourceError, match="all but empty"):
        steps_of(SAMPLES["gridengine-accounting"] + b"\n" * (2 << 20))


def test_a_file_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(decompression, "CHECKED_FROM", 1 << 20)
    (tmp_path / "log").write_bytes(zstandard.compress(b"x" * (16 << 20)))
    with pytest.raises(SourceError, match="over 20,000 times"), decompression.open_stream(tmp_path / "log") as stream:
        stream.checksum(16 << 20)


def test_any_file_name_loads_in_any_locale(tmp_path):
    folder, store = tmp_path / "logs [1] *", new_store(tmp_path / "store [a]")
    folder.mkdir()
    for job, name in enumerate([b"-a b", b"caf\xe9", "日本".encode(), b"a\nb", b"{0}%s'.gz"], 1):
        row = f"{job}|zoë|1741590000|1741590060|2|a"
        (folder / os.fsdecode(name)).write_bytes(f"{'|'.join(HEADER)}\n{row}\nbad|zoë|||1|\n".encode("latin-1"))
    command = [f"{os.path.dirname(sys.executable)}/serfboard", "ingest", folder, "--store", store.folder]  # noqa: PTH120
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(command, env=os.environ | ascii_only, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    usage = one(store, "usage", by="user")
    assert (usage["user"], usage["core_seconds"]) == ("zoë", 5 * 60 * 2)


def test_a_dump_in_another_zone_than_its_twin_is_pointed_out(tmp_path):
    store, dump = new_store(tmp_path), SAMPLES["slurm-sacct"]
    notes = []
    for number, zone in enumerate(["UTC", "UTC", "Asia/Kolkata"]):
        (file := tmp_path / f"dump{number}").write_bytes(b"\n" * number + dump)
        notes.append(" ".join(ingest(store, file, timezone=ZoneInfo(zone)).files[0].notes))
    assert ["with times 5.5 h later" in note for note in notes] == [False, False, True]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_settings_and_payers_are_the_same_in_any_encoding(tmp_path, encoding):
    (tmp_path / "s").write_bytes(ENCODINGS[encoding]('\n[[source]]\npath = "/a"\ncluster = "zoë"'))
    assert load_settings(tmp_path / "s").source[0].cluster == "zoë"
    (tmp_path / "p").write_bytes(ENCODINGS[encoding]("$ cat p\n\nPAYER;Project\nL’Océan;a\nPAYER;Project\nB\xa0C;b"))
    rules = read_payers(tmp_path / "p", Calendar(ZoneInfo("UTC")))
    assert [(rule.match["project"], rule.value) for rule in rules] == [("a", "L’Océan"), ("b", "B C")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("timezone = “UTC”", "straight quotes"), ('timezone\xa0= "UTC"', "plain spaces"), ("a = " + "[" * 5000, "nested")],
    ids=["curly", "no-break", "deep"],
)
def test_settings_that_cannot_be_read_name_the_cause(tmp_path, text, cause):
    (tmp_path / "s").write_bytes(text.encode())
    with pytest.raises(SettingsError, match=cause):
        load_settings(tmp_path / "s")
