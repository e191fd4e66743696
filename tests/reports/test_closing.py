"""Closed months, and what happens to them afterward."""

import random
import shutil
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal

import pytest

from serfboard.errors import SerfboardError
from serfboard.models.writer import committing
from serfboard.queries.billing.budgets import budgets
from serfboard.queries.billing.drafts import draft
from serfboard.queries.billing.pricing import NoRateError, Pricing
from serfboard.queries.billing.statement import ROUNDING
from serfboard.queries.selection import Selection
from serfboard.queries.usage.usage import usage
from serfboard.reports.billing import findings
from serfboard.reports.billing.closing import close_month, grant_credit, void_month, withdraw_credit
from serfboard.reports.billing.jobs import charged_runs
from serfboard.reports.billing.listings import closed_statement, credit_list
from serfboard.reports.caveats import caveats
from serfboard.store.undo import forget_sources, rename_cluster
from tests.reports.books import ADA, billing, close, lines_of, load_runs, rate, run, sacct, slurm_run, store_with
from tests.support import epoch, ingest, new_store, record, write

pytestmark = pytest.mark.usefixtures("unprinted")


@pytest.fixture(autouse=True)
def _without_caveats(monkeypatch):
    """Looking for gaps in the data is slow, and one test shows what comes of it."""
    monkeypatch.setattr(findings, "caveats", lambda *_: [])


@pytest.fixture(scope="module")
def closed_march(tmp_path_factory):
    store = store_with(tmp_path_factory.mktemp("march"), billing(), run(1, "2025-03-10", 10, slots=10))
    close(store, "2025-03")
    return store.folder.parent


@pytest.fixture
def march(closed_march, tmp_path):
    """100 core-hours at 0.02, closed."""
    return new_store(shutil.copytree(closed_march, tmp_path, dirs_exist_ok=True), billing())


def rename(store, old, new):
    with committing(store) as transaction:
        rename_cluster(transaction, old, new)


def test_closing_twice_changes_nothing(march):
    version = march.manifest().version
    with pytest.raises(SerfboardError, match="already closed by ada"):
        close(march, "2025-03")
    assert march.manifest().version == version


def test_a_month_can_be_closed_from_the_moment_it_ends(march):
    end = epoch("2025-05-01T00:00Z")
    with pytest.raises(SerfboardError, match="has not ended"):
        close_month(march, "2025-04", replace(ADA, time=end - 1))
    assert close_month(march, "2025-04", replace(ADA, time=end)).totals == {"EUR": 0}


def test_of_two_closings_at_once_only_one_counts(march):
    with pytest.raises(SerfboardError, match="someone else changed the books"):
        close_month(march, "2025-04", ADA, lambda *_: close(march, "2025-04"))
    assert closed_statement(march.snapshot(), "2025-04").edition == 1


def test_a_closing_lists_what_looks_wrong(tmp_path, monkeypatch):
    monkeypatch.setattr(findings, "caveats", caveats)
    lines = [
        run(1, "2025-02-10", 1),
        run(2, "2025-03-02", 1),
        "all.q:cut:short\n",
        run(3, "2025-03-20", 1, project="NONE"),
    ]
    found = "\n".join(
        close(
            store_with(tmp_path, billing(rate(1), rate(2, cluster="typo"), rate(3, resource="gpu_hour")), *lines),
            "2025-03",
        ).findings
    )
    assert "1 rejected line" in found
    assert "ends on 2025-03-20 01:00" in found
    assert "No run ended on default from 2025-03-02 01:00 to 2025-03-20 01:00" in found
    assert "Usage worth 1.00 EUR has no payer: user alder" in found
    assert "still open: 2025-02 (1 core-hours)" in found
    assert "the cluster typo" in found
    assert "A rate prices gpu_hour, but no charged run in 2025-03 states any" in found


def test_a_month_that_a_replaced_rate_skips_and_late_usage_with_no_payer_are_pointed_out(march, tmp_path):
    store = new_store(tmp_path, billing(rate(1, "2025-05-01")))
    load_runs(store, run(2, "2025-04-10", 7), run(3, "2025-03-12", 50, project="NONE"))
    found = "\n".join(close(store, "2025-05").findings)
    assert "still open: 2025-04 (7 core-hours)" in found
    assert "Late usage worth 1.00 EUR has no payer under the frozen terms of 2025-03" in found


def test_a_name_that_a_spreadsheet_changed_is_pointed_out(tmp_path):
    write(tmp_path / "payers.csv", "project,payer\n417,Lab\nTides,Oceans\nretired,Old")
    runs = [run(1, "2025-03-02", 1), run(2, "2025-03-02", 1, project="00417")]
    found = close(store_with(tmp_path, billing(more='payer = "payers.csv"'), *runs), "2025-03").findings
    assert [text for text in found if "mapping" in text] == [
        'The mapping names the project "417", but the logs spell it "00417".',
        'The mapping names the project "Tides", but the logs spell it "tides".',
    ]


def test_changed_settings_alter_nothing_and_a_late_record_takes_the_old_terms(march, tmp_path):
    changed = billing(
        rate(9), rate(9, resource="gpu_hour"), more='payer = "user"\noutcomes = ["failed"]', currency="USD"
    )
    store = new_store(tmp_path, changed, zone="Asia/Tokyo")
    assert lines_of(store, "2025-03") == ["tides usage 2025-03 100 0.02 2.00"]
    assert lines_of(store, "2025-04") == []
    load_runs(store, run(2, "2025-03-31T20:00", 3, slots=10, category="-l gpu=1"))
    assert lines_of(store, "2025-04", "payer kind quantity amount currency") == ["tides adjustment 30 0.60 EUR"]
    assert charged_runs(store.snapshot(), "2025-03").select("job_id", "late").rows() == [("1", False), ("2", True)]


def test_a_change_of_zone_neither_skips_nor_repeats_an_hour(tmp_path):
    close(store_with(tmp_path, billing(), run(1, "2025-03-31", 48)), "2025-03")
    for zone in ("Asia/Tokyo", "America/Chicago"):
        assert lines_of(new_store(tmp_path, billing(), zone), "2025-04", "kind quantity") == ["usage 24"]


def test_an_adjustment_goes_to_the_first_open_month_and_only_once(march):
    close(march, "2025-05")
    load_runs(march, run(2, "2025-03-20", 5), run(3, "2025-05-20", 7))
    assert lines_of(march, "2025-04") == ["tides adjustment 2025-03 5 0.02 0.10"]
    assert lines_of(march, "2025-06") == ["tides adjustment 2025-05 7 0.02 0.14"]
    close(march, "2025-04")
    assert lines_of(march, "2025-06") == ["tides adjustment 2025-05 7 0.02 0.14"]


def test_forgotten_usage_is_paid_back_and_the_closed_month_stays(march):
    with committing(march) as transaction:
        forget_sources(transaction, list(transaction.manifest.sources))
    assert lines_of(march, "2025-03") == ["tides usage 2025-03 100 0.02 2.00"]
    assert lines_of(march, "2025-04") == ["tides adjustment 2025-03 -100 0.02 -2.00"]
    assert any("paid back" in text for text in close(march, "2025-04").findings)


def test_renaming_and_merging_clusters_makes_no_adjustment(tmp_path):
    store = new_store(tmp_path, billing(rate(1, cluster="a"), rate(2, cluster="b"), more='payer = "cluster"'))
    load_runs(store, run(1, "2025-03-10", 1), cluster="a")
    load_runs(store, run(2, "2025-03-10", 1), cluster="b")
    close(store, "2025-03")
    rename(store, "a", "c")
    load_runs(store, run(3, "2025-03-11", 5), cluster="c")
    assert lines_of(store, "2025-04") == ["a adjustment 2025-03 5 1 5.00"]
    rename(store, "c", "b")
    assert lines_of(store, "2025-04") == ["a adjustment 2025-03 5 1 5.00"]
    # A late file that was loaded under a wrong name belongs to the cluster that it is then given to.
    load_runs(store, run(4, "2025-03-12", 7), cluster="oops")
    rename(store, "oops", "b")
    assert lines_of(store, "2025-04")[1:] == ["b adjustment 2025-03 7 2 14.00"]


def test_late_usage_that_had_no_rate_takes_todays_and_keeps_it(tmp_path):
    store = store_with(tmp_path, billing(rate(1, queue="all.q")), run(1, "2025-03-10", 1))
    close(store, "2025-03")
    load_runs(store, run(2, "2025-03-11", 2, queue="new.q"))
    with pytest.raises(NoRateError, match="2025-03 has usage with no rate"):
        draft(store.snapshot(), "2025-04")
    assert close(new_store(tmp_path, billing(rate(5))), "2025-04").totals == {"EUR": 10}
    assert lines_of(new_store(tmp_path, billing(rate(7))), "2025-05") == []


def test_a_voided_statement_stays_and_its_replacement_has_the_next_number(march, tmp_path):
    with pytest.raises(SerfboardError, match="--reason"):
        void_month(march, "2025-03", replace(ADA, reason=" "))
    void_month(march, "2025-03", ADA)
    store = new_store(tmp_path, billing(rate("0.01")))
    replacement, old = close(store, "2025-03"), closed_statement(store.snapshot(), "2025-03", 1)
    assert (replacement.number, replacement.totals) == ("2025-03/2", {"EUR": 1})
    assert (old.state, old.voided.reason, old.totals) == ("void", "a good reason", {"EUR": 2})


def test_a_replacement_does_not_bill_what_a_later_statement_already_has(march):
    load_runs(march, run(2, "2025-03-20", 50))
    close(march, "2025-04")
    void_month(march, "2025-03", ADA)
    assert lines_of(march, "2025-03", "kind amount") == ["usage 3.00", "adjustment -1.00"]
    close(march, "2025-03")
    assert lines_of(march, "2025-05") == []


def test_credits_together_cannot_exceed_the_charge(march):
    grant_credit(march, "2025-03", "tides", Decimal("1.5"), ADA)
    for payer, amount, message in [
        ("tides", "0.51", "give at most 0.50"),
        ("tides", "0.001", "at most 2 digits"),
        ("tides", "0", "more than 0"),
        ("tide", "0.10", 'did you mean "tides"'),
    ]:
        with pytest.raises(SerfboardError, match=message):
            grant_credit(march, "2025-03", payer, Decimal(amount), ADA)
    assert lines_of(march, "2025-03", "amount") == ["2.00"]
    assert lines_of(march, "2025-04", "kind usage_period amount note") == [
        "credit 2025-03 -1.50 no. 1, by ada: a good reason"
    ]
    assert not any("Credit" in text for text in close(march, "2025-04").findings)
    assert lines_of(march, "2025-05") == []
    withdraw_credit(march, 1, ADA)
    assert lines_of(march, "2025-05", "kind amount") == ["credit 1.50"]


def test_a_credit_shrinks_with_its_charge(tmp_path):
    write(tmp_path / "payers.csv", "project,payer\ntides,Oceans")
    store = store_with(tmp_path, billing(rate(1), more='payer = "payers.csv"'), run(1, "2025-03-10", 10))
    grant_credit(store, "2025-03", "Oceans", Decimal(8), ADA)
    store = new_store(tmp_path, billing(rate("0.5"), more='payer = "payers.csv"'))
    assert lines_of(store, "2025-03", "kind amount") == ["usage 5.00", "credit -5.00"]
    write(tmp_path / "payers.csv", "project,payer\ntides,Seas")
    statement = close(store, "2025-03")
    assert statement.totals == {"EUR": 5}
    assert any("Credit 1 for Oceans is cut from 8.00 to 0.00 EUR" in text for text in statement.findings)


def test_the_list_of_credits_says_what_statements_took_off(tmp_path):
    store = store_with(tmp_path, billing(rate(1)), run(1, "2025-03-10", 10))
    grant_credit(store, "2025-03", "tides", Decimal(8), ADA)
    assert credit_list(store.snapshot()).select("amount", "credited").rows() == [(8, None)]
    store = new_store(tmp_path, billing(rate("0.5")))
    close(store, "2025-03")
    assert credit_list(store.snapshot()).select("amount", "credited").rows() == [(8, 5)]
    withdraw_credit(store, 1, ADA)
    close(store, "2025-04")
    assert credit_list(store.snapshot()).select("amount", "credited").rows() == [(8, 0)]


def test_lines_rounded_apart_are_evened_out(tmp_path):
    store = store_with(tmp_path, billing(rate("0.004")), run(1, "2025-03-10", 1))
    close(store, "2025-03")
    load_runs(store, run(2, "2025-03-11", 1))
    assert lines_of(store, "2025-04", "resource amount") == ["core_hour 0.00", "rounding 0.01"]  # 0.008 in all


# Berlin's months, and a change of rate on the day that its clocks go forward.
EDGES = [epoch(at) for at in ("2025-03-01T00:00+01:00", "2025-03-30T00:00+01:00", "2025-04-01T00:00+02:00")]
EDGES += [epoch("2025-05-01T00:00+02:00")]
PRICES = ["0.0137", "0.0291", "0.0291"]
PAYERS = [f"project{number}" for number in range(12)]


@pytest.mark.parametrize("voided", ["2025-03", "2025-04"])
def test_statements_and_adjustments_equal_the_price_of_all_usage(tmp_path, voided):
    store = new_store(tmp_path, billing(rate(PRICES[0]), rate(PRICES[1], "2025-03-30")), "Europe/Berlin")
    draw, runs, statements = random.Random(voided), [], {}

    def owed(payer):
        for low, high, price in zip(EDGES, EDGES[1:], PRICES, strict=False):
            used = sum(n * max(0, min(end, high) - max(start, low)) for start, end, n, p in runs if p == payer)
            yield (used * Decimal(price) / 3600).quantize(Decimal("0.01"), ROUND_HALF_UP)

    for month in ("2025-03", "2025-04", "2025-05"):
        for payer in PAYERS * 5:
            start = draw.randint(EDGES[1] - 200_000, EDGES[2] + 50_000)
            runs.append((start, start + draw.randint(1, 300_000), draw.randint(1, 64), payer))
        arriving = list(enumerate(runs, 1))[-5 * len(PAYERS) :]
        load_runs(store, *(record(job, start, end, slots=n, project=p) for job, (start, end, n, p) in arriving))
        if month == "2025-05":
            void_month(store, voided, ADA)
            statements[voided] = close(store, voided)
        statements[month] = close(store, month)
        for payer in PAYERS if month > "2025-03" else ():
            billed = [line.amount for each in statements.values() for line in each.lines if line.payer == payer]
            assert sum(billed) == sum(owed(payer)), (month, payer)
    assert ROUNDING in {line.resource for each in statements.values() for line in each.lines}


@pytest.mark.parametrize(
    ("zone", "name"),
    [("Europe/Berlin", "2025-03"), ("America/Santiago", "2025-04"), ("Australia/Lord_Howe", "2025-10")],
)
def test_days_add_up_to_the_month_across_a_clock_change(tmp_path, zone, name):
    store, draw = new_store(tmp_path, billing(), zone), random.Random(zone)
    runs = [(draw.randint(-3 * 86400, 31 * 86400), draw.randint(1, 9 * 86400)) for _ in range(30)]
    month = store.settings.calendar.period(name)
    days = list(store.settings.calendar.split(month, "day"))
    # The first run covers every day. The others state less time than they span, which does not divide evenly.
    lines = [record(n, month.start + at, month.start + at + d, wall=d * 2 // 3) for n, (at, d) in enumerate(runs, 2)]
    load_runs(store, record(1, month.start - 5, month.end + 5, project="steady"), *lines)
    daily = Pricing(store.snapshot(), [name], [day.start for day in days]).rows(name)
    assert daily["seconds"].sum() == sum(line.seconds for line in draft(store.snapshot(), name).lines)
    steady = daily.filter(payer="steady").sort("since")["seconds"].to_list()
    assert steady == [day.end - day.start for day in days]
    assert len(set(steady)) == 2


BY_FACULTY = '[directory]\nfile = "people.csv"\n' + billing(rate(1), more='payer = "faculty"')


def test_renaming_a_cluster_only_in_case_moves_no_payer(tmp_path):
    write(tmp_path / "people.csv", "user,cluster,faculty\nann,HPC,Science\n")
    store = store_with(tmp_path, BY_FACULTY, sacct(slurm_run(1, "2025-03-10", 10, user="ann")), cluster="HPC")
    close(store, "2025-03")
    rename(store, "HPC", "hpc")
    assert lines_of(store, "2025-03") == ["Science usage 2025-03 10 1 10.00"]
    assert lines_of(store, "2025-04") == []


def test_forgetting_a_namesake_moves_no_payer(tmp_path):
    write(tmp_path / "people.csv", "user,faculty\nsam,Arts\nkim,Science\n")
    store = store_with(tmp_path, BY_FACULTY, sacct(slurm_run(1, "2025-01-10", 4, user="sam")), cluster="old")
    old = list(store.snapshot().manifest.sources)
    load_runs(store, sacct(slurm_run(2, "2025-03-10", 3, user="Sam")), cluster="new")
    close(store, "2025-03")
    with committing(store) as transaction:
        forget_sources(transaction, old)
    load_runs(store, sacct(slurm_run(3, "2025-03-11", 2, user="Kim")), cluster="new")
    assert lines_of(store, "2025-03") == ["(unmapped) usage 2025-03 3 1 3.00"]
    assert lines_of(store, "2025-04") == ["Science adjustment 2025-03 2 1 2.00"]


def test_usage_and_bills_agree_on_names_with_other_accents_or_spaces(tmp_path):
    write(tmp_path / "people.csv", "project,faculty\nzo\u00eb,Science\nr\u00e9,Science\nsea ice,Oceans\n")
    hours = {"zoe\u0308": 1, "r\u00e9": 2, "re\u0301": 4, "sea  ice": 8}
    runs = [slurm_run(used, "2025-03-10", used, account=name) for name, used in hours.items()]
    store = store_with(tmp_path, BY_FACULTY, sacct(*runs))
    assert lines_of(store, "2025-03", "payer quantity") == ["Oceans 8", f"Science {1 + 2 + 4}"]
    used = usage(store.snapshot(), Selection(by=("faculty",), measures=("core_hours",)))
    assert dict(used.rows()) == {"Oceans": 8, "Science": 1 + 2 + 4}


def test_a_dump_that_is_written_anew_makes_late_only_what_is_new_or_corrected(tmp_path):
    store, same = new_store(tmp_path, billing(rate(1))), slurm_run(1, "2025-03-10", 8)
    ingest(store, write(tmp_path / "dump", sacct(slurm_run(2, "2025-03-11", 3), same)))
    close(store, "2025-03")
    ingest(store, write(tmp_path / "dump", sacct(slurm_run(3, "2025-03-12", 1), same, slurm_run(2, "2025-03-11", 5))))
    assert lines_of(store, "2025-04", "kind quantity") == [f"adjustment {1 + 5 - 3}"]
    late = dict(charged_runs(store.snapshot(), "2025-03").select("job_id", "late").rows())
    assert late == {"1": False, "2": True, "3": True}


def test_a_merged_clusters_dump_that_is_written_anew_keeps_its_rate(tmp_path):
    store, same = new_store(tmp_path, billing(rate(1), rate(5, cluster="b"))), slurm_run(2, "2025-03-11", 10)
    ingest(store, write(tmp_path / "a", sacct(slurm_run(1, "2025-03-10", 1))), cluster="a")
    ingest(store, write(tmp_path / "b", sacct(same)), cluster="b")
    close(store, "2025-03")
    rename(store, "b", "a")
    ingest(store, write(tmp_path / "b", sacct(slurm_run(3, "2025-03-12", 2), same)), cluster="a")
    assert lines_of(store, "2025-04") == [f"tides adjustment 2025-03 2 5 {2 * 5}.00"]


def test_a_budget_counts_the_hours_that_a_change_of_zone_gave_to_the_next_statement(tmp_path):
    budget = '[[billing.budget]]\npayer = "tides"\namount = 100\nperiod = "2025-03"\n'
    settings = billing(rate(2)) + budget + budget + 'unit = "core_hour"\n'
    close(store_with(tmp_path, settings, run(1, "2025-03-31T12:00", 24)), "2025-03")
    # New York's March ends at 04:00 UTC.
    used = budgets(new_store(tmp_path, settings, "America/New_York").snapshot())["used"]
    assert used.to_list() == [(12 + 4) * 2, 12 + 4]


def test_a_void_month_whose_rate_was_replaced_is_found_to_be_open(march, tmp_path):
    void_month(march, "2025-03", ADA)
    found = close(new_store(tmp_path, billing(rate(1, "2025-04-01"))), "2025-04").findings
    assert any(f"still open: 2025-03 ({10 * 10} core-hours)" in text for text in found)


def test_late_usage_with_no_rate_in_a_former_currency_is_billed_after_a_void(tmp_path):
    close(store_with(tmp_path, billing(rate(1, queue="all.q")), run(1, "2025-03-10", 1)), "2025-03")
    store = store_with(tmp_path, billing(rate(3), currency="USD"), run(2, "2025-03-11", 2, queue="new.q"))
    with pytest.raises(NoRateError, match="closed in EUR, so no rate in USD can apply"):
        draft(store.snapshot(), "2025-04")
    void_month(store, "2025-03", ADA)
    assert close(store, "2025-03").totals == {"USD": (1 + 2) * 3}
