"""The reasons for which a job can wait, and the words in which the schedulers give them."""

import re
from dataclasses import dataclass
from functools import lru_cache

WAITS_FOR = {
    **dict.fromkeys(("resources", "priority", "unavailable"), "hardware"),
    **dict.fromkeys(("limit", "reservation", "never"), "policy"),
    **dict.fromkeys(("hold", "dependency", "deferred", "error"), "itself"),
    "unknown": "unknown",
}
NOT_ELIGIBLE = ("never", "hold", "dependency", "deferred", "error")
"""Such a job does not wait for the scheduler, so it has no promise and no forecast."""


@dataclass(frozen=True)
class Wording:
    reason: str
    pattern: str
    """Found in what the scheduler says. The groups fill the `sentence`."""
    sentence: str = ""
    """Without one, it is made of what is known of the queue."""
    advice: str = ""


_AGAIN = "Cancel it, and submit it again"
_ASK = "ask the cluster's staff"
_NO_ACTION = "Nothing to do: it can start"
# Slurm's reason codes, PBS's comments, Grid Engine's scheduling messages. The first that is found holds.
WORDINGS = (
    Wording("never", "^DependencyNeverSatisfied", "A job that it depends on did not end as required", f"{_AGAIN}."),
    Wording(
        "never", r"^(?:Assoc|QOS)Grp(?:(?!Run)\w)*(?:Minutes|Wall)", "Too little is left of {allowance}",
        f"Lower its size or time limit, or {_ASK} for more time. It starts only once that is granted, or usage decays.",
    ),
    Wording(
        "never", r"^(?:Assoc|QOS)(?:Max\w+Per(?:Job|Node)|Min)", "Its request is outside {allowance}",
        f"{_AGAIN} within that limit.",
    ),
    Wording("never", "^PartitionTimeLimit", "Its time limit is over that of {queue}", "Lower its time limit."),
    Wording(
        "never", "^(?:PartitionConfig|BadConstraints|MaxMemPerLimit)|total slots of PE|not request 'forced'",
        "No host of {queue} offers what it asks for", f"{_AGAIN} with a request that fits.",
    ),
    Wording(
        "never", "^(?:Invalid(?:Account|QOS)|(?:Account|QOS)NotAllowed)|not.permitted.to.use|no access to PE",
        "Its owner, account or QOS has no access to what it asks for", f"{_AGAIN} with others, or {_ASK} for access.",
    ),
    Wording(
        "never", "^Can Never Run: (.+)", "The scheduler finds that it can never run ({0})",
        f"{_AGAIN} with a request that fits.",
    ),
    Wording("hold", "^JobHeldUser", "Its owner has put it on hold", "Release it with `scontrol release {job}`."),
    Wording("hold", "^JobHeldAdmin", "An administrator has put it on hold", f"To have it released, {_ASK}."),
    Wording(
        "error", "(?i)requeued.held|^JobHoldMaxRequeue|too many failed attempts",
        "It was put on hold after it failed to start", f"Mend the cause, or {_ASK}; then release it.",
    ),
    Wording("hold", r"^Job held by (\S+)", "It was put on hold by {0}", "Release it with `qrls {job}`."),
    Wording("dependency", "^Dependency|job dependencies"),
    Wording(
        "deferred", "^BeginTime|execution time not reached", "It was told not to start before a set time",
        f"{_NO_ACTION} from then on.",
    ),
    Wording(
        "deferred", "^Reservation$", "It waits for the reservation that it is to run in", f"{_NO_ACTION} with that."
    ),
    Wording(
        "limit", "^JobArrayTaskLimit|running subjobs limit", "Its array already runs as many tasks as it may at once",
        f"{_NO_ACTION} when one of them ends.",
    ),
    Wording(
        "limit", r"^(?:Assoc|QOS|Max\w+Per)|limit in rule|resource quota|user limitations",
        "It is held back by {allowance}", f"{_NO_ACTION} when other jobs under that limit end.",
    ),
    Wording(
        "limit", r"^Not Running: (.*(?:limit|share|threshold).*?)\.?$", "A limit holds it back ({0}); {own_use}",
        f"{_NO_ACTION} when other jobs under that limit end.",
    ),
    Wording("reservation", "(?i)reserved.for.(?:maintenance|other)|with (?:a confirmed )?reservation|dedicated time"),
    Wording(
        "reservation", "primetime|calendar will disable", "The cluster's calendar keeps it from starting at this time",
        "A shorter time limit may let it start sooner.",
    ),
    Wording(
        "unavailable", "^Partition(?:Down|Inactive)|Queue not started", "Jobs are not being started in {queue}",
        f"Move it to another queue, or {_ASK}.",
    ),
    Wording(
        "unavailable", "^PartitionNodeLimit", "It asks for more nodes than {queue} has up, or allows a job",
        f"If no nodes are down: {_AGAIN.lower()} with fewer.",
    ),
    Wording(
        "unavailable", "^(?:ReqNodeNotAvail|NodeDown|NodeDrain)|ineligible state: (?:offline|down|state-unknown)",
        "A host that it needs is down or drained", f"Let it run on other hosts, or {_ASK} when that one returns.",
    ),
    Wording("resources", "^Licenses", "The licenses that it needs are in use", f"{_NO_ACTION} when one is returned."),
    Wording(
        "resources", r"Insufficient amount of (?:\w+ )?resource:? (?!ncpus)(\w+)", "It waits for {0} to come free",
        "Asking for less of that may let it start sooner.",
    ),
    Wording("priority", "^Priority|strict sorted order|top job|starving job"),
    Wording(
        "resources",
        "^Resources|^Nodes.required.for.job|Insufficient amount|Not enough|No available resources|too few free"
        "|requirements can not be satisfied|satisfy the resource|not available for parallel|available slots|or full",
    ),
)  # fmt: skip


@lru_cache(10_000)
def wording_of(said: str) -> tuple[Wording, tuple[str, ...]] | None:
    """Of one or several lines."""
    matches = ((wording, re.search(wording.pattern, said, re.MULTILINE)) for wording in WORDINGS)
    return next(((wording, match.groups()) for wording, match in matches if match), None)
