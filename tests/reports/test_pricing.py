"""Rates, payers and outcomes in an open month."""

from decimal import Decimal

import pytest

from serfboard.errors import SerfboardError, SettingsError
from serfboard.queries.billing.budgets import budgets
from serfboard.queries.billing.drafts import draft
from serfboard.queries.billing.pricing import NoRateError
from serfboard.reports.billing.bridge import bridge
from serfboard.reports.billing.jobs import charged_runs
from serfboard.settings.billing import BillingSettings
from serfboard.store.tables import OUTCOMES
from tests.reports.books import billing, lines_of, load_runs, rate, run, store_with
from tests.support import epoch, ingest, new_store, write


def test_a_run_across_the_sites_month_end_is_split(tmp_path):
    # April begins at 22:00 UTC in Berlin: 2 of the 5 hours lie before.
    store = store_with(tmp_path, billing(), run(1, "2025-03-31T20:00", 5, slots=10), zone="Europe/Berlin")
    assert lines_of(store, "2025-03") == ["tides usage 2025-03 20 0.02 0.40"]
    assert lines_of(store, "2025-04") == ["tides usage 2025-04 30 0.02 0.60"]


def test_the_narrowest_rate_wins_even_if_it_is_older(tmp_path):
    rates = [rate(1, "2025-02-01"), rate(2, cluster="b"), rate(3, queue="gpu.q"), rate(4, cluster="b", queue="big.q")]
    store = new_store(tmp_path, billing(*rates, more='payer = "cluster"'))
    for first, cluster in ((1, "a"), (11, "b")):
        queues = enumerate(["all.q", "gpu.q", "big.q"], first)
        load_runs(store, *(run(job, "2025-03-10", 1, queue=queue) for job, queue in queues), cluster=cluster)
    assert lines_of(store, "2025-03", "payer quantity price") == ["a 2 1", "a 1 3", "b 1 2", "b 1 3", "b 1 4"]


def test_gpus_and_memory_are_billed_only_once_they_have_a_rate(tmp_path):
    store = store_with(tmp_path, billing(), run(1, "2025-03-10", 3, category="-l gpu=2,h_vmem=8G"))
    assert lines_of(store, "2025-03", "resource amount") == ["core_hour 0.06"]
    rates = [rate("0.02"), rate("0.5", resource="gpu_hour"), rate("0.01", resource="memory_gb_hour")]
    store = new_store(tmp_path, billing(*rates))
    assert lines_of(store, "2025-03", "resource amount") == ["core_hour 0.06", "gpu_hour 3.00", "memory_gb_hour 0.24"]


def test_usage_with_no_rate_is_an_error_that_names_it(tmp_path):
    settings = billing(rate(1, queue="all.q"), rate(2, "2025-03-16", queue="big.q"))
    store = store_with(tmp_path, settings, run(1, "2025-03-10", 1, queue="big.q"), cluster="alpha")
    with pytest.raises(NoRateError, match=r'core_hour on cluster "alpha", queue "big\.q", 2025-03-01 to 2025-03-15'):
        draft(store.snapshot(), "2025-03")


def test_a_month_before_the_first_billed_one_is_refused(tmp_path):
    store = store_with(tmp_path, billing(), run(1, "2024-12-10", 1))
    with pytest.raises(SerfboardError, match="before the first billed month, 2025-01"):
        draft(store.snapshot(), "2024-12")
    with pytest.raises(NoRateError):
        draft(new_store(tmp_path, billing(more='start = "2024-12"')).snapshot(), "2024-12")


def test_all_outcomes_but_node_failure_are_charged_unless_the_settings_say_otherwise(tmp_path):
    runs = [run(1, "2025-03-10", 1), run(2, "2025-03-10", 2, exit=1), run(3, "2025-03-10", 4, failed=21)]
    assert lines_of(store_with(tmp_path, billing(), *runs), "2025-03", "quantity") == ["3"]
    store = new_store(tmp_path, billing(more='outcomes = ["completed", "node_failure"]'))
    assert lines_of(store, "2025-03", "quantity") == ["5"]
    assert set(BillingSettings().outcomes) == set(OUTCOMES) - {"node_failure", "not_started"}


def test_a_run_that_only_a_plan_shows_is_not_billed(tmp_path):
    store = store_with(tmp_path, billing(), run(1, "2025-03-10", 1))
    start = epoch("2025-03-11T00:00Z")
    entry = "{}:1:{}:{}:86400:Q:all.q@n01:slots:8.000000\n::::::::\n".format
    running = entry(7, "RUNNING", start).removesuffix("::::::::\n")
    plan = ["::::::::\n", entry(7, "STARTING", start), running, entry(8, "STARTING", start + 7200)]
    ingest(store, write(tmp_path / "schedule", *plan))
    assert lines_of(store, "2025-03", "payer quantity") == ["tides 1"]


@pytest.mark.parametrize(
    ("currency", "price", "hours", "amount"),
    [
        ("EUR", "1.005", 1, "1.01"),  # as a float, 1.005 lies below the half
        ("EUR", "0.025", 1, "0.03"),  # half to even would give 0.02
        ("EUR", "0.015", 1 / 3, "0.01"),  # exactly half a cent, which 0.333333 hours would miss
        ("JPY", "2.5", 1, "3"),
        ("KWD", "0.0125", 1, "0.013"),
    ],
)
def test_an_amount_is_rounded_half_up_to_the_minor_unit(tmp_path, currency, price, hours, amount):
    as_a_number = rate(price).replace(f'"{price}"', price)
    store = store_with(tmp_path, billing(as_a_number, currency=currency), run(1, "2025-03-10", hours))
    assert lines_of(store, "2025-03", "amount") == [amount]


def test_a_line_is_rounded_once_and_not_once_per_job(tmp_path):
    store = store_with(tmp_path, billing(rate("0.004")), *(run(job, "2025-03-10", 1) for job in range(1, 101)))
    assert draft(store.snapshot(), "2025-03").totals == {"EUR": Decimal("0.40")}


def test_a_mapping_splits_a_run_at_its_dates_and_leaves_the_rest_visible(tmp_path):
    rows = ["project,user,payer,from,until", "tides,,Oceans,,2025-03-15", "tides,,Coasts,2025-03-16,", ",birch,Birch,,"]
    write(tmp_path / "payers.csv", "\n".join(rows))
    runs = [run(1, "2025-03-15T21:00", 10), run(2, "2025-03-10", 2, user="birch"), run(3, "2025-03-10", 4, project="x")]
    store = store_with(tmp_path, billing(more='payer = "payers.csv"'), *runs)
    assert lines_of(store, "2025-03", "payer quantity") == ["Birch 2", "Coasts 7", "Oceans 3", "(unmapped) 4"]


def test_the_runs_behind_a_line_add_up_to_it_and_name_their_source_lines(tmp_path):
    store = new_store(tmp_path, billing(rate("0.02"), rate("0.03", "2025-03-16")))
    path = load_runs(
        store, run(1, "2025-03-10", 1, project="x"), run(2, "2025-03-15T20:00", 10), run(3, "2025-03-20", 1)
    )
    found = charged_runs(store.snapshot(), "2025-03", "tides", "core_hour", Decimal("0.030"))
    assert found.select("job_id", "quantity", "cost", "source", "line").rows() == [
        ("2", 6, 0.18, str(path), 2),
        ("3", 1, 0.03, str(path), 3),
    ]


def test_the_bridge_leads_from_qacct_to_the_statement(tmp_path):
    store = store_with(
        tmp_path,
        billing(),
        run(1, "2025-02-28T22:00", 5, slots=2),
        run(2, "2025-03-10", 4, slots=8),
        run(2, "2025-03-10", 3, slots=8, pe_task="1.n02", host="n02"),
        run(3, "2025-03-31T23:00", 6, slots=4),
        run(4, "2025-03-12", 7, failed=21),
    )
    assert dict(bridge(store.snapshot(), "2025-03").select("step", "hours").rows()) == {
        "qacct": 4 + 3 + 6 + 7,
        "task_records": -3,
        "slots": 7 * 4 + 3 * 6,
        "after_end": -5 * 4,
        "before_start": 3 * 2,
        "other_schedulers": 0,
        "usage": 6 + 32 + 4 + 7,
        "not_charged": -7,
        "statement": 6 + 32 + 4,
    }


def test_the_bridge_adds_up_on_a_simulated_cell(simulated_store, tmp_path):
    settings = new_store(tmp_path, billing()).settings.model_copy(update={"store": simulated_store.folder})
    seconds = bridge(type(simulated_store)(settings).snapshot(), "2026-11")["seconds"].to_list()
    assert all(seconds[:5])
    assert sum(seconds[:6]) == pytest.approx(seconds[6], abs=1e-3)


def test_a_budget_runs_out_at_the_pace_of_the_last_thirty_days(tmp_path):
    entry = '[[billing.budget]]\npayer = "tides"\namount = {}\n{}\n'.format
    entries = [entry(3000, 'period = "2025"'), entry(100, "from = 2025-02-20"), entry(9000, 'period = "2025-Q1"')]
    entries.append(entry(50, 'period = "2025"').replace("tides", "Tides"))
    # One core until February 1, and then two for 30 days: 744 + 1440 core-hours, lately 48 a day.
    runs = [run(1, "2025-01-01", 31 * 24), run(2, "2025-02-01", 30 * 24, slots=2)]
    store = store_with(tmp_path, billing(rate(1)) + "".join(entries), *runs)
    rows = budgets(store.snapshot()).select("used", "remaining", "per_day", "runs_out", "state").rows()
    assert [tuple(map(str, row)) for row in rows] == [
        ("2184.00", "816.00", "48.00", "2025-03-20", "runs out"),  # 816 / 48 = 17 days after March 3
        ("528.00", "-428.00", "48.00", "None", "spent"),
        ("2184.00", "6816.00", "48.00", "None", "within"),
        ("0.00", "50.00", "0.00", "None", "payer not seen"),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (billing(rate("0,02")), r'rate\[1\].price: "0,02" is not an amount'),
        (billing(rate("-1")), "not an amount of 0 or more"),
        (billing(rate("NaN")), "not an amount"),
        (billing(rate(1), rate(2)), r"rate\[1\] and rate\[2\] both price core_hour"),
        (billing(rate(1, until="2024-01-01")), "must come after"),
        (billing(rate(1, resource="cpu")), "core_hour"),
        (billing(more='payer = "projet"'), 'did you mean "project"'),
        (billing(more='start = "March"'), "not a month"),
        (rate(1), "rates need a currency"),
    ],
)
def test_bad_settings_name_the_key_and_the_cure(tmp_path, settings, message):
    with pytest.raises(SettingsError, match=message):
        new_store(tmp_path, settings)


def test_the_bridge_of_a_month_that_no_log_covers_has_no_usage(tmp_path):
    snapshot = store_with(tmp_path, billing(), run(1, "2025-03-10", 4), run(2, "2025-05-10", 4)).snapshot()
    for month, used in {"2025-02": None, "2025-04": 0, "2025-06": None}.items():
        steps = dict(bridge(snapshot, month).select("step", "hours").rows())
        assert steps == {"usage": used, "not_charged": used, "statement": 0}
