"""How a Slurm cluster gets each input, and why its Gantt chart may have no future in it."""

from serfboard.ingest.advice import Advice, Advices, Evidence

_COLLECT = 'Set `collect = "slurm"` in a `[[source]]` of `serfboard.toml`'

HINTS = {
    "records": "Load the output of `sacct -a -D -P -S START -o ALL`.",
    "plans": f"{_COLLECT}, so that squeue is asked what runs and what is planned.",
    "reservations": "Slurm plans starts only with `SchedulerType=sched/backfill`, for jobs that have time limits.",
    "sizes": "Load the output of `scontrol -o show node`, or add `[[capacity]]` to `serfboard.toml`.",
    "states": "Load the output of `sacctmgr -P show event start=START`.",
    "shares": "Load the output of `sshare -a -l -m -P`.",
    "listings": f"{_COLLECT}, or load the output of `squeue -a --json`.",
}


def advise(evidence: Evidence) -> Advices:
    if (scheduler := evidence.settings.get("SchedulerType", "sched/backfill")) != "sched/backfill":
        yield Advice(
            f"SchedulerType is {scheduler}, which plans no nodes for waiting jobs.",
            "Set `SchedulerType=sched/backfill` in `slurm.conf`, and restart slurmctld.",
        )
    if {"jobs", "usage"} & set(evidence.settings.get("PrivateData", "").split(",")):
        yield Advice(
            "PrivateData hides other users' jobs or usage from all but operators, so totals may be too low.",
            "For the user that collects, run `sacctmgr modify user NAME set AdminLevel=Operator`.",
            about_plans=False,
        )
