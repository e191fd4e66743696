"""Each host's name, size and state over time, and which of its free cores could not be used."""

from serfboard.models.hosts import stated_capacity, unusable_cores
from serfboard.models.model import Effect, Kind, Model
from serfboard.models.plans import PLANNED_JOBS
from serfboard.store.columns import AMOUNT, COUNT, LABEL, NUMBER, TIME, TRUTH

_SIZES = {
    LABEL: "cluster host origin",
    TIME: "start end first last serves_from serves_until",
    COUNT: "cores gpus",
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
        {LABEL: "cluster host queue fact resource text", AMOUNT: "value", TIME: "time last_seen since until"},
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
        "hosts/service", Kind.BY_WEEK, "host and week with runs",
        "named_placements",
        {LABEL: "cluster host", TIME: "first last"},
    ),
    Model(
        "hosts/sizes", Kind.WHOLE, "host and time with one stated size",
        "service host_facts host_states named_hosts host_names booked_objects cycles stated_capacity",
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
        {LABEL: "cluster host", COUNT: "peak"},
    ),
    Model(
        "hosts/capacity", Kind.WHOLE, "host and time with one size",
        "sizes! peaks unsized_hosts",
        _SIZES,
        effect=Effect("cluster, host, cores, memory_bytes", "serves_from", "serves_until"),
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
        {LABEL: "cluster host", TIME: "start end", AMOUNT: "down held stranded"},
        unusable_cores.build, times=("start", "end"),
        effect=Effect("cluster, host, held", "start", '"end"', "held > 0"),
    ),
)  # fmt: skip
