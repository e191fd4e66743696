"""The clock: it feeds jobs and incidents to the scheduler, and keeps the record that the writers turn into files."""

import heapq
import random
from collections.abc import Callable
from functools import partial
from itertools import count

from serfboard.demo.incidents import HOST_WITH_BAD_PROLOG, plan_incidents
from serfboard.demo.jobs import Attempt, Booking, Job, Pending, Plan
from serfboard.demo.scheduler import Scheduler
from serfboard.demo.shares import ShareTree, Usage
from serfboard.demo.site import DAY, HOUR, SCHEDULE_INTERVAL, SHARELOG_INTERVAL
from serfboard.demo.truth import Downtime, Outcome
from serfboard.demo.workload import Habit, Workload

# Before the logged plans begin, only every third cycle is simulated: it costs a third and looks the same.
UNLOGGED_INTERVAL = 3 * SCHEDULE_INTERVAL
PROLOG_FAILURE_RATE = 0.12
WITHDRAWAL_RATE = 0.04


class Simulation:
    def __init__(self, *, now: int, seed: int, days: float, plan_days: float) -> None:
        self.now = now
        self.begin = now - int(days * DAY)
        self.first_plan = now - int(min(days, plan_days) * DAY) // SCHEDULE_INTERVAL * SCHEDULE_INTERVAL
        self.incidents = plan_incidents(self.begin, self.first_plan, now)
        self.scheduler = Scheduler(self.incidents.advance_reservations)
        self.waiting: list[Pending] = []
        self.jobs: list[Job] = []
        self.ended: list[Attempt] = []
        self.withdrawn: list[tuple[int, Job]] = []
        self.plans: list[Plan] = []
        self.first_promises: dict[Job, int] = {}
        self.promises: dict[Job, int] = {}
        self.sharelog: dict[int, dict[str, Usage]] = {}
        self.entitlements: dict[str, float] = {}
        self._rng = random.Random(seed)
        self._workload = Workload(self._rng, self.begin, now)
        self._shares = ShareTree(self.begin)
        self._events: list[tuple[int, int, Callable[[], None]]] = []
        self._event_numbers = count()
        for downtime in self.incidents.downtimes:
            self._at(downtime.start, partial(self._take_down, downtime))

    def run(self, intervene: Callable[[int], list[tuple[Habit, int]]]) -> None:
        """`intervene` is called before each cycle, and returns further jobs to submit, each with its priority."""
        unlogged = range(self.first_plan - UNLOGGED_INTERVAL, self.begin + SCHEDULE_INTERVAL, -UNLOGGED_INTERVAL)
        for time in (*reversed(unlogged), *range(self.first_plan, self.now + 1, SCHEDULE_INTERVAL)):
            while self._events and self._events[0][0] <= time:
                heapq.heappop(self._events)[2]()
            usual = self._workload.due(time, (pending.job for pending in self.waiting))
            self._submit([(habit, 0) for habit in usual] + intervene(time), time)
            if (self.now - time) % SHARELOG_INTERVAL < self._interval_at(time):
                self.sharelog[time] = self._shares.usage(time)
            self._prioritize(time)
            self._cycle(time)

    def stop(self, attempt: Attempt, time: int, outcome: Outcome) -> None:
        """End an attempt before its fate would."""
        attempt.end, attempt.outcome = time, outcome
        self._finish(attempt)

    def suspend(self, attempt: Attempt, time: int) -> None:
        """Suspend an attempt until after the simulation ends."""
        attempt.suspended_at, attempt.end = time, self.now + 1
        self._shares.stop_charging(attempt, time)

    def _interval_at(self, time: int) -> int:
        return SCHEDULE_INTERVAL if time >= self.first_plan else UNLOGGED_INTERVAL

    def _at(self, time: int, action: Callable[[], None]) -> None:
        heapq.heappush(self._events, (time, next(self._event_numbers), action))

    def _submit(self, requests: list[tuple[Habit, int]], time: int) -> None:
        # Dated within the last interval, so that a skipped cycle adds nothing to a job's wait.
        times = sorted(max(self.begin, time - self._rng.randrange(1, SCHEDULE_INTERVAL)) for _ in requests)
        for (habit, priority), submitted in zip(requests, times, strict=True):
            job = self._workload.job(habit, submitted, priority)
            self.jobs.append(job)
            self.waiting.append(Pending(job, 1, job.tasks, submitted))
            if job.tasks == 1 and not priority and self._rng.random() < WITHDRAWAL_RATE:
                regret = time + self._rng.randrange(60, 3 * HOUR)
                self._at(regret, partial(self._withdraw, self.waiting[-1], regret))

    def _withdraw(self, pending: Pending, time: int) -> None:
        if pending in self.waiting:
            self.waiting.remove(pending)
            self.withdrawn.append((time, pending.job))

    def _prioritize(self, time: int) -> None:
        """Grid Engine's three terms: the priority given by hand, urgency (width and waiting time), and tickets."""
        if not self.entitlements or (self.now - time) % HOUR < self._interval_at(time):
            self.entitlements = self._shares.entitlements(time)
        most = max(self.entitlements.values())
        for pending in self.waiting:
            job = pending.job
            urgency = job.slots / 256 + (time - pending.submitted) / DAY
            pending.priority = 5 + job.priority / 204.8 + 0.5 * urgency + self.entitlements[job.user.name] / most / 2
        self.waiting.sort(key=lambda pending: -pending.priority)

    def _cycle(self, time: int) -> None:
        started, decisions = self.scheduler.cycle(time, self.waiting)
        for attempt in started:
            self._launch(attempt)
        if time < self.first_plan:
            return
        running = [
            Booking(attempt.job, attempt.task, attempt.hosts, attempt.dispatched, attempt.planned_end, False)
            for attempt in self.scheduler.running
            if attempt.dispatched < time
        ]
        down = frozenset(node.host for node in self.scheduler.nodes.values() if node.outages)
        self.plans.append(Plan(time, running + decisions, down))
        self.promises = {booking.job: booking.start for booking in decisions if booking.reserving}
        for job, start in self.promises.items():
            self.first_promises.setdefault(job, start)

    def _launch(self, attempt: Attempt) -> None:
        time = attempt.dispatched
        at_risk = attempt.hosts[0] is HOST_WITH_BAD_PROLOG and self.incidents.prolog_bad_since <= time < self.now
        if at_risk and self._rng.random() < PROLOG_FAILURE_RATE:
            attempt.end = time + 2
        else:
            attempt.start = min(self.now, time + int(3 * self._rng.random()))
            self._workload.decide_fate(attempt)
            self._shares.start_charging(attempt)
        self._at(attempt.end, partial(self._meet_fate, attempt))

    def _meet_fate(self, attempt: Attempt) -> None:
        if attempt in self.scheduler.running and attempt.suspended_at is None:
            self._finish(attempt)

    def _finish(self, attempt: Attempt) -> None:
        self.scheduler.release(attempt)
        self.ended.append(attempt)
        if attempt.outcome is not None:
            self._shares.stop_charging(attempt, attempt.end)
        if attempt.outcome in (None, "requeued", "node_failure"):
            # A job that asks to be requeued gets a new submission time.
            submitted = attempt.end if attempt.outcome == "requeued" else attempt.submitted
            self.waiting.append(Pending(attempt.job, attempt.task, attempt.task, submitted, requeued=True))

    def _take_down(self, downtime: Downtime) -> None:
        node = self.scheduler.nodes[downtime.host]
        node.outages += 1
        for attempt in node.attempts.copy():
            self.stop(attempt, downtime.start, "node_failure" if downtime.state == "u" else "canceled")
        if downtime.end is not None:
            self._at(downtime.end, partial(self._bring_up, downtime))

    def _bring_up(self, downtime: Downtime) -> None:
        self.scheduler.nodes[downtime.host].outages -= 1
