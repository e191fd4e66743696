"""Rates on nodes, weights and energy, narrowed in every way, and payers from the directory."""

import random
from collections import Counter
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from itertools import pairwise

import pytest

from serfboard.errors import SettingsError
from serfboard.queries.billing.drafts import draft
from serfboard.queries.billing.pricing import NoRateError
from serfboard.reports.billing.findings import findings
from tests.reports.books import billing, close, lines_of, load_runs, rate, sacct, slurm_run, store_with
from tests.support import epoch, new_store, one, view, write

pytestmark = pytest.mark.usefixtures("unprinted")
KWH = 3_600_000
RUNS = sacct(
    slurm_run(1, "2025-03-10", 2, cores=8, hosts="n[1-2]", weight=10, cpu_hours=4),
    slurm_run(2, "2025-03-11", 3, qos="high", gpus={"a100": 2}, weight=5, account="ml", cpu_hours=4),
    slurm_run(3, "2025-03-12", 1, gpus={"v100": 1}, account="ml"),
    # One node, which uses 1 kW: the first hour is job 4's, and the second is divided 1:3.
    slurm_run(4, "2025-03-20T00:00", 2, cores=1, joules=2 * KWH, user="birch"),
    slurm_run(5, "2025-03-20T01:00", 1, cores=3, joules=KWH, user="cedar"),
)
ENERGY = "[energy]\npue = 1.5\ngrams_per_kwh = 400\nwatts_per_core = 10\nwatts_per_gpu = 300\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("charges")
    store_with(folder, "", RUNS)
    return lambda settings: new_store(folder, settings)


def test_a_site_that_prices_nodes_need_not_price_cores(site):
    store = site(billing(rate("1.20", resource="node_hour")))
    assert lines_of(store, "2025-03", "payer resource quantity amount") == [
        "ml node_hour 4 4.80",
        "tides node_hour 7 8.40",
    ]
    assert one(store, "usage", measures="node_hours") == {"node_hours": 11}


def test_a_run_that_names_no_host_pays_for_the_nodes_that_it_states(tmp_path):
    dump = (
        "JobID|User|Account|State|Start|ElapsedRaw|NCPUS|NNodes\n1|a|tides|COMPLETED|2025-03-10T00:00:00|36000|64|8\n"
    )
    store = store_with(tmp_path, billing(rate(1, resource="node_hour")), dump)
    assert lines_of(store, "2025-03", "quantity") == ["80"]


def test_what_escapes_a_rate_or_a_row_of_the_directory_is_a_finding(tmp_path):
    write(tmp_path / "people.csv", "user,cluster,faculty\nalder,renamed,Law\n")
    rates = billing(
        rate(5, resource="gpu_hour", gpu_type="a100"), rate(1, resource="gpu_hour"), more='payer = "faculty"'
    )
    mixed = slurm_run(1, "2025-03-10", 10, gpus={"a100": 2, "v100": 1})
    snapshot = store_with(tmp_path, f'[directory]\nfile = "people.csv"\n{rates}', sacct(mixed)).snapshot()
    found = " ".join(one.text for one in findings(snapshot, draft(snapshot, "2025-03")))
    assert "30 GPU-hours state no GPU type, or several" in found
    assert "the cluster renamed, which is not in the store" in found


def test_the_narrowest_of_qos_gpu_type_and_payer_wins(site):
    rates = [rate(1, resource="billing_hour"), rate(2, resource="billing_hour", qos="high")]
    rates += [
        rate(7, resource="billing_hour", payer="tides"),
        rate(9, resource="billing_hour", queue="batch", payer="x"),
    ]
    rates += [rate(3, resource="gpu_hour", qos="high"), rate(4, resource="gpu_hour", gpu_type="a100")]
    with pytest.raises(NoRateError, match=r'gpu_hour on .*gpu_type "v100"'):
        draft(site(billing(*rates)).snapshot(), "2025-03")
    store = site(billing(*rates, rate(5, resource="gpu_hour")))
    assert lines_of(store, "2025-03", "payer resource quantity price") == [
        *(
            "ml billing_hour 1 1",
            "ml billing_hour 15 2",
            "ml gpu_hour 6 4",
            "ml gpu_hour 1 5",
            "tides billing_hour 23 7",
        )
    ]
    found = findings(store.snapshot(), draft(store.snapshot(), "2025-03"))
    assert any('names the payer "x"' in caveat.text for caveat in found)


def test_through_is_the_last_day_included(site):
    store = site(billing(rate(1, through="2025-03-11"), rate(2, "2025-03-12")))
    assert lines_of(store, "2025-03", "payer quantity price")[:2] == ["ml 3 1", "ml 1 2"]
    with pytest.raises(SettingsError, match="either through"):
        site(billing(rate(1, through="2025-03-11", until="2025-03-12")))
    sized = site('[[capacity]]\nhosts = "n1"\ncores = 10\nfrom = 2025-03-11\nthrough = 2025-03-12')
    capacity = one(sized, "utilization", where=["host=n1"])["capacity_core_seconds"]
    assert capacity == 10 * 2 * 86400


def test_a_shared_nodes_energy_counts_once_and_the_rest_is_estimated(site):
    def by_user(store, **more):
        rows = view(store, "usage", by="user", measures="energy_kwh,estimated_energy_kwh,co2_kg", **more)
        return {user: figures for user, *figures in map(dict.values, rows)}

    assert by_user(site("")) == {"alder": [None] * 3, "birch": [1.25, None, None], "cedar": [0.75, None, None]}
    guessed = 1.5 * (20 * 10 + 7 * 300) / 1000
    assert by_user(site(ENERGY)) == {
        "alder": pytest.approx([guessed, guessed, guessed * 0.4]),
        "birch": pytest.approx([1.875, 0, 0.75]),
        "cedar": pytest.approx([1.125, 0, 0.45]),
    }
    assert by_user(site(ENERGY), period="2025-03-10")["alder"][0] == pytest.approx(1.5 * 0.16)
    store = site(billing(rate("0.4", resource="kwh"), more='payer = "user"') + ENERGY)
    assert lines_of(store, "2025-03", "payer quantity amount note") == [
        *(
            "alder 3.45 1.38 includes energy that is estimated from cores and GPUs",
            "birch 1.875 0.75",
            "cedar 1.125 0.45",
        )
    ]


def test_waste_is_the_core_time_without_cpu_time_of_each_run_that_states_it(site):
    rows = view(site(""), "usage", by="job_id", measures="wasted_core_hours")
    assert [row["wasted_core_hours"] for row in rows] == [12, 0, None, None, None]


def test_a_closed_month_keeps_its_directory_and_its_factors(tmp_path):
    settings = billing(rate(1, resource="kwh"), more='payer = "payers.csv"') + '[directory]\nfile = "people.csv"\n'
    write(tmp_path / "payers.csv", "faculty,pi,payer\nScience,,Dean\n,Noor,Lab\n")
    write(tmp_path / "people.csv", "user,faculty,pi\nalder,Science,Noor\nbirch,Science,Omar\n")
    runs = [slurm_run(1, "2025-03-10", 10), slurm_run(2, "2025-03-10", 5, user="birch")]
    close(store_with(tmp_path, f"{settings}[energy]\nwatts_per_core = 100", sacct(*runs)), "2025-03")
    write(tmp_path / "people.csv", "user,faculty,pi\nalder,Science,Omar\n")
    store = new_store(tmp_path, f"{settings}[energy]\nwatts_per_core = 200")
    load_runs(store, sacct(slurm_run(3, "2025-03-11", 1), slurm_run(4, "2025-04-11", 1)))
    assert lines_of(store, "2025-03", "payer quantity") == ["Dean 0.5", "Lab 1"]
    assert lines_of(store, "2025-04", "payer kind quantity") == ["Dean usage 0.2", "Lab adjustment 0.1"]


def test_a_closed_month_knows_a_latecomer_whom_its_directory_spells_in_capitals(tmp_path):
    settings = billing(rate(1), more='payer = "faculty"') + '[directory]\nfile = "people.csv"\n'
    write(tmp_path / "people.csv", "user,faculty\nalder,Science\nBirch,Arts\n")
    close(store := store_with(tmp_path, settings, sacct(slurm_run(1, "2025-03-10", 10))), "2025-03")
    load_runs(store, sacct(slurm_run(2, "2025-03-11", 1, user="birch")))
    assert lines_of(store, "2025-04", "payer kind") == ["Arts adjustment"]


def test_statements_and_adjustments_equal_the_price_of_all_usage_under_every_rate(tmp_path):
    """Runs arrive late, people move on the day that the clocks change, and a node's meter is shared."""
    days = ("03-01T00:00+01:00", "03-30T00:00+01:00", "03-31T00:00+02:00", "04-01T00:00+02:00", "05-01T00:00+02:00")
    march, raised, moved, april, may = (epoch(f"2025-{day}") for day in days)
    write(tmp_path / "people.csv", "user,faculty,from\nu0,Arts,\nu1,Law,\nu2,Arts,\nu2,Law,2025-03-31\n")
    rates = [rate("1.37", resource="node_hour", through="2025-03-29"), rate("2.91", "2025-03-30", "node_hour")]
    rates += [rate("0.11", resource="billing_hour"), rate("0.23", resource="billing_hour", qos="high")]
    rates += [rate("0.7", resource="gpu_hour"), rate("1.9", resource="gpu_hour", gpu_type="a100")]
    rates += [rate("0.31", resource="kwh"), rate("0.17", resource="kwh", payer="Law")]
    more = '[directory]\nfile = "people.csv"\n[energy]\npue = 1.25\nwatts_per_core = 7.5\n'
    store = new_store(tmp_path, billing(*rates, more='payer = "faculty"') + more, "Europe/Berlin")
    draw, runs, lines = random.Random(18), [], []

    def joules(run):
        """Each of a run's hosts draws 500 W, which the runs on it divide by their cores."""
        edges = sorted({at for other in runs for at in other["span"] if run["span"][0] <= at <= run["span"][1]})
        return sum(
            Fraction(
                500 * (b - a) * run["each"],
                sum(o["each"] for o in runs if host in o["on"] and o["span"][0] <= a < o["span"][1]),
            )
            for a, b in pairwise(edges)
            for host in run["on"]
        )

    def owed():
        seconds = Counter()
        for run in runs:
            (start, end), nodes = run["span"], len(run["on"])
            watts = joules(run) / (end - start) if run["metered"] else Fraction(15, 2) * run["each"] * nodes
            for low, high in ((march, raised), (raised, moved), (moved, april), (april, may)):
                payer = "Law" if run["user"] == "u1" or (run["user"] == "u2" and low >= moved) else "Arts"
                amounts = {
                    "1.37" if low < raised else "2.91": nodes,
                    "0.23" if run["qos"] == "high" else "0.11": run["weight"],
                    "1.9" if run["type"] == "a100" else "0.7": 2,
                    "0.17" if payer == "Law" else "0.31": watts * Fraction(5, 4000),
                }
                for price, amount in amounts.items():
                    seconds[payer, low >= april, price] += amount * max(0, min(end, high) - max(start, low))
        totals = Counter()
        for (payer, _, price), amount in seconds.items():
            totals[payer] += (Decimal(float(amount)) * Decimal(price) / 3600).quantize(Decimal("0.01"), ROUND_HALF_UP)
        return totals

    for month in ("2025-03", "2025-04", "2025-05"):
        arriving = []
        for _ in range(15):
            start, length = draw.randint(raised - 200_000, april + 50_000), draw.randint(1, 300_000)
            run = {"span": (start, start + length), "on": draw.sample(["n1", "n2", "n3"], draw.randint(1, 2))}
            run |= {"each": draw.randint(1, 8), "weight": draw.randint(1, 40), "metered": draw.random() < 0.6}
            run |= {
                "user": f"u{draw.randrange(3)}",
                "qos": draw.choice(["high", "low"]),
                "type": draw.choice(["a100", "t4"]),
            }
            runs.append(run)
            given = {name: run[name] for name in ("user", "qos", "weight")} | {"gpus": {run["type"]: 2}}
            given |= {"joules": 500 * length * len(run["on"]) if run["metered"] else 0, "hosts": ",".join(run["on"])}
            arriving.append(slurm_run(len(runs), start, length / 3600, cores=run["each"] * len(run["on"]), **given))
        load_runs(store, sacct(*arriving))
        lines += close(store, month).lines
        for payer, amount in owed().items() if month > "2025-03" else ():
            assert sum(line.amount for line in lines if line.payer == payer) == amount, (month, payer)
    assert lines_of(store, "2025-06") == []
