"""Whose usage it is. One login can be two people, on two clusters or one after the other."""

from collections import defaultdict
from dataclasses import replace

from serfboard.queries.directory.directory import rules_of, usable_keys
from serfboard.queries.directory.file import PERSONAL
from serfboard.queries.directory.rules import Rule
from serfboard.queries.selection import Selection
from serfboard.queries.usage.usage import usage
from serfboard.store import Snapshot


def real_names(snapshot: Snapshot, selection: Selection, key: str) -> dict[str, str]:
    """Of each value of the key, all that its selected usage has. A file with a fault gives none."""
    applied = _applied(snapshot, selection, key, "name")
    return {value: " / ".join(dict.fromkeys(rule.value for rule in rules)) for value, rules in applied.items()}


def addresses(snapshot: Snapshot, selection: Selection, key: str) -> dict[str, list[str]]:
    """The latest of each value of the key. One whose selected usage may be of two owners has none."""
    names, found = _applied(snapshot, selection, key, "name"), {}
    for value, rules in _applied(snapshot, selection, key, "email").items():
        named, emails = ({rule.value for rule in own} for own in (names.get(value, ()), rules))
        if key == "user":
            is_one = len(named or emails) == 1
        else:  # a project can get a new name and a new lead
            is_one = len(emails) == 1 or len({rule.match.get("cluster") for rule in rules}) == 1
        found[value] = rules[-1].value.split() if is_one else []
    return found


def _applied(snapshot: Snapshot, selection: Selection, key: str, column: str) -> dict[str, list[Rule]]:
    """For each value of the key, the rules that give some of its usage this column, the earliest first."""
    applied, told = defaultdict(list), f"{key}_{column}"
    if told in PERSONAL and told in usable_keys(snapshot):
        asked = replace(selection, by=(key, told), measures=("runs",), compare=False)
        pairs = set(usage(snapshot, asked).select(key, told).rows())
        for rule in sorted(rules_of(snapshot, told), key=lambda rule: rule.start):
            if (rule.match[key], rule.value) in pairs:
                applied[rule.match[key]].append(rule)
    return applied
