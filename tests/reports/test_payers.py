"""The mapping of projects and users to payers, as spreadsheets save it."""

from zoneinfo import ZoneInfo

import pytest

from serfboard.errors import SettingsError
from serfboard.periods import Calendar
from serfboard.queries.billing.payers import read_payers
from serfboard.queries.directory.rules import Rule
from tests.support import epoch

PLAIN = "project,payer,from,until\nmarées,Océans,2025-03-14,2025-12-31\n00417,Lab,,\n"
RULES = [
    Rule({"project": "marées"}, "Océans", epoch("2025-03-14T00:00+01:00"), epoch("2026-01-01T00:00+01:00")),
    Rule({"project": "00417"}, "Lab"),
]


def read(tmp_path, content, date_order=None):
    (tmp_path / "payers.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_payers(tmp_path / "payers.csv", Calendar(ZoneInfo("Europe/Berlin")), date_order)


SAVED_AS = {
    "plain": PLAIN,
    "byte-order mark": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "latin-1": PLAIN.replace(",", ";").encode("latin-1"),
    "old mac": PLAIN.replace("\n", "\r"),
    "title and blank rows": "sep=;\nPayers, 2025;;;\n;;;\n" + PLAIN.replace(",", ";").replace("\n", "\n;;;\n\n"),
    "other order": 'To,Notes, PAYER ,"Project",Valid_From\n2025-12-31,"a,\nb",Océans,marées,2025-03-14\n,,Lab,00417',
    "decomposed accents": PLAIN.replace("é", "e\u0301"),
    "german dates": PLAIN.replace("2025-03-14", "14.03.2025").replace("2025-12-31", "31.12.2025 00:00"),
    "american dates": PLAIN.replace("2025-03-14", "3/14/2025").replace("2025-12-31", '"Dec 31, 2025"'),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_rules(tmp_path, form):
    assert read(tmp_path, SAVED_AS[form]) == RULES


@pytest.mark.parametrize(("order", "day"), [("dmy", "2025-02-01"), ("mdy", "2025-01-02")])
def test_the_settings_can_say_which_number_is_the_day(tmp_path, order, day):
    (rule,) = read(tmp_path, "user,payer,from\nalder,Lab,01/02/25", order)
    assert rule.start == epoch(f"{day}T00:00+01:00")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "user,payer,from\n\na,A,01/02/2025",
            'payers.csv:3: "01/02/2025" can be read in more than one way.*date_order',
        ),
        ("user,payer,from\na,A,45730", 'payers.csv:2: "45730" is not a date'),
        ("user,payer,from\na,A,2025-02-30", "is not a date"),
        ("user,payer,from,until\na,A,2025-03-01,2025-02-01", "is before from"),
        ("user,payer\na,A\na,B", "payers.csv:3: line 2 also maps a"),
        ("user,payer\na,", "names no payer"),
        ("user,payer\n,A", "names no user"),
        ("user,payer\na,Smith, Jones", "more cells than the header"),
        ('user,payer\na,"A\nb,B\n', "check the quotes"),
        ("user,payer,untill\na,A,", 'did you mean "until"'),
        ("project,Username,payer\ntides,alder,A", 'did you mean "user"'),
        ("user,payer,ab\na,A,2025-03-01", 'the column "ab" holds a date'),
        ("user,payer,from,bis\na,A,,2025-03-01", 'the column "bis" holds a date'),
        ("user,payer,ab\na,A,15-Mar-2025", 'the column "ab" holds a date'),
        ("user,payer,Valid through\na,A,2025-03-15 00:00:00", 'the column "valid_through" holds a date'),
        ("user,cost center\na,A", "found no header row"),
        (b"PK\x03\x04", "this is a workbook"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(tmp_path, content, message):
    with pytest.raises(SettingsError, match=message):
        read(tmp_path, content)
