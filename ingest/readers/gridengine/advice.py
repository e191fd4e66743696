"""Why a Grid Engine cell's Gantt chart has no future in it, or its hosts no down time."""

import re

from serfboard.ingest.advice import Advice, Advices, Evidence

HINTS = {
    "records": "Load the scheduler's accounting log; in Grid Engine, `$SGE_ROOT/default/common/accounting`.",
    "plans": "In Grid Engine, set `params MONITOR=1` and a `max_reservation` above 0 with `qconf -msconf`, "
    "then load `$SGE_ROOT/default/common/schedule`.",
    "reservations": "In Grid Engine, set `max_reservation` above 0 with `qconf -msconf`, "
    "and submit wide jobs with `-R y`.",
    "sizes": "Load the output of `qhost -xml -q`, or add `[[capacity]]` to `serfboard.toml`.",
    "states": "In Grid Engine, set `reporting=true` in `reporting_params` with `qconf -mconf`, "
    "then load `$SGE_ROOT/default/common/reporting`.",
    "shares": "Load the output of `qconf -sstree`, or set `shares` under `[fairshare]` in `serfboard.toml`.",
    "listings": "Save the output of `qstat -u '*' -xml -ext -r` in a folder that serfboard follows.",
}


def advise(evidence: Evidence) -> Advices:
    if not any(format.startswith("gridengine-") for format in evidence.formats):
        return
    settings = evidence.settings
    monitoring = re.search(r"(?i)MONITOR=(1|true)", settings["params"]) if "params" in settings else evidence.passes
    # With max_reservation 0 the scheduler writes only separators, as it does on an idle cluster.
    only_separators = evidence.passes and not evidence.entries
    reserving = settings["max_reservation"] != "0" if "max_reservation" in settings else not only_separators
    if not monitoring:
        known = "MONITOR=1 is not set" if "params" in settings else "No schedule file is loaded; MONITOR=1 may be off"
        yield Advice(
            f"{known}, so the scheduler logs no plans.",
            "Run `qconf -msconf` and set `params MONITOR=1`. The plans go to `$SGE_ROOT/default/common/schedule`.",
        )
    elif not evidence.passes:
        yield Advice(
            "MONITOR=1 is set, but no schedule file is loaded.",
            "Run `serfboard ingest $SGE_ROOT/default`, as a user who may read `common/schedule`.",
        )
    if not reserving:
        known = (
            "max_reservation is 0" if "max_reservation" in settings else "The cluster is idle, or max_reservation is 0"
        )
        yield Advice(
            f"{known}, so the scheduler reserves nothing and its plans are empty.",
            "Run `qconf -msconf` and set `max_reservation 32`.",
        )
    if evidence.entries and reserving and not evidence.reserving:
        yield Advice(
            "No job has a reservation: only waiting jobs that were submitted with -R y get one.",
            "Submit wide jobs with `qsub -R y`, change one with `qalter -R y JOB`, "
            "or add `-R y` to `$SGE_ROOT/default/common/sge_request`.",
        )
    if "default_duration" in settings:
        endless = settings["default_duration"].upper() == "INFINITY"
    else:
        endless = evidence.endless > evidence.entries / 10
    if endless:
        yield Advice(
            "default_duration is INFINITY: a job with no time limit never ends in the plan, and nothing can be "
            "reserved after it.",
            "Run `qconf -msconf` and set, for example, `default_duration 24:00:00`. Better still, have jobs ask "
            "for `-l h_rt=...`.",
        )
    if not any("reporting" in format for format in evidence.formats):
        flags = settings.get("reporting_params", "").lower()
        if "reporting=true" in flags:
            fault, cure = "No reporting file is loaded", "Run `serfboard ingest $SGE_ROOT/default`."
        else:
            fault = "Reporting is off" if flags else "No reporting file is loaded; reporting may be off"
            cure = "Run `qconf -mconf` and set `reporting=true joblog=true sharelog=01:00:00` in `reporting_params`."
        yield Advice(f"{fault}, so outages and job events are not logged.", cure, about_plans=False)
