"""Host lists in bracket notation, such as `n[01-16],gpu[1,3]`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from math import prod

from serfboard.errors import UsageError

MOST_HOSTS = 200_000


def expand_hosts(text: str) -> list[str]:
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException  # 50 ms that few commands need

    if _most_named(text) > MOST_HOSTS:
        raise UsageError(f'"{text}" names more than {MOST_HOSTS:,} hosts; check its ranges')
    try:
        # Without a resolver, `@name` and `*` cannot make the library run a site's group commands.
        hosts = NodeSet(text, resolver=RESOLVER_NOGROUP)
    except (NodeSetException, ValueError) as error:
        raise UsageError(f'"{text}" is not a host list ({error}); write it like n[01-16],gpu1') from None
    return list(hosts)


def _most_named(text: str) -> int:
    """The library spells each range out before it can count it, which for `n[1-99999999]` takes gigabytes."""

    def size(bracket: str) -> int:
        ranges = re.findall(r"(\d{1,30})(?:-(\d{1,30})(?:/(\d{1,30}))?)?", bracket)
        return sum(abs(int(high or low) - int(low)) // (int(step or 1) or 1) + 1 for low, high, step in ranges)

    names = re.findall(r"(?:[^,\[]|\[[^\]]*\]?)+", text)
    return sum(prod(map(size, re.findall(r"\[([^\]]*)", name))) for name in names)


def fold_hosts(hosts: Iterable[str]) -> str:
    return _folded(tuple(sorted(hosts)))


@lru_cache(1000)
def _folded(names: tuple[str, ...]) -> str:
    """The library takes a tenth of a second for a thousand names."""
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    try:
        return str(NodeSet.fromlist(names, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        return ",".join(names)
