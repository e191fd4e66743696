"""The background work that `serve` and `ingest --follow` share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from serfboard.periods import DAY, HOUR

if TYPE_CHECKING:
    from serfboard.ingest.live.collect import Collection
    from serfboard.ingest.live.follow import Follower
    from serfboard.ingest.loading.targets import Summary, Target
    from serfboard.store import Store


@contextmanager
def following(
    store: "Store",
    targets: Sequence["Target"],
    collections: Sequence["Collection"],
    on_load: Callable[["Summary"], None] = lambda summary: None,
) -> Iterator["Follower"]:
    from serfboard.ingest.live.follow import Follower
    from serfboard.ingest.loading.targets import Summary
    from serfboard.store.problems import post_problems

    def chore(work: Callable[[], None]) -> Summary:
        work()
        return Summary()

    if store.settings.source:  # it reports for itself what a single load has found wrong with them
        post_problems(store.folder, [], lasting=True)
    follower = Follower(on_load)
    try:
        follower.follow(store, targets, collections)
        follower.add(partial(chore, lambda: post_problems(store.folder, follower.problems)), 5)
        follower.add(partial(chore, partial(apply_retention, store)), HOUR)
        yield follower
    finally:
        follower.close()
        post_problems(store.folder, [])


def apply_retention(store: "Store") -> None:
    if (seconds := store.settings.retention.plans) is None:
        return
    from serfboard.queries.sources.upkeep import expired_cycles, expired_dispatches
    from serfboard.store.upkeep import prune_plans

    # Pruning rewrites parts, so it waits until there is a good deal to drop.
    snapshot = store.snapshot()
    if expired_cycles(snapshot, seconds + min(DAY, seconds // 10)):
        from serfboard.models.writer import committing

        with committing(store) as transaction:
            prune_plans(transaction, expired_cycles(snapshot, seconds), expired_dispatches(snapshot, seconds))
