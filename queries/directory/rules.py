"""Dated rules that give usage a value, such as its payer or its faculty."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from serfboard.periods import FOREVER
from serfboard.sheets import tidy


@dataclass(frozen=True)
class Rule:
    """Usage that has all the values in `match` gets this `value` during [start, end)."""

    match: dict[str, str]
    value: str
    start: int = 0
    end: int = FOREVER
    settled: bool = False
    """Its spelling is final, so that a closed month's payers do not move when a cluster is renamed or forgotten."""


class Rules:
    """Where two apply, the one that names an earlier key of the `order` wins, and then the one that starts later."""

    def __init__(self, rules: Iterable[Rule], order: Sequence[str]) -> None:
        index: dict[tuple[str, ...], dict[tuple[str, ...], list[Rule]]] = defaultdict(lambda: defaultdict(list))
        for rule in sorted(rules, key=lambda rule: -rule.start):
            index[tuple(rule.match)][tuple(rule.match.values())].append(rule)
        self._index = dict(sorted(index.items(), key=lambda item: [key not in item[0] for key in order]))

    def value(self, run: Mapping[str, Any], at: int) -> str | None:
        for keys, rules in self._index.items():
            for rule in rules.get(tuple(tidy(run.get(key) or "") for key in keys), ()):
                if rule.start <= at < rule.end:
                    return rule.value
        return None

    def tables(self) -> Iterator[tuple[tuple[str, ...], list[tuple[Any, ...]]]]:
        """For each set of keys, the winning one first: rows of their values, start, end and value, none overlapping."""
        for keys, rules in self._index.items():
            yield keys, [(*names, *stretch) for names, own in rules.items() for stretch in _stretches(own)]


def _stretches(rules: list[Rule]) -> Iterator[tuple[int, int, str]]:
    if len(rules) == 1:
        yield rules[0].start, rules[0].end, rules[0].value
        return
    for start, end in pairwise(sorted({at for rule in rules for at in (rule.start, rule.end)})):
        if winner := next((rule for rule in rules if rule.start <= start < rule.end), None):
            yield start, end, winner.value
