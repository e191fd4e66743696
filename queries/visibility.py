"""What a restricted viewer's queries read in place of each table: the same rows, without other people's names.

The rules go by a column's name, so they cover a new table. Numbers are public, which keeps the cluster's totals right.
Text is hidden in other people's rows unless a rule here says otherwise. Filters and groupings see only what is left.
"""

import re
import secrets
from functools import partial

import duckdb

from serfboard.access import Visibility
from serfboard.store import Snapshot

OTHERS = "(others)"
"""Stands for every user, group, account, project and department that the viewer may not see."""
PERSON = "person_mark"
"""Beside `user`, so that people can be counted. It is dropped from every result."""

OWNER_COLUMNS = ("user", "group", "account", "project", "department")
PUBLIC_TEXT = frozenset(
    {"cluster", "queue", "pe", "host", "hosts", "step_hosts", "member", "job_id", "task_id", "task", "step"}
    | {"outcome", "state", "event", "kind", "level", "resource", "fact", "origin", "bound"}
    | {"scheduler", "format", "timezone", "assumed", "queues", "cause", "cause_jobs", "cause_hosts"}
)
QUOTA_COLUMNS = ("object", "resource")
"""At the level of a quota, these name its rule and the user or project that it limits."""
NUMBERED_RESERVATION = r"[RSM]?\d+(\[\d+\])?"
"""An id that Grid Engine or PBS gave out. Any other was chosen by a person, and can hold a name."""
_TABLE = re.compile(r"\b(stored|derived)\.(\w+)")
_NOT_TEXT = re.compile(r"(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\)|BOOLEAN|DATE|TIMESTAMP)(\[\])?")
# A table with such a column records usage. Finance sees whose it is, and the job's name and request.
_USAGE = re.compile(r"elapsed|(wall|core|cpu|gpu)_(seconds|hours|millionths)")
_USAGE_TEXT = (*OWNER_COLUMNS, "name", "category")
_SALT = secrets.token_hex(16)


def _mark(column: str) -> str:
    """For text that queries join on: equal values stay equal, and tell nothing else."""
    return f"'#' || left(md5('{_SALT}' || {column}), 10)"


def _reservation(column: str) -> str:
    """Slurm and Maui call a reservation by a name that someone chose."""
    return f"if(regexp_full_match({column}, '{NUMBERED_RESERVATION}'), {column}, {_mark(column)})"


# What everyone gets of a column, by (table, column) or by column alone.
_FOR_EVERYONE: dict[str | tuple[str, str], str] = {
    "reservation_id": _reservation("reservation_id"),
    ("bookings", "place"): f"if(place = host, place, {_mark('place')})",
    ("host_names", "name"): "name",
    ("host_groups", "name"): "name",
    ("host_facts", "text"): "text",
    ("host_loads", "name"): "name",
    ("host_loads", "text"): "if(name IN ('status', 'properties'), text, NULL)",  # a note can blame someone
    ("configuration", "name"): "name",
    ("configuration", "object"): f"if(kind = 'reservation', {_reservation('object')}, object)",
    ("configuration", "value"): f"if(kind = 'reservation', {_reservation('value')}, value)",
    ("shares", "path"): "if(path = '/', path, NULL)",
}
# What is left of a column in other people's rows, where that is not nothing.
_OF_OTHERS = {name: f"""if("{name}" IS NULL, NULL, '{OTHERS}')""" for name in OWNER_COLUMNS} | {
    "status": "regexp_replace(status, ' by .*', '')"  # Slurm: CANCELLED by 1042
}
_ROWS = {
    "configuration": "kind IN ('scheduler', 'cluster', 'pe', 'resource', 'prime', 'reservation')",
    "books": "false",
}
_IS_USER = """"user"::VARCHAR = getvariable('viewer')::VARCHAR"""
_IS_LEAD = "list_contains(getvariable('viewer_leads')::VARCHAR[], project::VARCHAR)"
# An event names no owner. Ids get reused, so it belongs to the job that was submitted at the time that it states.
_OWN_EVENT = f"""
    (cluster, job_id, coalesce(submitted, -1)) IN (
        SELECT cluster, job_id, submitted FROM stored.jobs WHERE {_IS_USER} OR {_IS_LEAD}
        UNION SELECT cluster, job_id, submitted FROM stored.runs WHERE {_IS_USER} OR {_IS_LEAD}
    )
"""


def restriction(snapshot: Snapshot) -> Visibility | None:
    """None where every job is seen by name."""
    return None if snapshot.visibility is None or snapshot.visibility.all_jobs else snapshot.visibility


def own_rows(snapshot: Snapshot) -> str:
    """The condition that leaves other people's jobs out of a list, where anonymous rows would only be in the way."""
    return f""""user" IS DISTINCT FROM '{OTHERS}'""" if restriction(snapshot) else "true"


def masked(snapshot: Snapshot, visibility: Visibility, sql: str, cursor: duckdb.DuckDBPyConnection) -> str:
    """The SQL over masking views, which are made once for all viewers. The cursor is told who is looking."""
    whole = snapshot.unmasked
    for _, table in _TABLE.findall(_OWN_EVENT):
        whole.open_table(table)
    for schema, table in set(_TABLE.findall(sql)):
        whole.cached(("masks", schema), partial(_create_schema, cursor, schema))
        whole.cached(("mask", schema, table), partial(_create_mask, cursor, schema, table))
    values = {
        "viewer": visibility.user,
        "viewer_leads": sorted(visibility.projects),
        "viewer_usage": visibility.all_usage,
    }
    for name, value in values.items():
        if value:  # one that is not set reads as NULL, which allows nothing
            cursor.execute(f"SET VARIABLE {name} = $value", {"value": value})
    return _TABLE.sub(r"masked_\1.\2", sql)


def _create_schema(cursor: duckdb.DuckDBPyConnection, schema: str) -> None:
    cursor.execute(f"CREATE SCHEMA masked_{schema}")


def _create_mask(cursor: duckdb.DuckDBPyConnection, schema: str, table: str) -> None:
    types = {row[0]: row[1] for row in cursor.execute(f"DESCRIBE {schema}.{table}").fetchall()}
    tests = [test for column, test in (("user", _IS_USER), ("project", _IS_LEAD)) if column in types]
    own = _OWN_EVENT if table == "events" else " OR ".join(tests) or "false"
    is_usage = any(map(_USAGE.fullmatch, types))

    def seen(name: str) -> str:
        if rule := _FOR_EVERYONE.get((table, name)) or _FOR_EVERYONE.get(name):
            return rule
        if name in QUOTA_COLUMNS and "level" in types:
            return f"if(level = 'L', '(quota)', {name})"
        if name in PUBLIC_TEXT or (name not in OWNER_COLUMNS and _NOT_TEXT.fullmatch(types[name])):
            return f'"{name}"'
        allowed = f"{own} OR getvariable('viewer_usage')::BOOLEAN" if is_usage and name in _USAGE_TEXT else own
        return f"""CASE WHEN {allowed} THEN "{name}" ELSE {_OF_OTHERS.get(name, "NULL")} END"""

    columns = [f'{seen(name)} AS "{name}"' for name in types]
    columns += [f"""if("user" IS NULL, NULL, hash('{_SALT}', "user")) AS {PERSON}"""] if "user" in types else []
    cursor.execute(
        f"CREATE VIEW masked_{schema}.{table} AS "
        f"SELECT {', '.join(columns)} FROM {schema}.{table} WHERE {_ROWS.get(table, 'true')}"
    )
