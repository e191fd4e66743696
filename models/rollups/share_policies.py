"""How a cluster's fair share is reckoned: its scheduler's rule, with the values that its configuration gives."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from serfboard.periods import DAY
from serfboard.settings.model import FairShareSettings

EVERY_KIND = "every kind"
"""The entity where a job is charged to its user, and again to its group, its account and so on."""
_MOST_STEPS = 2000


@dataclass(frozen=True)
class Steps:
    """Usage is multiplied by `factor` once in so many `seconds`, and counts for `depth` of these windows."""

    seconds: int
    factor: float
    depth: int = 0
    phase: int = 0
    """A moment at which a window begins."""


@dataclass(frozen=True)
class Rule:
    """One scheduler's arithmetic."""

    decay: Callable[[float], float]
    """From a half-life in seconds to the rate: after t seconds, exp(-rate × t) is left."""
    half_life_seconds: int
    measure: str
    """With the half-life, what the scheduler uses unless it is configured otherwise."""
    steps: Steps | None = None
    """In place of a steady decay. With no depth, usage never drops out."""
    entity: str = "user"


@dataclass(frozen=True)
class Charge:
    measure: str
    weight: float
    rate: float


@dataclass(frozen=True)
class Policy:
    charges: tuple[Charge, ...]
    half_life_seconds: int | None
    """None where usage does not decay."""
    rate: float
    stated: bool = True
    """Whether the half-life is known, rather than assumed."""
    enforced: bool = True
    steps: Steps | None = None
    entity: str = "user"
    """Who is charged, where usage decays in steps."""


def _halving(half_life: float) -> float:
    return math.log(2) / half_life if half_life else 0.0


def _by_the_minute(half_life: float) -> float:
    """Grid Engine takes a linear step each minute, which is slightly faster than halving."""
    step = 60 * _halving(half_life)
    return -math.log1p(-step) / 60 if step < 1 else _halving(half_life)


def _by_the_second(half_life: float) -> float:
    """Slurm takes a linear step each second, with the logarithm of 2 rounded to 0.693."""
    return -math.log1p(-0.693 / half_life) if half_life >= 1 else 0.0


RULES = {
    "slurm": Rule(_by_the_second, 7 * DAY, "billing"),
    "gridengine": Rule(_by_the_minute, 7 * DAY, "cpu"),
    "pbs": Rule(_halving, DAY, "cpu", Steps(DAY, 0.5)),
    "maui": Rule(_halving, 0, "core", Steps(DAY // 2, 1.0, 8), EVERY_KIND),
}
"""By the first word of the name of the format that gave the tree."""

Configuration = Mapping[tuple[str, str, str], str]
CONFIGURATION = """
    SELECT kind, object, name, arg_min(value, (time > moment, abs(time - moment), value))
    FROM stored.configuration SEMI JOIN derived.share_sources USING (source) JOIN asked USING (cluster)
    WHERE kind IN ('fairshare', 'user', 'project', 'userset') GROUP BY ALL
"""
"""The latest values of a `cluster` by a `moment`, which are `asked`. The earliest also hold before they were seen."""


def policy_for(scheduler: str | None, configuration: Configuration, settings: FairShareSettings) -> Policy:
    """What the configuration does not say comes from the settings where they are set, else from the rule."""
    if (rule := RULES.get(scheduler or "")) is None:
        rate = _halving(settings.half_life)
        return Policy((Charge(settings.usage, 1, rate),), settings.half_life or None, rate)
    values = {(of, name): value for (kind, of, name), value in configuration.items() if kind == "fairshare"}
    chosen = settings.model_fields_set
    assumed = settings.half_life if "half_life" in chosen else rule.half_life_seconds
    half_life = int(values.get(("", "half_life_seconds"), assumed))
    weights = {of: float(value) for (of, name), value in values.items() if name == "weight" and float(value) > 0}
    weights = weights or {settings.usage if "usage" in chosen else rule.measure: 1.0}
    allocated = {"cpu": "core", "memory": "requested_memory"} if values.get(("", "charge")) == "allocated" else {}
    charges = tuple(
        Charge(
            allocated.get(measure, measure),
            weight / sum(weights.values()),
            rule.decay(float(values.get((measure, "half_life_seconds"), half_life))),
        )
        for measure, weight in sorted(weights.items())
    )
    stated = ("", "half_life_seconds") in values or "half_life" in chosen
    enforced = values.get(("", "enforced")) != "false"
    if rule.steps is None:
        return Policy(charges, half_life or None, rule.decay(half_life), stated, enforced)
    steps = _steps(rule.steps, {name: value for (of, name), value in values.items() if not of})
    # Windows that drop out have no half-life. Between steps nothing decays, so a report stands as it is.
    fades = 0 < steps.factor < 1 and not rule.steps.depth
    halved = round(steps.seconds * math.log(0.5) / math.log(steps.factor)) if fades else None
    return Policy(
        charges, halved, 0.0, ("", "step_seconds") in values, enforced, steps, values.get(("", "entity"), rule.entity)
    )


def _steps(usual: Steps, values: Mapping[str, str]) -> Steps:
    factor = float(values.get("step_factor", usual.factor))
    forgotten = math.ceil(math.log(1e-12) / math.log(factor)) + 1 if 0 < factor < 1 else _MOST_STEPS
    depth = int(values.get("steps", usual.depth)) or min(forgotten, _MOST_STEPS)
    return Steps(int(values.get("step_seconds", usual.seconds)), factor, depth, int(values.get("last_step", 0)))
