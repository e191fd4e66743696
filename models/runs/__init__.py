"""From records and plans to runs, and the hosts on which they ran."""

from serfboard.models.model import NO_JOBS, Effect, Kind, Model, columns_of
from serfboard.store.columns import (
    AMOUNT,
    BILLED,
    COUNT,
    COUNTS,
    LABEL,
    LABELS,
    NUMBER,
    OWNER,
    RESERVATION,
    TIME,
    TRUTH,
)
from serfboard.store.tables import TABLES

_LIFE = ("least(submitted, started, ended, until)", "greatest(submitted, started, ended, until)")
# What a run that is going has used so far changes with each sighting, and is no part of any sum. Its pace is, once it
# was suspended.
_FACTS = """
    cluster, "user", "group", account, project, department, queue, pe, scheduler, submitted, eligible, started, ended,
    outcome, status = 'PREEMPTED',
    cores, nodes, host, hosts, host_cores, step_hosts, reservation_id, gpus, memory_bytes,
    slave_gpus, slave_memory_bytes, first_of_job, last_of_job, qos, gpu_type, billing,
    if(paused > 0, (paused, until), NULL),
    if(estimated, NULL, (wall_seconds, cpu_seconds, memory_gb_seconds, io_gb, energy_joules))
"""
_TIMES = "(submitted, started, ended)"
RECORDS = Effect(TABLES["runs"].listed, f"least{_TIMES}", f"greatest{_TIMES}", "outcome IS NOT NULL")
"""Of `stored.runs`. The others are among the adjusted runs."""

_ADJUSTED = {NUMBER: "run paused", TIME: "until", TRUTH: "estimated last_of_job first_of_job", LABELS: "step_hosts"}

MODELS = (
    Model(
        "runs/request_rules", Kind.WHOLE, "cluster and time in which its requests count in one way",
        "stored.configuration!",
        {LABEL: "cluster gpus_per memory_per", LABELS: "slotless_masters", TIME: "rule_from rule_until"},
        touches=NO_JOBS,
    ),
    Model(
        "runs/single_host_pes", Kind.WHOLE, "parallel environment with a known rule",
        "stored.configuration!",
        {LABEL: "cluster pe", TRUTH: "single"},
    ),
    Model(
        "runs/run_details", Kind.BY_JOB, "run with task records or interim records",
        "stored.steps! stored.runs",
        {
            LABEL: "job_id", NUMBER: "run max_memory_bytes", TIME: "started", LABELS: "hosts",
            AMOUNT: "cpu_seconds memory_gb_seconds io_gb interim_cpu_seconds interim_memory_gb_seconds interim_io_gb",
        },
    ),
    Model(
        "runs/irregular_runs", Kind.BY_JOB, "record that needs others to be understood",
        "stored.runs!",
        {
            LABEL: "cluster job_id task_id", OWNER: "user", TIME: "submitted started ended",
            NUMBER: "time_limit_seconds line run", TRUTH: "is_open is_broken is_mistimed",
        },
    ),
    Model(
        "runs/open_runs", Kind.BY_JOB, "run of which a log gives only the start",
        "irregular_runs! stored.runs stored.events dispatches log_ends",
        {LABEL: "job_id outcome", NUMBER: "run paused", TIME: "marked until ended"},
    ),
    Model(
        "runs/unrecorded_runs", Kind.BY_JOB, "run that only a plan shows",
        "dispatches! planned_records dispatch_hosts owners entries",
        {
            LABEL: "cluster job_id task_id queue host pe outcome", RESERVATION: "reservation_id",
            OWNER: "user group account project department",
            BILLED: "name category", TIME: "submitted started until", NUMBER: "time_limit_seconds run line paused",
            COUNT: "cores source", AMOUNT: "gpus",
        },
    ),
    Model(
        "runs/reruns", Kind.BY_JOB, "run that shares its job with another",
        "irregular_runs! stored.events! stored.runs open_runs unrecorded_runs",
        {LABEL: "job_id", NUMBER: "run", TRUTH: "has_later has_earlier"},
    ),
    Model(
        "runs/adjusted_runs", Kind.BY_JOB, "run that is more than its own record",
        "irregular_runs! unrecorded_runs! run_details! reruns! stored.runs open_runs dispatches",
        columns_of(TABLES["runs"], _ADJUSTED),
        times=("submitted", "started", "ended", "until"), is_usage=True, effect=Effect(_FACTS, *_LIFE),
    ),
    Model("runs/runs", Kind.VIEW, "run", "stored.runs adjusted_runs request_rules"),
    Model(
        "runs/planned_hosts", Kind.BY_JOB, "run whose hosts a plan shows",
        "dispatches! stored.pruned_dispatches! placed_dispatches runs",
        {
            LABEL: "cluster job_id", NUMBER: "run", TIME: "started until earliest latest", LABELS: "hosts",
            COUNTS: "cores",
        },
        times=("earliest", "latest"), effect=Effect("cluster, job_id, started, hosts, cores", "started", "until"),
    ),
    Model(
        "runs/named_placements", Kind.VIEW, "run and host that it names",
        "runs planned_hosts single_host_pes host_aliases",
    ),
    Model("runs/placements", Kind.VIEW, "run and host, within the host's size", "named_placements host_sizes"),
)  # fmt: skip
