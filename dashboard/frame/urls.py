"""The URL, which holds every choice on a page."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from urllib.parse import parse_qsl, urlencode

from serfboard.errors import UsageError, unknown_name
from serfboard.queries.selection import Selection, parse_selection
from serfboard.store import Snapshot

Value = str | int | Iterable[str] | None
PERIOD_PARAMETERS = ("period", "from", "to")
_PLAIN_PARAMETERS = ("period", "timezone", "cluster", "by", "at", "cycle", "measures", "step")
SELECTION_PARAMETERS = (*_PLAIN_PARAMETERS, "from", "to", "where", "compare")
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Url:
    path: str
    parameters: tuple[tuple[str, str], ...] = ()
    known: frozenset[str] | None = None
    """In a card's address, the parameters that it may read. The browser keeps the others when a link is followed."""
    removed: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, path: str, query: str) -> "Url":
        return cls(path, tuple(parse_qsl(query.removeprefix("?"), keep_blank_values=True)))

    def __str__(self) -> str:
        """A card's address is written as changes to the browser's: with no path, and with a blank for a removal."""
        if self.known is not None:
            return "?" + "&".join(map(_encoded, [*self.parameters, *((name, "") for name in sorted(self.removed))]))
        return f"{self.path}?{'&'.join(map(_encoded, self.parameters))}" if self.parameters else self.path

    def for_card(self, names: Collection[str]) -> "Url":
        return replace(self.only(*names), known=frozenset(names))

    def values(self, name: str) -> list[str]:
        self._check_known(name)
        return [value for key, value in self.parameters if key == name]

    def _check_known(self, *names: str) -> None:
        if self.known is not None and not self.known.issuperset(names):
            raise LookupError(f"this card reads {sorted(set(names) - self.known)}, which its Card does not name")

    def get(self, name: str) -> str | None:
        values = self.values(name)
        if len(values) > 1:
            raise UsageError(f'the parameter "{name}" is given {len(values)} times; give it once')
        return (values[0] or None) if values else None

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        value = self.get(name) or default
        if value not in choices:
            raise UsageError(unknown_name(name, value, choices))
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.get(name)
        if value is not None and value.lower() not in _FLAGS:
            raise UsageError(f'{name} is "{value}"; give 1 or 0')
        return default if value is None else _FLAGS[value.lower()]

    def number(self, name: str, default: int) -> int:
        value = self.get(name)
        if value is not None and not (value.isascii() and value.isdigit() and len(value) < 12 and int(value)):
            raise UsageError(f'{name} is "{value}"; give a whole number from 1 up')
        return default if value is None else int(value)

    def check(self, known: Collection[str]) -> None:
        for name, _ in self.parameters:
            if name not in known:
                raise UsageError(unknown_name("parameter", name, known))

    def changed(self, changes: Mapping[str, Value] | None = None, /, **more: Value) -> "Url":
        """With these parameters replaced. None removes one, and a list repeats it."""
        wanted = {**(changes or {}), **more}
        pairs = [pair for pair in self.parameters if pair[0] not in wanted]
        for name, value in wanted.items():
            pairs += [(name, str(one)) for one in ([value] if isinstance(value, str | int) else value or ())]
        if self.known is None:
            return Url(self.path, tuple(pairs))
        return Url(
            self.path, tuple(pairs), self.known.union(wanted), self.removed.union(wanted).difference(dict(pairs))
        )

    def without(self, *names: str) -> "Url":
        return self.changed(dict.fromkeys(names))

    def only(self, *names: str) -> "Url":
        """A link to it drops all other parameters, also those of other cards."""
        self._check_known(*names)
        return Url(self.path, tuple(pair for pair in self.parameters if pair[0] in names))

    def between(self, start: int, end: int) -> "Url":
        return self.changed({"period": None, "from": start, "to": end})

    def around(self, start: int, end: int) -> "Url":
        """With half as much again on each side."""
        margin = max(30, (end - start) // 2)
        return self.between(max(0, start - margin), end + margin)

    def selection(self, snapshot: Snapshot) -> Selection:
        return parse_selection(
            snapshot,
            start=self.get("from"),
            end=self.get("to"),
            where=self.values("where"),
            compare=self.flag("compare"),
            **{name: self.get(name) for name in _PLAIN_PARAMETERS},
        )


@lru_cache(1024)
def _encoded(pair: tuple[str, str]) -> str:
    """A page has hundreds of links, with much the same parameters."""
    return urlencode([pair], safe=",:")
