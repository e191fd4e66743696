"""Who submits what and when, and how each attempt turns out."""

import math
import random
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from serfboard.demo.jobs import Attempt, Job
from serfboard.demo.site import ALL_Q, CLIMATE, DAY, GENOMICS, GPU_Q, HOUR, MPI_Q, USERS, Queue
from serfboard.demo.truth import Outcome

FIRST_JOB_NUMBER = 40_001
ROUND_LIMIT_HOURS = (0.5, 1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 36, 48, 72, 96)


@dataclass(frozen=True, eq=False)
class Habit:
    """One kind of job that a user keeps submitting, unless `backlog` of them wait already."""

    user: str
    name: str
    per_day: float
    queue: Queue
    slots: tuple[int, ...]
    hours: float
    memory_gib: int = 2
    tasks: tuple[int, ...] = (1,)
    gpus: int = 0
    licenses: int = 0
    cpu_efficiency: float = 0.95
    has_limit: bool = True
    backlog: int = 3
    gpu_type: str | None = None


ENSEMBLE = Habit("asato", "wrf_ensemble", 2.9, MPI_Q, (128, 128, 192), 10, backlog=2)
OCEAN = Habit("jlindqvist", "nemo_spinup", 3, MPI_Q, (64, 96), 10, memory_gib=3, backlog=2)
WAKE = Habit("dokafor", "les_wake", 2.6, MPI_Q, (96, 128, 160), 8, backlog=2)
TURBINE = Habit("pbrandt", "foam_turbine", 2.7, MPI_Q, (64, 64, 128), 6, backlog=2)
RELAX = Habit("ychen", "dft_relax", 8.5, MPI_Q, (32, 64, 64, 96), 7, memory_gib=3, backlog=2)
ASSEMBLY = Habit("okeller", "assembly", 2, ALL_Q, (8,), 14, memory_gib=16, cpu_efficiency=0.7)
FINETUNE = Habit(
    "sabadi", "finetune", 36, GPU_Q, (8,), 2.5, memory_gib=6, gpus=1, cpu_efficiency=0.8, backlog=8, gpu_type="l40s"
)
SWEEP = Habit(
    "ekowalski", "lr_sweep", 1.9, GPU_Q, (8,), 3, 6, tasks=(12, 16, 24), gpus=1, cpu_efficiency=0.85, gpu_type="l40s"
)
ALIGN = Habit("mrivera", "bwa_align", 4, ALL_Q, (8,), 2.2, 4, tasks=(16, 24, 32, 48), cpu_efficiency=0.9, backlog=2)
DOWNSCALE = Habit("fhaddad", "downscale", 2, MPI_Q, (32, 64), 5.5, has_limit=False, backlog=1)
HABITS = (
    ENSEMBLE,
    OCEAN,
    WAKE,
    TURBINE,
    RELAX,
    ASSEMBLY,
    FINETUNE,
    SWEEP,
    ALIGN,
    Habit("okeller", "call_variants", 3.8, ALL_Q, (4,), 2, 4, tasks=(12, 24, 40), cpu_efficiency=0.85, backlog=2),
    Habit("tnguyen", "blast", 44, ALL_Q, (4, 8), 1.4, 4, cpu_efficiency=0.55, backlog=10),
    Habit("hbakker", "fastqc", 5, ALL_Q, (1,), 0.3, 4, tasks=(8, 12, 24), cpu_efficiency=0.8),
    Habit("lmoreau", "cfd_mesh", 11, ALL_Q, (8, 16), 3, 4, licenses=1, cpu_efficiency=0.8, backlog=5),
    Habit("pbrandt", "postprocess", 12, ALL_Q, (1, 2), 0.4, 8, cpu_efficiency=0.6),
    Habit("rpatel", "md_anneal", 1.4, ALL_Q, (16,), 40, 2),
    Habit("rpatel", "phonons", 7, ALL_Q, (16, 32), 4, 2, backlog=4),
    Habit("nsilva", "cluster_fit", 9, ALL_Q, (4, 8), 3.2, 4, has_limit=False, cpu_efficiency=0.9),
    Habit("ekowalski", "train_detector", 4, GPU_Q, (16,), 13, 6, gpus=2, cpu_efficiency=0.85, gpu_type="a100"),
    Habit("fhaddad", "regrid", 20, ALL_Q, (2, 4), 1, 8, cpu_efficiency=0.7, backlog=6),
    DOWNSCALE,
)


def rhythm(time: float) -> float:
    """The rate of submissions relative to its mean: highest on weekday afternoons in UTC."""
    # 1 January 1970 was a Thursday.
    weekend = (int(time // DAY) + 3) % 7 >= 5
    daily = 1 + 0.75 * math.cos((time % DAY / HOUR - 14) * math.tau / 24)
    return daily * (0.65 if weekend else 1.14)


def _trend(habit: Habit, days_left: float) -> float:
    """In the last weeks genomics has a sequencing campaign and climate eases off, which moves their shares."""
    progress = min(1.0, max(0.0, (26 - days_left) / 8))
    project = USERS[habit.user].project
    if project is GENOMICS:
        return 0.7 + 0.7 * progress
    if project is CLIMATE:
        return 1.35 - 0.92 * progress
    return 1.0


class Workload:
    def __init__(self, rng: random.Random, begin: int, now: int) -> None:
        self._rng = rng
        self._next_number = FIRST_JOB_NUMBER
        arrivals = [(time, habit) for habit in HABITS for time in self._arrival_times(habit, begin, now)]
        self._arrivals = deque(sorted(arrivals, key=lambda arrival: arrival[0]))

    def _arrival_times(self, habit: Habit, begin: int, now: int) -> Iterator[float]:
        # Gamma-distributed gaps are steadier than Poisson's, so that no seed gives a project a freak month.
        due = self._rng.random()
        for hour in range(begin, now, HOUR):
            rate = habit.per_day / 24 * rhythm(hour + HOUR / 2) * _trend(habit, (now - hour) / DAY)
            while due < rate:
                yield hour + HOUR * due / rate
                due += self._rng.gammavariate(3, 1 / 3)
            due -= rate

    def due(self, time: int, waiting: Iterable[Job]) -> list[Habit]:
        """The habits of which a job is submitted by `time`."""
        typical_usage = []
        while self._arrivals and self._arrivals[0][0] < time:
            typical_usage.append(self._arrivals.popleft()[1])
        names = [job.name for job in waiting] if typical_usage else []
        return [habit for habit in typical_usage if names.count(habit.name) < habit.backlog]

    def job(self, habit: Habit, submitted: int, priority: int = 0) -> Job:
        user = USERS[habit.user]
        hours = habit.hours * min(1.8, self._rng.lognormvariate(-0.05, 0.35))
        limit = next((limit for limit in ROUND_LIMIT_HOURS if limit >= hours * user.padding), ROUND_LIMIT_HOURS[-1])
        self._next_number += 1
        return Job(
            number=self._next_number - 1,
            name=habit.name,
            user=user,
            queue=habit.queue,
            submitted=submitted,
            slots=self._rng.choice(habit.slots),
            memory_gib=habit.memory_gib,
            gpus=habit.gpus,
            gpu_type=habit.gpu_type,
            licenses=habit.licenses,
            limit_seconds=int(limit * HOUR) if habit.has_limit else None,
            tasks=self._rng.choice(habit.tasks),
            usual_seconds=hours * HOUR,
            cpu_efficiency=habit.cpu_efficiency,
            priority=priority,
        )

    def decide_fate(self, attempt: Attempt) -> None:
        """Fill in how long a started attempt will run, how it will end and what it will consume."""
        job, draw = attempt.job, self._rng.random
        seconds = job.usual_seconds * self._rng.lognormvariate(0, 0.22)
        outcome: Outcome = "completed"
        luck = draw()
        if luck < 0.04:
            outcome, seconds = "failed", seconds * draw() ** 4
        elif luck < 0.06:
            outcome, seconds = "canceled", seconds * draw()
        elif luck < 0.067:
            # An MPI job that loses a rank to the memory limit just exits with an error.
            outcome, seconds = "failed" if job.whole_hosts else "out_of_memory", seconds * draw()
        elif luck < 0.07:
            outcome, seconds = "requeued", seconds * draw()
        elif luck < 0.08 and job.limit_seconds:
            seconds = math.inf
        if job.limit_seconds and seconds >= job.limit_seconds:
            outcome, seconds = "timeout", job.limit_seconds + 1
        attempt.outcome = outcome
        attempt.end = attempt.start + max(3, int(seconds))
        attempt.cpu_rate = job.slots * job.cpu_efficiency * (0.94 + 0.1 * draw())
        attempt.used_gib = job.slots * job.memory_gib * (1.0 if outcome == "out_of_memory" else 0.25 + 0.6 * draw())
        attempt.io_rate = job.slots * 0.0002 * draw()
