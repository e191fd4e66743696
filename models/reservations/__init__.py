"""The starts that plans promised, advance reservations, and the cores that each kept idle."""

import polars as pl

from serfboard.models.model import Effect, Kind, Model, sql_file
from serfboard.models.reservations import drains
from serfboard.periods import DAY, FOREVER, HOUR
from serfboard.store.columns import AMOUNT, COUNT, LABEL, NUMBER, OWNER, PRIVATE, RESERVATION, TIME, TRUTH

LEADS = pl.DataFrame(
    [
        ("under 15 min", -FOREVER, 900),
        ("15 min to 1 h", 900, HOUR),
        ("1 to 4 h", HOUR, 4 * HOUR),
        ("4 to 12 h", 4 * HOUR, 12 * HOUR),
        ("12 h to 2 days", 12 * HOUR, 2 * DAY),
        ("over 2 days", 2 * DAY, FOREVER),
    ],
    ["lead", "shortest", "longest"],
    orient="row",
)
"""How far ahead a promised start lies."""

_RELEASED = 'least("end", released, forever())'

MODELS = (
    Model(
        "reservations/promised_starts", Kind.BY_JOB, "waiting job and range of cycles with one promised start",
        "job_spans! dispatches planned_records stored.jobs cycles",
        {
            LABEL: "cluster job_id task task_id queue", NUMBER: "reservation position",
            COUNT: "first last cores started_in", TIME: "time until start end started",
        },
    ),
    Model(
        "reservations/promises", Kind.BY_JOB, "first promise or change of promise",
        "promised_starts! cycles",
        {
            LABEL: "cluster job_id task queue", NUMBER: "reservation position moved change", COUNT: "cycle cores move",
            TIME: "time start old_start time_before", TRUTH: "compared begins",
        },
    ),
    Model(
        "reservations/reservers", Kind.BY_JOB, "job reservation, with its owner",
        "promised_starts! owners",
        {
            LABEL: "cluster job_id task_id", NUMBER: "reservation", PRIVATE: "name", OWNER: "user project",
            TIME: "submitted",
        },
    ),
    Model(
        "reservations/job_reservations", Kind.BY_JOB, "job reservation, after its last cycle",
        "promised_starts! promises",
        {
            LABEL: "cluster job_id task queue", NUMBER: "reservation slips", COUNT: "first last cores started_in",
            TIME: "since first_promise last_promise end started until",
        },
    ),
    Model(
        "reservations/promise_samples", Kind.BY_JOB, "started job and lead of its promise",
        "promised_starts! reservers",
        {
            LABEL: "cluster job_id lead queue size", OWNER: "user project", NUMBER: "reservation error shortest",
            TIME: "started", COUNT: "started_in first",
        },
        lambda inputs: inputs.query(sql_file("reservations/promise_samples"), leads=LEADS),
    ),
    Model(
        "reservations/advance_reservations", Kind.WHOLE, "advance reservation and host",
        "stored.advance_reservations! advance_entries! cycle_ranges cycles host_aliases capacity stored.sources",
        {
            LABEL: "cluster queue host", RESERVATION: "reservation_id", PRIVATE: "name", OWNER: "user account",
            TIME: "start end granted released", COUNT: "cores",
        },
        effect=Effect('cluster, reservation_id, host, cores, start, "end"', "start", _RELEASED),
    ),
    Model(
        "reservations/drains", Kind.BY_DAY, "reservation and time in which it held cores",
        "unusable_cores! claims advance_reservations placements capacity",
        {
            LABEL: "cluster", NUMBER: "reservation", RESERVATION: "reservation_id", TIME: "start end lo hi",
            AMOUNT: "held_cores",
        },
        drains.build, times=("lo", "hi"),
    ),
)  # fmt: skip
