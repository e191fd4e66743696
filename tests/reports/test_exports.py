import csv
import io
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from serfboard.errors import SerfboardError
from serfboard.files import write_file
from serfboard.queries.selection import Selection
from serfboard.queries.views import VIEWS
from serfboard.reports import spreadsheets
from serfboard.reports.exports import FORMATS, write_export
from tests.support import CASES, ROOT, expected, loaded_store

NAMES = expected("names-in-a-spreadsheet")["spreadsheet_export"]["text_cells"]


def exported(batches, format):
    write_export(batches, format, out := io.BytesIO())
    return out.getvalue()


def cells(content, encoding, **dialect):
    return [cell for row in csv.reader(io.StringIO(content.decode(encoding), newline=""), **dialect) for cell in row]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    store = loaded_store(tmp_path_factory.mktemp("names"), CASES / "names-in-a-spreadsheet/accounting")
    return VIEWS["runs"].frame(store.snapshot(), Selection())


def test_csv_gives_names_back_unchanged_with_no_byte_order_mark(runs):
    content = exported([runs], "csv")
    assert content.startswith(b"cluster,job_id,")
    assert set(NAMES) <= set(cells(content, "utf-8"))


def test_csv_has_utc_times_plain_decimals_and_empty_for_unknown():
    frame = pl.DataFrame(
        {"t": [datetime(2026, 3, 14, 9, tzinfo=UTC), None], "x": [1e21, 1e-7], "y": [2.0, float("nan")]}
    )
    assert exported([frame], "csv") == b"t,x,y\r\n2026-03-14T09:00:00Z,1000000000000000000000,2\r\n,0.0000001,\r\n"


def test_excel_csv_keeps_accents_and_zeros_and_holds_no_formula(runs):
    content = exported([runs], "excel-csv")
    assert content.startswith(b"\xef\xbb\xbf")
    assert {"'=1+2", "marées", 'fit,"b"', "'00417"} <= set(cells(content, "utf-8-sig"))


def test_excel_csv_keeps_the_zeros_of_a_name_with_a_point():
    content = exported([pl.DataFrame({"payer": ["4711.1", "4711.10", "04711.1", "0.5"]})], "excel-csv")
    assert cells(content, "utf-8-sig")[1:] == ["4711.1", "'4711.10", "'04711.1", "0.5"]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_text_starts_a_formula_whichever_separator_the_spreadsheet_expects(delimiter):
    frame = pl.DataFrame(
        {"n": -1, "=name": ["=1", "+1", "-1", "@A1", " =1", "\t=1", "a;=1", 'a;"=1', "a\n=1", "a\t=1"]}
    )
    found = cells(exported([frame], "excel-csv"), "utf-8-sig", delimiter=delimiter)
    assert [cell for cell in found if cell.lstrip().startswith(tuple("=+@"))] == []
    assert delimiter != "," or found.count("-1") == frame.height


def test_a_workbook_holds_names_as_text_and_figures_as_numbers(runs):
    markup = "<r><t>x</t>&</r>"
    sheet = openpyxl.load_workbook(io.BytesIO(exported([runs.with_columns(pe=pl.lit(markup))], "xlsx"))).active
    found = {cell.value: cell.data_type for row in sheet.iter_rows() for cell in row}
    assert {found[name] for name in [*NAMES, f"{markup} "]} == {"s"}
    assert (found[3600], found[datetime(2025, 3, 10, 8)]) == ("n", "d")  # noqa: DTZ001
    assert "f" not in found.values()


@pytest.mark.parametrize("format", ["xlsx", "excel-csv"])
def test_what_is_too_long_for_a_cell_is_folded_or_marked_as_cut(tmp_path, format):
    store = loaded_store(tmp_path, CASES / "cell-too-long/sacct.psv")
    run = VIEWS["runs"].frame(store.snapshot(), Selection()).select("hosts", name=pl.lit("x" * 40_000))
    content = exported([run], format)
    if format == "xlsx":
        hosts, name = list(openpyxl.load_workbook(io.BytesIO(content)).active.values)[1]
    else:
        hosts, name = cells(content, "utf-8-sig")[2:]
    assert (hosts, len(name), "cut to fit a cell" in name) == ("nid[000001-004000]", 32_767, True)


def test_a_table_too_long_for_a_sheet_goes_on_in_the_next(monkeypatch):
    monkeypatch.setattr(spreadsheets, "SHEET_ROWS", 3)
    book = openpyxl.load_workbook(io.BytesIO(exported([pl.DataFrame({"n": [1, 2, 3]})], "xlsx")))
    assert [list(sheet.values) for sheet in book] == [[("n",), (1,), (2,)], [("n",), (3,)]]


READERS = {
    "csv": lambda content: pl.read_csv(content).height,
    "excel-csv": lambda content: pl.read_csv(content).height,
    "json": lambda content: len(json.loads(content)),
    "parquet": lambda content: pl.read_parquet(content).height,
    "xlsx": lambda content: openpyxl.load_workbook(io.BytesIO(content)).active.max_row - 1,
}


@pytest.mark.parametrize("format", FORMATS)
def test_batches_make_one_file_even_if_some_or_all_are_empty(runs, format):
    assert READERS[format](exported([runs.clear(), runs, runs.clear(), runs], format)) == 4
    assert READERS[format](exported([runs.clear()], format)) == 0


def test_every_view_has_the_documented_columns_in_order_and_exports_in_every_format(cell_store):
    manual = (ROOT / "docs/views.md").read_text(encoding="utf-8")
    documented = dict(re.findall(r"(?m)^\| `(\w+)` \|[^|]+\| `([\w ]+)` \|$", manual))
    frames = {name: view.frame(cell_store.snapshot(), Selection()).head(10) for name, view in VIEWS.items()}
    assert {name: " ".join(frame.columns) for name, frame in frames.items()} == documented
    for name, frame in frames.items():
        assert {READERS[format](exported([frame], format)) for format in FORMATS} == {frame.height}, name


def test_an_export_that_fails_leaves_the_old_file(tmp_path, runs):
    def failing():
        yield runs
        raise KeyboardInterrupt

    (tmp_path / "usage.csv").write_text("last month")
    with pytest.raises(KeyboardInterrupt):
        write_file(tmp_path / "usage.csv", lambda out: write_export(failing(), "csv", out))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["last month"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_is_named_in_every_format(format):
    frame = pl.DataFrame({"n": range(2000)})
    with pytest.raises(SerfboardError, match="No space left on device"):
        write_file(Path("/dev/full"), lambda out: write_export([frame], format, out))


def test_a_table_shows_control_characters_as_marks():
    assert (
        exported([pl.DataFrame({"name": ["a\x1b[2J"], "n": [12.0]})], "table").decode() == "name    n\na\ufffd[2J  12\n"
    )
