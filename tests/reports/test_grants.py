"""Budgets in hours, from the settings, a sheet and Slurm."""

from decimal import Decimal

import pytest

from serfboard.access import Viewer, Visibility
from serfboard.errors import SettingsError
from serfboard.queries.billing.budgets import budgets, burn_down
from serfboard.queries.billing.grants import configured_grants
from serfboard.reports.billing.closing import grant_credit
from tests.dashboard.browsing import Drawn
from tests.reports.books import ADA, billing, rate, sacct, slurm_run, store_with
from tests.support import epoch, ingest, new_store, view, write

RUNS = sacct(
    slurm_run(1, "2025-02-01", 30 * 24, cores=2, hosts="n[1-2]", weight=3),  # until March 3
    slurm_run(2, "2025-03-02", 24, cores=4, going=True),
    slurm_run(3, "2025-02-10", 10, account="ml", user="birch", gpus={"a100": 2}),
    slurm_run(4, "2025-02-11", 10, account="ml", user="birch", state="NODE_FAIL"),
)
SHEET = """\
payer,amount,unit,from,through
tides,1600,core_hour,2025-02-01,2025-12-31
tides,1440,node_hour,2025-02-01,2025-12-31
tides,100000,billing_hour,2025-02-01,2025-12-31
ml,100,gpu_hour,2024-04-01,2025-03-20
ml,5,core_hour,2025-02-01,2025-02-10
"""
STANDING = [
    ("tides", "1440.00", "96.00", "2025-03-04", "runs out", "nearly spent"),  # 64 left, at 48 a day
    ("tides", "1440.00", "24.00", "None", "spent", "spent"),
    ("tides", "2160.00", "24.00", "None", "within", "None"),
    ("ml", "20.00", "0.00", "None", "within", "expiring"),
    ("ml", "10.00", "0.00", "None", "spent", "None"),  # and over
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grants")
    store_with(folder, "", RUNS)

    def with_sheet(sheet=SHEET, more=""):
        write(folder / "grants.csv", sheet)
        return new_store(folder, f'[billing]\nbudgets = "grants.csv"\n{more}')

    return with_sheet


def standing(snapshot, **more):
    rows = budgets(snapshot, **more).select("payer", "used", "running", "runs_out", "state", "warning").rows()
    return [tuple(map(str, row)) for row in rows]


def test_budgets_in_hours_need_no_rate(site):
    assert standing(site().snapshot()) == STANDING
    entry = '[[billing.budget]]\npayer = "ml"\namount = 40\nunit = "core_hour"\nthrough = 2025-12-31'
    row = budgets(site("payer,amount\n", entry).snapshot()).row(0, named=True)
    assert (str(row["last_day"]), row["used"], row["unit"], row["currency"]) == ("2025-12-31", 10, "core_hour", None)


def test_a_sheet_as_people_save_it_gives_the_same(site):
    saved = (
        SHEET.replace(",", ";").replace("payer;amount;unit", "Project;Amount;UNIT").replace("core_hour", "Core-Hours")
    )
    saved = saved.replace("100000", "100.000,00").replace("1600", "1 600").replace("2025-12-31", "31.12.2025")
    assert standing(site(f"Grants 2025;;\n;;\n{saved};;;;\n").snapshot()) == STANDING


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('ml,"500,000",core_hour', "can be read in two ways"),
        ("ml,lots,core_hour", "is not an amount"),
        ("ml,5,cpu hours", 'unknown unit "cpu hours"'),
        (",5,core_hour", "names no payer"),
        (SHEET.splitlines()[1], "line 2 is the same budget"),
    ],
)
def test_a_bad_row_names_its_line(site, row, message):
    with pytest.raises(SettingsError, match=f"grants.csv:7: .*{message}"):
        budgets(site(SHEET + row).snapshot())


def test_a_column_that_changes_a_rows_meaning_is_heeded_or_refused(site):
    (grant,) = configured_grants(site("payer,amount,resource,year\nml,9,gpu_hour,2024\n").snapshot())
    assert (grant.unit, grant.span.start) == ("gpu_hour", epoch("2024-01-01T00:00Z"))
    for column, message in (("currency", 'unknown unit "USD"'), ("cluster", "on all clusters")):
        with pytest.raises(SettingsError, match=message):
            configured_grants(site(f"payer,amount,{column}\nml,9,USD\n").snapshot())


def test_a_credit_goes_to_the_grant_that_was_charged(tmp_path):
    write(tmp_path / "grants.csv", "payer,amount,from,through\ntides,500,,2025-03-14\ntides,100,2025-03-15,\n")
    runs = sacct(slurm_run(1, "2025-03-10", 25), slurm_run(2, "2025-03-20", 75))
    store = store_with(tmp_path, billing(rate(1), more='budgets = "grants.csv"'), runs)
    grant_credit(store, "2025-03", "tides", Decimal(40), ADA)
    assert budgets(store.snapshot())["used"].to_list() == [25 - 10, 75 - 30]


def test_slurms_own_count_goes_on_with_what_ran_after_its_listing(tmp_path):
    store = store_with(tmp_path, "", sacct(slurm_run(1, "2025-02-01", 10), slurm_run(2, "2025-03-10", 900)))
    listing = "Account|User|RawShares|RawUsage|GrpTRESMins|GrpTRESRaw\nroot|||1||\n tides||1|1|cpu=60000|cpu=9000\n"
    ingest(store, write(tmp_path / "sshare", listing), as_of=epoch("2025-02-11T00:00Z"))
    assert budgets(store.snapshot()).select("used", "state").rows() == [(150 + 900, "spent")]


def test_a_lead_sees_their_own(site):
    def payers(viewer, **more):
        return [row[0] for row in standing(site().snapshot().for_viewer(viewer), **more)]

    assert payers(Visibility("x", frozenset(["ml"]))) == payers(Visibility("birch"), as_member=True) == ["ml"] * 2
    assert payers(Visibility("birch")) == []
    assert len(payers(Visibility("x", all_usage=True))) == 5


def test_those_with_a_warning_need_attention_and_lead_to_their_burn_down(site):
    found = view(site(), "attention", where=["kind=budget"])
    assert [(row["subject"], row["amount"], row["detail"]) for row in found] == [
        *(("tides", 1, None), ("tides", 0.9, None), ("ml", 0.2, 18 * 86400))
    ]
    overview = Drawn(site(), "/?attention=all", viewer=Viewer("x", leads=frozenset(["ml"])))
    assert "The budget of ml is expiring It has used 20 of 100 GPU-hours." in overview.text("attention")
    page = Drawn(site(), "/budgets", viewer=Viewer("x", leads=frozenset(["ml"])))
    assert page.find("burn-down-chart").figure["data"][1]["y"][-1] == 80
    assert "tides" not in page.words() + overview.text("attention")
    assert [row["subject"] for row in view(site("payer,amount\nml,lots"), "attention", where=["kind=budget"])] == [None]


def test_the_burn_down_keeps_running_jobs_apart(site):
    snapshot = site().snapshot()
    days = {day: figures for day, _, *figures in burn_down(snapshot, configured_grants(snapshot)[0]).rows()}
    assert days["2025-02-01"] == [1600 - 48, 0, pytest.approx(1600 * 333 / 334)]
    assert days["2025-03-02"][:2] == [160, 96]


def test_the_pace_of_a_young_store_is_that_of_the_days_it_has(tmp_path):
    entry = '[[billing.budget]]\npayer = "tides"\namount = 480\nunit = "core_hour"\nperiod = "2025"'
    store = store_with(tmp_path, entry, sacct(slurm_run(1, "2025-03-10", 5 * 24)))
    row = budgets(store.snapshot()).row(0, named=True)
    assert (round(row["per_day"], 1), str(row["runs_out"])) == (24, "2025-03-30")


def test_slurms_limits_cover_the_accounts_below_and_follow_its_own_count(tmp_path):
    store, day = store_with(tmp_path, "", RUNS), epoch("2025-03-02T22:00Z")
    tree = "Account|User|ParentName|Share|GrpTRESMins\nroot|||1|\nall||root|1|cpu=120000,mem=5\ntides||all|1|\n"
    ingest(store, write(tmp_path / "a", tree, "ml||all|1|\nml|birch||1|gres/gpu=600\n"), as_of=day)
    assert budgets(store.snapshot()).select("payer", "unit", "budget", "used", "running", "warning").rows() == [
        ("all", "core_hour", 2000, 1460, 96, "nearly spent"),
        ("ml/birch", "gpu_hour", 10, 20, 0, "spent"),
    ]
    config = "ClusterName = default\nSLURM_VERSION = 22.05.8\nPriorityDecayHalfLife = 10-00:00:00\n"
    ingest(store, write(tmp_path / "config", config), as_of=day)
    assert float(budgets(store.snapshot())["used"][1]) == round(20 * 0.5**2.05, 2)  # 20.5 days old
    shares = "Account|User|RawShares|RawUsage|GrpTRESMins|GrpTRESRaw\nroot|||9||\n all||1|9|cpu=120000|cpu=6000,mem=1\n"
    ingest(store, write(tmp_path / "b", shares), as_of=day + 3600)
    counted = 100 * 0.5 ** (1 / 240) + 6  # an hour later, in which six cores ran
    ((payer, used, running),) = budgets(store.snapshot()).select("payer", "used", "running").rows()
    assert (payer, float(used), running) == ("all", round(counted - 96, 2), 96)


def test_a_hole_in_the_rates_leaves_only_the_budgets_unknown_that_it_bears_on(tmp_path):
    sheet = "tides,90,core_hour,,2025-12-31\ntides,90,,,2025-12-31\ntides,90,,,2025-02-28\nml,90,,,2025-12-31\n"
    write(tmp_path / "grants.csv", "payer,amount,unit,from,through\n", sheet)
    runs = [slurm_run(1, "2025-02-01", 7), slurm_run(2, "2025-03-10", 5, qos="odd")]
    runs.append(slurm_run(3, "2025-03-11", 3, account="ml"))
    sheeted = 'budgets = "grants.csv"'
    store = store_with(tmp_path, billing(rate(2), more=sheeted), sacct(*runs))
    grant_credit(store, "2025-03", "ml", Decimal(1), ADA)
    store = new_store(tmp_path, billing(rate(2, qos="normal"), more=sheeted))
    assert budgets(store.snapshot())["used"].to_list() == [7 + 5, None, 7 * 2, 3 * 2 - 1]
    assert [(row["subject"], row["amount"]) for row in view(store, "attention", where=["kind=budget"])] == [
        ("tides", None)
    ]
    for address in ("/", "/budgets"):
        assert "tides has usage with no rate in 2025-03" in Drawn(store, address).words()
    unpriced = new_store(tmp_path, f'[billing]\ncurrency = "EUR"\n{sheeted}')
    assert budgets(unpriced.snapshot())["used"].to_list() == [7 + 5, None, None, None]


def test_a_payer_is_only_called_unseen_if_all_the_data_lacks_it(site):
    rows = ("ml,9,core_hour,2024", "ml,9,core_hour,2026", "ml,9,core_hour,2025-03", "ML,9,core_hour,2025-03")
    store = site("\n".join(["payer,amount,unit,period", *rows]))
    assert budgets(store.snapshot()).select("used", "state").rows() == [
        *((None, "no data"), (None, "no data"), (0, "within"), (0, "payer not seen"))
    ]
    assert "the data does not reach into its time" in Drawn(store, "/budgets").words()
