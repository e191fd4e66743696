"""What happens to the hosts: failures, maintenance and a workshop, dated back from the end of the simulation."""

from dataclasses import dataclass

from serfboard.demo.site import (
    ADMINISTRATOR,
    ALL_Q,
    DAY,
    GPU_HOSTS,
    GPU_Q,
    HOUR,
    LARGE_HOSTS,
    MINUTE,
    SCHEDULE_INTERVAL,
    STANDARD_HOSTS,
    Host,
)
from serfboard.demo.truth import AdvanceReservation, Downtime

HOST_DOWN_AT_END = STANDARD_HOSTS[13]
HOST_WITH_BAD_PROLOG = LARGE_HOSTS[1]


@dataclass(frozen=True)
class Incidents:
    downtimes: tuple[Downtime, ...]
    advance_reservations: tuple[AdvanceReservation, ...]
    prolog_bad_since: int


def plan_incidents(begin: int, first_plan: int, now: int) -> Incidents:
    """Dates and lengths shrink with a short simulation, so that it still holds one of everything."""
    span = now - begin

    def between_cycles(time: float) -> int:
        return now - int(now - time) // SCHEDULE_INTERVAL * SCHEDULE_INTERVAL - 137

    def failure(host: Host, start: float, hours: float) -> Downtime:
        length = max(min(hours * HOUR, span / 25), SCHEDULE_INTERVAL)
        return Downtime(host.name, between_cycles(start), between_cycles(start + length), "u")

    past_start = int(begin + 0.55 * span) // HOUR * HOUR
    past_end = past_start + min(8 * HOUR, span // 20)
    serviced = STANDARD_HOSTS + LARGE_HOSTS
    granted = max(begin, past_start - 14 * DAY)
    past = AdvanceReservation(211, "maintenance", ADMINISTRATOR, ALL_Q.name, serviced, granted, past_start, past_end)

    # `schedule` names an advance reservation only when it is granted, so these two are granted in its first cycle.
    soon = (now + 18 * HOUR) // HOUR * HOUR
    upcoming = (
        AdvanceReservation(
            212, "maintenance", ADMINISTRATOR, ALL_Q.name, LARGE_HOSTS[2:], first_plan, soon, soon + 6 * HOUR
        ),
        AdvanceReservation(
            213, "workshop", "sabadi", GPU_Q.name, GPU_HOSTS[2:], first_plan, soon + HOUR, soon + 9 * HOUR
        ),
    )

    downtimes = (
        failure(STANDARD_HOSTS[2], begin + 0.12 * span, 5),
        failure(LARGE_HOSTS[0], begin + 0.31 * span, 30),
        *(Downtime(host.name, past_start, past_end, "d") for host in serviced),
        *(failure(host, begin + 0.8 * span, 11) for host in STANDARD_HOSTS[14:]),
        failure(GPU_HOSTS[2], now - min(5 * DAY, 0.3 * span), 20),
        failure(STANDARD_HOSTS[6], now - min(0.4 * (now - first_plan), 0.25 * span) - HOUR, 4),
        Downtime(HOST_DOWN_AT_END.name, between_cycles(now - 165 * MINUTE), None, "u"),
    )
    return Incidents(downtimes, (past, *upcoming), prolog_bad_since=now - min(3 * DAY, span // 2))
