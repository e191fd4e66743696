"""The share tree: decayed usage per user, and the tickets that follow from it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from serfboard.demo.jobs import Attempt
from serfboard.demo.site import COMPENSATION_FACTOR, HALFTIME_HOURS, HOUR, PROJECTS, USERS, members

# Grid Engine decays by this linear step per minute, which is slightly faster than a true half-life.
DECAY_PER_SECOND = -math.log(1 - 60 * math.log(2) / (HALFTIME_HOURS * HOUR)) / 60


class Usage(NamedTuple):
    """The columns of the sharelog: running jobs, three decayed amounts, and the same three undecayed."""

    jobs: float
    cpu: float
    mem: float
    io: float
    total_cpu: float
    total_mem: float
    total_io: float


@dataclass(slots=True)
class _Meter:
    """The integral of a rate that changes in steps, plain and decayed, in closed form."""

    rate: float = 0.0
    plain_steps: float = 0.0
    grown_steps: float = 0.0

    def step(self, elapsed: int, change: float) -> None:
        self.rate += change
        self.plain_steps += change * elapsed
        self.grown_steps += change * math.exp(DECAY_PER_SECOND * elapsed)

    def total(self, elapsed: int) -> float:
        return max(0.0, self.rate * elapsed - self.plain_steps)

    def decayed(self, elapsed: int) -> float:
        return max(0.0, (self.rate - self.grown_steps * math.exp(-DECAY_PER_SECOND * elapsed)) / DECAY_PER_SECOND)


class ShareTree:
    """Projects under the root and users under them. Only CPU time counts, as in Grid Engine's default weights."""

    def __init__(self, begin: int) -> None:
        self._begin = begin
        self._meters = {name: (_Meter(), _Meter(), _Meter()) for name in USERS}
        self._jobs = dict.fromkeys(USERS, 0)
        self._members = [members(project) for project in PROJECTS]

    def start_charging(self, attempt: Attempt) -> None:
        self._step(attempt, attempt.start, 1)

    def stop_charging(self, attempt: Attempt, time: int) -> None:
        self._step(attempt, time, -1)

    def _step(self, attempt: Attempt, time: int, sign: int) -> None:
        name, elapsed = attempt.job.user.name, time - self._begin
        cpu, mem, io = self._meters[name]
        cpu.step(elapsed, sign * attempt.cpu_rate)
        mem.step(elapsed, sign * attempt.used_gib)
        io.step(elapsed, sign * attempt.io_rate)
        self._jobs[name] += sign

    def usage(self, time: int) -> dict[str, Usage]:
        elapsed = time - self._begin
        return {
            name: Usage(
                self._jobs[name],
                *(meter.decayed(elapsed) for meter in meters),
                *(meter.total(elapsed) for meter in meters),
            )
            for name, meters in self._meters.items()
        }

    def entitlements(self, time: int) -> dict[str, float]:
        """Each user's part of the tickets: the less they have used for their shares, the more."""
        used = {name: meters[0].decayed(time - self._begin) for name, meters in self._meters.items()}
        project_parts = _split(
            [project.shares for project in PROJECTS],
            [sum(used[user.name] for user in users) for users in self._members],
        )
        entitlements = {}
        for users, project_part in zip(self._members, project_parts, strict=True):
            parts = _split([user.shares for user in users], [used[user.name] for user in users])
            entitlements.update({user.name: project_part * part for user, part in zip(users, parts, strict=True)})
        return entitlements


def _split(shares: list[int], usages: list[float]) -> list[float]:
    """Divide among siblings by shares² ÷ usage, holding back one who would get many times their shares."""
    weights = [share**2 / max(usage, 1.0) for share, usage in zip(shares, usages, strict=True)]
    ceiling = COMPENSATION_FACTOR * sum(weights) / sum(shares)
    weights = [min(weight, ceiling * share) for weight, share in zip(weights, shares, strict=True)]
    total = sum(weights)
    return [weight / total for weight in weights]
