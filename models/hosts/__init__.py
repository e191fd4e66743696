"""Each host's name, size and state over time, which of its free cores could not be used, and what waited for them."""

from serfboard.models.hosts import demand, peaks, stated_capacity, unusable_cores
from serfboard.models.model import Effect, Kind, Model
from serfboard.models.plans import PLANNED_JOBS
from serfboard.store.columns import AMOUNT, COUNT, LABEL, NUMBER, TIME, TRUTH

_SIZES = {
    LABEL: "cluster host origin",
    TIME: "start end first serves_from serves_until",
    COUNT: "cores gpus offline",
    NUMBER: "memory_bytes",
    TRUTH: "out_of_service",
}

MODELS = (
    Model("hosts/host_names", Kind.WHOLE, "name of a host", "named_hosts entry_summary", {LABEL: "cluster name host"}),
    Model(
        "hosts/host_aliases", Kind.WHOLE, "qualified name of a host that goes by its short one",
        "host_names!",
        {LABEL: "cluster name host"},
        touches=PLANNED_JOBS,
    ),
    Model(
        "hosts/host_facts", Kind.WHOLE, "fact about a host or its queue, for a time",
        "stored.host_facts! stored.host_groups host_names",
        {
            LABEL: "cluster host queue fact resource text", AMOUNT: "value",
            TIME: "time last_seen last_stated since until",
        },
    ),
    Model(
        "hosts/host_states", Kind.WHOLE, "host and time in one state",
        "host_facts!",
        {LABEL: "cluster host state", TIME: "start end"},
        effect=Effect("cluster, host", "start", '"end"', "state <> 'up'"),
    ),
    Model(
        "hosts/stated_capacity", Kind.WHOLE, "host that the settings give a size",
        "settings.capacity stored.sources host_names",
        {LABEL: "cluster host", NUMBER: "position cores gpus memory_bytes", TIME: "since until", TRUTH: "seen"},
        stated_capacity.build,
    ),
    Model(
        "hosts/service", Kind.BY_WEEK, "host, queue and week with runs",
        "named_placements",
        {LABEL: "cluster host queue gpu_type", TIME: "first last"},
    ),
    Model(
        "hosts/queue_use", Kind.BY_BLOCK, "block, host and queue",
        "service!",
        {LABEL: "cluster host queue gpu_type", TIME: "first last typed"},
    ),
    Model(
        "hosts/listings", Kind.WHOLE, "listing that names all hosts",
        "stored.host_facts! service",
        {LABEL: "cluster", TIME: "time"},
    ),
    Model(
        "hosts/absences", Kind.WHOLE, "host and time in which such listings lacked it",
        "listings! stored.host_facts host_names",
        {LABEL: "cluster host", TIME: "start end"},
    ),
    Model(
        "hosts/horizons", Kind.VIEW, "cluster, with how far evidence of a host reaches",
        "spans listings record_summary",
    ),
    Model(
        "hosts/sizes", Kind.WHOLE, "host and time with one stated size",
        "queue_use host_facts host_states named_hosts host_names booked_objects cycles stated_capacity "
        "listings absences horizons",
        _SIZES,
    ),
    Model(
        "hosts/unsized_hosts", Kind.WHOLE, "host whose size nothing states",
        "sizes!",
        {LABEL: "cluster host", TIME: "first"},
        effect=Effect("cluster, host", "first", "forever()"),
    ),
    Model(
        "hosts/peaks", Kind.BY_WEEK, "such a host and week",
        "unsized_hosts! named_placements",
        {LABEL: "cluster host", COUNT: "peak gpu_peak"},
        peaks.build,
    ),
    Model(
        "hosts/capacity", Kind.WHOLE, "host and time with one size",
        "sizes! peaks unsized_hosts",
        _SIZES,
        effect=Effect("cluster, host, cores, memory_bytes, gpus, offline", "serves_from", "serves_until"),
    ),
    Model(
        "hosts/host_sizes", Kind.WHOLE, "host with runs and time with one number of cores",
        "capacity!",
        {LABEL: "cluster host", TIME: "start end first", COUNT: "cores"},
        effect=Effect("cluster, host, start, cores", "greatest(start, first)", "forever()"),
    ),
    Model(
        "hosts/unusable_cores", Kind.BY_DAY, "host and time in which free cores were down, held or stranded",
        "plan_spans! host_states! placements capacity claims advance_reservations",
        {LABEL: "cluster host", TIME: "start end", AMOUNT: "down held stranded down_gpus"},
        unusable_cores.build, times=("start", "end"),
        effect=Effect("cluster, host, down, held, stranded, down_gpus", "start", '"end"'),
    ),
    Model(
        "hosts/queue_hosts", Kind.WHOLE, "queue, host and time in which that serves it",
        "host_facts listings queue_use horizons",
        {LABEL: "cluster queue host", TIME: "start end", TRUTH: "estimated"},
        effect=Effect("cluster, queue, host", "start", '"end"'),
    ),
    Model(
        "hosts/gpu_hosts", Kind.WHOLE, "host with GPUs",
        "capacity! host_facts queue_use",
        {LABEL: "cluster host gpu_type"},
    ),
    Model("hosts/pool_hosts", Kind.VIEW, "queue or GPU type, host and time", "queue_hosts gpu_hosts"),
    Model(
        "hosts/demand", Kind.BY_DAY, "queue or GPU type, and hour",
        "queue_hosts! gpu_hosts! pool_hosts spans runs placements host_aliases unusable_cores capacity",
        {
            LABEL: "cluster queue gpu_type", TIME: "start end", NUMBER: "waiting_seconds full_seconds",
            AMOUNT: "size free gpu_size free_gpus queued queued_gpus queued_full queued_gpus_full starts wait",
        },
        demand.build, times=("start", "end"),
    ),
)  # fmt: skip
