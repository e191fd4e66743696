"""Host lists in bracket notation, such as `n[01-16],gpu[1,3]`."""

from collections.abc import Iterable

from serfboard.errors import UsageError

MOST_HOSTS = 200_000


def expand_hosts(text: str) -> list[str]:
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException  # 50 ms that few commands need

    try:
        # Without a resolver, `@name` and `*` cannot make the library run a site's group commands.
        hosts = NodeSet(text, resolver=RESOLVER_NOGROUP)
    except NodeSetException as error:
        raise UsageError(f'"{text}" is not a host list ({error}); write it like n[01-16],gpu1') from None
    if len(hosts) > MOST_HOSTS:
        raise UsageError(f'"{text}" names more than {MOST_HOSTS:,} hosts; check its ranges')
    return list(hosts)


def fold_hosts(hosts: Iterable[str]) -> str:
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    names = list(hosts)
    try:
        return str(NodeSet.fromlist(names, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        return ",".join(names)
