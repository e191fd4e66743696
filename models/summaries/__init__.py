"""What is true of all history. Each block of parts is summed up when it changes, and the summaries are merged."""

from serfboard.models.model import Effect, Kind, Model
from serfboard.store.columns import AMOUNT, COUNT, LABEL, NUMBER, OWNER, PRIVATE, TIME, TRUTH

MODELS = (
    Model(
        "summaries/record_summary", Kind.BY_BLOCK, "block and cluster",
        "stored.runs!",
        {
            LABEL: "cluster", NUMBER: "runs starts longest_run_seconds",
            TIME: "first last first_record last_record last_logged",
        },
    ),
    Model(
        "summaries/record_hours", Kind.BY_BLOCK, "block and hour in which runs ended",
        "stored.runs!",
        {LABEL: "cluster", TIME: "first last"},
    ),
    Model(
        "summaries/record_names", Kind.BY_BLOCK, "block, owner, queue and parallel environment",
        "stored.runs!",
        {LABEL: "cluster queue pe", OWNER: "user project account group", TRUTH: "gpus memory"},
        is_usage=True,
    ),
    Model(
        "summaries/log_summary", Kind.BY_BLOCK, "block, source and kind of row",
        "stored.steps stored.cycles stored.jobs stored.events stored.shares stored.host_facts stored.host_loads "
        "stored.advance_reservations",
        {LABEL: "cluster kind", COUNT: "source", TIME: "first last"},
    ),
    Model(
        "summaries/named_hosts", Kind.BY_BLOCK, "block and name of a host",
        "stored.runs stored.steps stored.host_facts stored.host_groups stored.host_loads stored.advance_reservations",
        {LABEL: "cluster name kind", TIME: "first last"},
    ),
    Model(
        "summaries/entry_summary", Kind.BY_BLOCK, "block, source, object and resource",
        "stored.entries!",
        {
            LABEL: "cluster level kind resource pe queue host", COUNT: "source first last first_booked",
            NUMBER: "lines reserving endless",
        },
    ),
    Model(
        "summaries/advance_entries", Kind.BY_BLOCK, "entry of an advance reservation's cores",
        "stored.entries!",
        {LABEL: "queue host", COUNT: "source first last", TIME: "start end", AMOUNT: "amount"},
    ),
    Model(
        "summaries/suspect_records", Kind.BY_BLOCK, "suspect record",
        "stored.runs! stored.steps!",
        {
            LABEL: "cluster job_id task_id reason", AMOUNT: "stated counted", COUNT: "source", NUMBER: "line",
            TIME: "submitted started ended",
        },
    ),
    Model(
        "summaries/account_paths", Kind.BY_BLOCK, "block, day and place of an account in a share tree",
        "stored.shares!",
        {LABEL: "cluster", COUNT: "source", OWNER: "project", PRIVATE: "path", NUMBER: "day", TIME: "first last"},
    ),
    Model("summaries/record_gaps", Kind.VIEW, "stretch of over an hour in which no run ended", "record_hours"),
    Model(
        "summaries/log_ends", Kind.WHOLE, "cluster, with how far its log of jobs reaches",
        "log_summary record_summary",
        {LABEL: "cluster", TIME: "last"},
        touches="SELECT job_id FROM derived.open_runs WHERE marked IS NULL",
    ),
    Model(
        "summaries/spans", Kind.WHOLE, "cluster, with its first and last logged event",
        "record_summary log_summary cycles dispatches stored.sources",
        {LABEL: "cluster", TIME: "first last"},
        effect=Effect("cluster", "first", "last"),
    ),
)  # fmt: skip
