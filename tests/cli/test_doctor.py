import re
import tomllib

import pytest

from serfboard.settings import load_settings
from tests.dashboard.browsing import Drawn
from tests.support import loaded_store, record, write

T = 1741593600
RUNNING = f"::::::::\n1:1:RUNNING:{T}:{{}}:Q:all.q@n01:slots:1.000000\n"


def cell(folder, cell_a, schedule=None, **settings):
    text = (cell_a / "config/ssconf.txt").read_text()
    for name, value in settings.items():
        text = re.sub(rf"(?m)^{name} .*", f"{name} {value}", text)
    write(folder / "default/common/bootstrap")
    write(folder / "default/common/accounting", record(1, T, T + 1))
    write(folder / "default/common/sched_configuration", text)
    if schedule:
        write(folder / "default/common/schedule", schedule)
    return folder / "default"


@pytest.mark.parametrize(
    ("settings", "schedule", "faults_and_cures"),
    [
        (
            {"params": "none"},
            None,
            ["MONITOR=1 is not set", "params MONITOR=1", "reporting may be off", "reporting=true"],
        ),
        ({"max_reservation": 0}, "::::::::\n" * 3, ["max_reservation is 0", "max_reservation 32"]),
        (
            {"default_duration": "INFINITY"},
            RUNNING.format(2**32 - 1 - T),
            ["never ends in the plan", "default_duration 24", "No job has a reservation", "qsub -R y"],
        ),
    ],
)
def test_doctor_and_the_schedule_page_say_why_there_is_no_future(
    serfboard, tmp_path, cell_a, settings, schedule, faults_and_cures
):
    folder = cell(tmp_path, cell_a, schedule, **settings)
    printed = serfboard("doctor", folder, "--no-collect").stdout
    assert not (tmp_path / "store").exists()
    for text in (printed, Drawn(loaded_store(tmp_path / "page", folder), "/schedule").text()):
        assert [said for said in faults_and_cures if said not in text] == []


def test_a_well_set_up_cell_gets_no_advice(serfboard, cell_a):
    serfboard("ingest", *(cell_a / name for name in ("accounting", "reporting", "schedule", "config/ssconf.txt")))
    assert "qconf" not in serfboard("doctor").stdout


def test_doctor_finds_gaps_jobs_that_never_ended_and_damage(serfboard, tmp_path):
    lines = [record(2, T - 100, T - 50), record(3, T + 5 * 86400, T + 5 * 86400 + 1)]
    plans = (
        RUNNING.format(60).replace("RUNNING", "STARTING"),
        RUNNING.format(60).replace("1:1:RUNNING", "4:1:RESERVING"),
    )
    serfboard("ingest", write(tmp_path / "accounting", *lines), write(tmp_path / "schedule", *plans))
    printed = serfboard("doctor").stdout
    assert "no run ended from 2025-03-10T07:59:10Z to 2025-03-15T08:00:01Z" in printed
    assert "1 job never ended in the records, such as 1." in printed
    part = next((tmp_path / "store/parts").glob("runs-*"))
    part.write_bytes(part.read_bytes()[:-100])
    assert f"{part.name} is damaged" in serfboard("doctor", status=1).stdout


def test_doctor_finds_what_would_stop_a_bill_or_a_report(serfboard, tmp_path):
    report = '[[report]]\nname = "m"\ncron = "0 7 1 * *"\nby = "projet"\nto = "a@example.org"\n'
    write(tmp_path / "s.toml", '[billing]\npayer = "payers.csv"\n[[source]]\ncollect = "slurn"\n', report)
    printed = serfboard("doctor", "--config", "s.toml", status=1).stdout
    faults = ("check billing.payer", 'did you mean "project"', "no mail server is set", 'did you mean "slurm"')
    assert [fault for fault in faults if fault not in printed] == []
    assert "There is no store" in printed


def test_init_fills_in_the_cell_and_its_examples_are_valid(serfboard, tmp_path, cell_a):
    folder = cell(tmp_path / 'a "quoted" root', cell_a)
    environment = {"SGE_ROOT": str(folder.parent)}
    serfboard("init", "--config", "etc/s.toml", env=environment)
    settings = load_settings(tmp_path / "etc/s.toml")
    assert (settings.store, settings.source[0].path) == (tmp_path / "store", folder)
    assert "--force" in serfboard("init", "--config", "etc/s.toml", status=1).stderr
    everything = re.sub(r"(?m)^# (\[|\w+ = )", r"\1", (tmp_path / "etc/s.toml").read_text())
    assert set(tomllib.loads(everything)) == set(type(settings).model_fields)
    assert load_settings(write(tmp_path / "all.toml", everything)).billing.currency == "EUR"


def test_init_writes_no_source_for_commands_without_a_cluster(serfboard, tmp_path):
    for name in ("squeue", "scontrol", "qstat", "pbsnodes", "showres", "llq"):
        write(tmp_path / "bin" / name, "#!/bin/sh\n").chmod(0o755)
    environment = {"PATH": str(tmp_path / "bin")}
    assert "No scheduler" in serfboard("init", "--config", "none.toml", env=environment).stderr
    environment["SLURM_CONF"] = str(write(tmp_path / "slurm.conf", "ClusterName=alpha\n"))
    environment["PBS_CONF_FILE"] = str(write(tmp_path / "pbs.conf", "PBS_SERVER=head\n"))
    serfboard("init", "--config", "both.toml", env=environment)
    assert [source.collect for source in load_settings(tmp_path / "both.toml").source] == ["slurm", "pbs"]
