"""The directory's keys and rules, as a viewer may know them."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from serfboard.errors import SettingsError
from serfboard.queries.directory.accounts import LEVEL, tree_rules
from serfboard.queries.directory.file import PERSONAL, listed_rules
from serfboard.queries.directory.rules import Rule, Rules
from serfboard.queries.engine import query
from serfboard.queries.keys import KEYS, RUN_KEYS, check_keys
from serfboard.queries.visibility import hiding_faults, restriction
from serfboard.sheets import loosely, tidy
from serfboard.store import Snapshot
from serfboard.store.columns import OTHERS


def listed(snapshot: Snapshot) -> dict[str, list[Rule]]:
    """All that the file says, whoever asks."""
    with hiding_faults(snapshot, "the directory"):
        return snapshot.unmasked.cached("directory file", partial(listed_rules, snapshot.settings))


def directory_keys(snapshot: Snapshot) -> list[str]:
    return [*listed(snapshot), *_tree(snapshot)]


def usable_keys(snapshot: Snapshot) -> list[str]:
    """For a page, which goes on without a file that has a fault."""
    try:
        return directory_keys(snapshot)
    except SettingsError:
        return list(_tree(snapshot))


def check_site_keys(snapshot: Snapshot, keys: Iterable[str], own: Collection[str] = KEYS) -> None:
    """A view takes its `own` keys and the directory's."""
    if others := set(keys) - set(own):
        check_keys(others, dict.fromkeys([*own, *directory_keys(snapshot)]))


def rules_of(snapshot: Snapshot, key: str) -> list[Rule]:
    """Those about the users, projects and accounts that the viewer sees by name."""
    return snapshot.cached(("directory", key), partial(_rules_of, snapshot, key))


def details(
    snapshot: Snapshot, owner: str, name: str, at: int | None = None, cluster: str | None = None
) -> dict[str, str]:
    """The directory's values for one user, project or account, on which the clusters agree. A file with a fault gives
    none."""
    at = int(time.time()) if at is None else at
    found = {}
    with suppress(SettingsError):
        for key in listed(snapshot):
            own = [rule for rule in rules_of(snapshot, key) if rule.match.get(owner) == name]
            # A row of a user in a project gives that user's name, but the faculty only of their work in that project.
            if not (key.startswith(f"{owner}_") and key in PERSONAL):
                own = [rule for rule in own if rule.match.keys() <= {owner, "cluster"}]
            placed = ({"cluster": rule.match["cluster"]} if "cluster" in rule.match else {} for rule in own)
            rules = Rules((replace(rule, match=match) for rule, match in zip(own, placed, strict=True)), ["cluster"])
            values = {rules.value({"cluster": one}, at) for one in ([cluster] if cluster else snapshot.clusters)}
            if len(stated := list(filter(None, values))) == 1:
                found[key] = stated[0]
    return found


def key_below(snapshot: Snapshot, key: str) -> str | None:
    """The next step down the organization, as from faculty to department to user. None for any other key."""
    if key.startswith(LEVEL):
        below = f"{LEVEL}{int(key.removeprefix(LEVEL)) + 1}"
        return below if below in _tree(snapshot) else "user"
    try:
        further = {name: rules for name, rules in listed(snapshot).items() if name not in PERSONAL}
    except SettingsError:
        return None
    if key not in further:
        return None
    parents = {(*rule.match.items(), rule.start): rule.value for rule in further[key]}
    sizes = {}
    for name, rules in further.items():
        pairs = {(rule.value, parents.get((*rule.match.items(), rule.start))) for rule in rules}
        pairs = {pair for pair in pairs if pair[1]}
        size = len({child for child, _ in pairs})
        if size > len({parent for _, parent in pairs}) and len(pairs) <= 1.2 * size:  # a few may belong to two
            sizes[name] = size
    return min(sizes, key=sizes.__getitem__, default="user")


def _tree(snapshot: Snapshot) -> dict[str, list[Rule]]:
    return snapshot.unmasked.cached("account tree", partial(tree_rules, snapshot))


def _rules_of(snapshot: Snapshot, key: str) -> list[Rule]:
    if (viewer := restriction(snapshot)) and not viewer.all_usage:
        own = {"user": {viewer.user}, "project": viewer.projects, "account": set(), "cluster": snapshot.clusters}
        seen = {column: {*names, *logged_names(snapshot, column)} for column, names in own.items()}
        rules = rules_of(snapshot.unmasked, key)
        return [rule for rule in rules if all(name in seen[column] for column, name in rule.match.items())]
    if key.startswith(LEVEL):
        return _tree(snapshot).get(key, [])
    return respelled(snapshot, listed(snapshot).get(key, []))


def respelled(snapshot: Snapshot, rules: Sequence[Rule]) -> list[Rule]:
    """A name that no record has stands for the only one that differs just in case or leading zeros."""
    for column in {column for rule in rules for column in rule.match}:
        spellings = _spellings(snapshot, column, {rule.match[column] for rule in rules if column in rule.match})
        if odd := [rule for rule in rules if rule.match.get(column) in spellings and not rule.settled]:
            odd.sort(key=lambda rule: rule.match[column] in spellings[rule.match[column]])  # the last one holds
            mended = (
                replace(rule, match=rule.match | {column: name})
                for rule in odd
                for name in spellings[rule.match[column]]
            )
            exact = (rule for rule in rules if rule.match.get(column) not in spellings or rule.settled)
            rules = list({(*rule.match.items(), rule.start): rule for rule in (*mended, *exact)}.values())
    return list(rules)


def settled(snapshot: Snapshot, rules: Sequence[Rule]) -> tuple[Rule, ...]:
    """Marks those whose names the records already have in some spelling. Only the others can still be respelled."""
    alike = {column: _alike(snapshot, column) for column in {column for rule in rules for column in rule.match}}
    return tuple(
        replace(rule, settled=all(loosely(tidy(name)) in alike[column] for column, name in rule.match.items()))
        for rule in rules
    )


def _spellings(snapshot: Snapshot, column: str, named: set[str]) -> dict[str, list[str]]:
    """Of each name that is logged otherwise: as SQL must match it, and tidy, as `Rules.value` does."""
    alike, spellings = _alike(snapshot, column), {}
    for name in named:
        near = alike.get(loosely(tidy(name)), [])
        logged = [one for one in near if tidy(one) == name] or near
        if logged != [name] and len(meant := set(map(tidy, logged))) == 1:
            spellings[name] = sorted({*meant, *logged})
    return spellings


def _alike(snapshot: Snapshot, column: str) -> dict[str, list[str]]:
    def grouped() -> dict[str, list[str]]:
        alike = defaultdict(list)
        for name in logged_names(snapshot, column):
            alike[loosely(tidy(name))].append(name)
        return dict(alike)

    return snapshot.cached(("alike names", column), grouped)


def logged_names(snapshot: Snapshot, column: str) -> set[str]:
    """The users, projects, accounts or clusters of the runs that the viewer sees by name."""
    sql = f"SELECT DISTINCT {RUN_KEYS[column]} FROM derived.record_names"
    return snapshot.cached(sql, lambda: set(query(snapshot, sql).to_series().drop_nulls()) - {OTHERS})
