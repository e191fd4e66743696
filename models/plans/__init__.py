"""From the entries of plans to what each job held or reserved, and when."""

from serfboard.models.model import NO_JOBS, Effect, Kind, Model, sql_file
from serfboard.models.plans import cycles
from serfboard.store.columns import AMOUNT, COUNT, LABEL, NUMBER, OWNER, PRIVATE, TIME, TRUTH, text

PLANNED_JOBS = "SELECT job_id FROM derived.job_spans"
_OWNERS = "user group account project department"

MODELS = (
    Model(
        "plans/cycles", Kind.WHOLE, "cycle, numbered and dated",
        "stored.cycles! stored.cycle_clocks stored.configuration",
        {
            LABEL: "cluster", COUNT: "cycle entries source ordinal completed_by", TIME: "time earliest latest until",
            TRUTH: "exact is_pass tells_running",
        },
        cycles.build, touches=sql_file("plans/touched_by_cycles"),
    ),
    Model(
        "plans/cycle_ranges", Kind.WHOLE, "range of a source's ordinals that are consecutive cycles",
        "cycles!",
        {LABEL: "cluster", COUNT: "source shift low high"},
        touches=NO_JOBS,
    ),
    Model(
        "plans/plan_spans", Kind.WHOLE, "cluster with cycles",
        "cycles!",
        {LABEL: "cluster", NUMBER: "cycles plans", TIME: "first last until since till"},
        effect=Effect("cluster", "first", "until"),
    ),
    Model(
        "plans/entries", Kind.VIEW, "entry, with the numbers of its cycles",
        "stored.entries cycle_ranges host_aliases",
    ),
    Model(
        "plans/booked_objects", Kind.WHOLE, "object and resource that plans name",
        "entry_summary! cycle_ranges host_aliases",
        {LABEL: "cluster level kind resource pe queue host", NUMBER: "lines", COUNT: "first last first_booked"},
    ),
    Model(
        "plans/memory_resources", Kind.WHOLE, "cluster whose plans book memory",
        "booked_objects!",
        {LABEL: "cluster resource"},
        touches=PLANNED_JOBS,
    ),
    Model(
        "plans/job_spans", Kind.BY_JOB, "job and range of cycles in which its entries stay the same",
        "stored.entries! cycle_ranges cycles",
        {
            LABEL: "cluster job_id task_id state queue pe", COUNT: "first last", TIME: "start end",
            NUMBER: "queue_line position", AMOUNT: "cores parallel_cores", TRUTH: "lends",
        },
    ),
    Model(
        "plans/bookings", Kind.BY_JOB, "job, place and range of cycles",
        "job_spans! entries",
        {
            LABEL: "cluster job_id task_id task state host queue",
            text("if(place = host, place, anonymous(place))"): "place", TRUTH: "reserving in_queue", TIME: "start end",
            AMOUNT: "cores", COUNT: "first last", NUMBER: "position",
        },
    ),
    Model(
        "plans/dispatches", Kind.BY_JOB, "time that a plan shows a job as started",
        "job_spans! cycles stored.jobs",
        {
            LABEL: "cluster job_id task_id pe", TIME: "start planned_end last_seen", COUNT: "first last parallel_cores",
            NUMBER: "dispatch paused", TRUTH: "has_queues witnessed going",
        },
    ),
    Model(
        "plans/dispatch_hosts", Kind.BY_JOB, "dispatch, queue and host",
        "dispatches! bookings entries",
        {LABEL: "job_id queue host", NUMBER: "dispatch", COUNT: "cores"},
    ),
    Model("plans/placed_dispatches", Kind.VIEW, "dispatch, with its hosts", "dispatches dispatch_hosts"),
    Model(
        "plans/planned_records", Kind.BY_JOB, "record of a job id that a plan names",
        "job_spans! stored.runs cycles",
        {
            LABEL: "cluster job_id task_id", OWNER: _OWNERS, PRIVATE: "name category",
            TIME: "submitted started ended seen", NUMBER: "run time_limit_seconds",
        },
    ),
    Model(
        "plans/owners", Kind.BY_JOB, "job id in a plan, and its owner for a time",
        "job_spans! planned_records stored.jobs stored.events",
        {
            LABEL: "cluster job_id", OWNER: _OWNERS, PRIVATE: "name category", TIME: "submitted since until",
            NUMBER: "time_limit_seconds", TRUTH: "is_array",
        },
    ),
    Model(
        "plans/claims", Kind.BY_JOB, "job's claim to a host's cores or memory, for a range of cycles",
        "job_spans! bookings promised_starts entries memory_resources owners cycles",
        {
            LABEL: "cluster job_id task host", COUNT: "first last", AMOUNT: "reserved memory", NUMBER: "reservation",
            TIME: "due start end", TRUTH: "exclusive",
        },
        times=("start", "end"),
        effect=Effect("cluster, host, reserved, memory, exclusive, reservation, due", "start", '"end"'),
    ),
)  # fmt: skip
