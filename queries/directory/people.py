"""Whose usage it is. One login can be two people, on two clusters or one after the other."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from serfboard.queries.directory.directory import rules_of, usable_keys
from serfboard.queries.directory.file import MATCHED, PERSONAL
from serfboard.queries.directory.rules import Rules
from serfboard.queries.selection import Selection
from serfboard.queries.usage.usage import usage
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS


def real_names(snapshot: Snapshot, selection: Selection, key: str) -> dict[str, str]:
    """Of each value of the key, all that its selected usage has. A file with a fault gives none."""
    name = f"{key}_name"
    found = _usage_by(snapshot, selection, key, name).items()
    names = {value: [row[name] for row in rows if row[name] not in (None, OTHERS)] for value, rows in found}
    return {value: " / ".join(own) for value, own in names.items() if own}


def addresses(snapshot: Snapshot, selection: Selection, key: str) -> dict[str, list[str]]:
    """The latest that the owner of each value's selected usage has by the period's end. Where that usage may be of
    two owners, there is none. A project stays one under a new name or lead, but not on another cluster."""
    email, name, end = f"{key}_email", f"{key}_name", selection.bounds.end - 1
    named = [name] if key == "user" and name in usable_keys(snapshot) else []
    if not (used := _usage_by(snapshot, selection, key, email, "cluster", *named)):
        return {}
    emails, names = (Rules(rules_of(snapshot, column), MATCHED) for column in (email, name))
    found = {}
    for value, rows in used.items():
        people = {row.get(name) or row[email] for row in rows} if key == "user" else set()
        by_cluster = {}
        for row in rows:
            owner = {key: value, "cluster": row["cluster"]}
            current = emails.value(owner, end)
            is_same = people <= {names.value(owner, end) or current}
            by_cluster[row["cluster"]] = (is_same and current) or row[email]
        if any(latest := set(by_cluster.values())) or len(people) > 1:
            found[value] = str(*latest).split() if len(latest) == 1 and len(people) < 2 else []
    return found


def _usage_by(
    snapshot: Snapshot, selection: Selection, key: str, listed: str, *more: str
) -> dict[str, list[dict[str, Any]]]:
    """For each value of the key, what the directory says of its usage, the earliest rule first."""
    found = defaultdict(list)
    if listed in PERSONAL and listed in usable_keys(snapshot):
        starts = {(rule.match[key], rule.value): rule.start for rule in rules_of(snapshot, listed)}
        rows = usage(snapshot, replace(selection, by=(key, listed, *more), measures=("runs",), compare=False))
        for row in sorted(rows.to_dicts(), key=lambda row: starts.get((row[key], row[listed]), -1)):
            found[row[key]].append(row)
    return found
