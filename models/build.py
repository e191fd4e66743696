"""Brings the models up to date with a transaction, at a cost in proportion to what it changed."""

import threading
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import polars as pl

from serfboard.models.changes import BATCH_ROWS, Changes, batches_of
from serfboard.models.database import EVERYTHING, Database, Scope, fetch
from serfboard.models.graph import MODELS, Step, parts_of, preceding, stages, stored_inputs
from serfboard.models.model import BY_TIME, NARROWING, Kind, Model
from serfboard.models.recipes import CODE, changed_recipes
from serfboard.models.references import references
from serfboard.models.scopes import Blocks, Jobs
from serfboard.models.storage import drop, replace_all, replace_some
from serfboard.periods import FOREVER, Calendar, Period
from serfboard.settings import Settings
from serfboard.store.checksums import damaged_parts, refuse_damage
from serfboard.store.tables import TABLES
from serfboard.store.transaction import Transaction

LAST_BUILT = 4102444800
"""The year 2100. A wrong date beyond it does not make a model of every day until then."""


def build(transaction: Transaction, settings: Settings) -> None:
    manifest, zone = transaction.manifest, settings.timezone
    if (recipes := changed_recipes(manifest, settings, zone)) or transaction.is_ahead_of_models:
        builder = Builder(transaction, settings, zone)
        with builder.database.connection:
            builder.update(MODELS)
        manifest.recipes, manifest.timezone, transaction.changed = manifest.recipes | recipes, zone.key, True
        transaction.built_from = list(manifest.parts)


class Builder:
    def __init__(self, transaction: Transaction, settings: Settings, zone: ZoneInfo) -> None:
        self.transaction, self._settings, self._zone = transaction, settings, zone
        manifest = transaction.manifest
        if CODE in (recipes := changed_recipes(manifest, settings, zone)):
            drop(transaction, list(manifest.model_parts))
            transaction.built_from = []
        self.database = Database(transaction.folder, manifest)
        before = replace(manifest, parts=transaction.built_from, model_parts=list(manifest.model_parts))
        self._changes = Changes(before, self.database, recipes)
        self._unverified = {part.number for part in manifest.all_parts if part.number < transaction.first_part}
        self._built: set[Step] = set()
        self._updating, self._storing = threading.Lock(), threading.Lock()

    def update(self, names: Collection[str]) -> None:
        """These models, and all that they follow from. None is built twice."""
        needed = preceding(frozenset(names))
        # DuckDB plans a statement on one core, which is most of a small commit. In a large one a second thread would
        # only take memory. And a recorder commits as Python ends, when no pool takes work any more.
        is_small = sum(part.rows for name in TABLES for part in self._changes.added(f"stored.{name}")) < BATCH_ROWS
        with self._updating, ThreadPoolExecutor(2) as pool:
            each = pool.map if is_small and threading.main_thread().is_alive() else map
            for stage in stages():
                steps = [step for step in stage if step[0].name in needed and step not in self._built]
                alone = [step for step in steps if step[0].kind in NARROWING]
                for step in alone:
                    self._step(step)
                list(each(self._step, [step for step in steps if step not in alone]))
                self._built.update(steps)

    def _step(self, models: Step) -> None:
        names = {model.name for model in models}
        if not (changed := self._changes.among(frozenset().union(*map(stored_inputs, names)) - names)):
            return
        if (model := models[0]).kind is Kind.BY_JOB:
            self._by_job(models, changed)
        elif model.kind in BY_TIME:
            self._by_time(model, changed)
        elif model.kind is Kind.BY_BLOCK:
            blocks = Blocks(self._changes.blocks(changed))
            replace_some(self.transaction, model, blocks.may_hold, blocks.is_among, self._rows(model, blocks))
        else:
            rows = self._rows(model)
            with self._storing:
                replace_all(self.transaction, model, rows)

    def _by_job(self, models: Step, changed: list[str]) -> None:
        tables = {name for model in models for name in stored_inputs(model.name)} - MODELS.keys()
        read = [part for name in tables for part in parts_of(self.transaction.manifest, name) if part.highest_job]
        for ids in self._changes.jobs(changed, read):
            with self.database.cursor("SELECT 1", {"ids": ids.to_frame()}) as cursor:
                cursor.execute("CREATE OR REPLACE TABLE touched AS FROM ids")
            jobs, replaced = Jobs(ids), pl.col("job_id").is_in(ids.implode())
            for model in models:
                if self._changes.among(stored_inputs(model.name)):
                    replace_some(self.transaction, model, jobs.may_hold, replaced, rows := self._rows(model, jobs))
                    if rows.is_empty():
                        jobs.lacking.add(model.name)
            self.database.connection.execute("DROP TABLE touched")  # the process's DuckDB outlives this commit

    def _by_time(self, model: Model, changed: list[str]) -> None:
        extent, unit = self._extent, "day" if model.kind is Kind.BY_DAY else "week"
        calendar = Calendar(self._zone if "settings.timezone" in model.inputs else ZoneInfo("UTC"))
        first = calendar.containing(extent.start, unit).start
        beyond = calendar.containing(extent.end - 1, unit).end if extent.start < extent.end else first
        for outside in (Period(-FOREVER, first), Period(beyond, FOREVER)):
            self._replace_during(model, outside, model.table.empty())
        if not (self._has_rows(model) or parts_of(self.transaction.manifest, model.name)):
            return
        times = pl.concat(map(self._changes.times, changed)).select(pl.all().clip(first, beyond))
        if (times := times.filter(pl.col("start") < pl.col("end"))).is_empty():
            return
        every = list(calendar.split(Period(min(times["start"]), max(times["end"])), unit))
        parts = [part for name in stored_inputs(model.name) for part in parts_of(self.transaction.manifest, name)]
        for units in batches_of(every, times, parts):
            start, end = units[0].start, units[-1].end
            edges, width = [*(one.start for one in units), end], -((start - end) // len(units))
            values = {"lo": start, "hi": min(end, extent.end), "edges": edges, "width": width}
            self._replace_during(model, Period(start, end), self._rows(model, EVERYTHING, values))

    @cached_property
    def _extent(self) -> Period:
        """The time that there is data for."""
        spans = self.database.query("SELECT min(first), max(last) + 1 FROM derived.spans")
        start, end = (min(max(moment or 0, 0), LAST_BUILT) for moment in spans.row(0))
        return Period(start, end)

    def _replace_during(self, model: Model, period: Period, rows: pl.DataFrame) -> None:
        replaced = pl.col("unit").is_between(period.start, period.end, closed="left")
        with self._storing:
            replace_some(
                self.transaction,
                model,
                lambda part: part.low < period.end and part.high >= period.start,
                replaced,
                rows,
            )

    def _has_rows(self, model: Model, scope: Scope = EVERYTHING) -> bool:
        manifest = self.transaction.manifest
        return not model.needs or any(scope.parts(name, parts_of(manifest, name)) for name in model.needs)

    def _verify(self, model: Model, scope: Scope, values: Mapping[str, Any]) -> None:
        """What is built from a damaged part would have a good checksum, and stay wrong after that part was restored."""
        lo, hi, manifest = values.get("lo", -FOREVER), values.get("hi", FOREVER), self.transaction.manifest
        parts = [
            part
            for name in stored_inputs(model.name)
            for part in scope.parts(name, parts_of(manifest, name))
            if part.number in self._unverified and (part.earliest or lo) <= hi and (part.latest or hi) >= lo
        ]
        refuse_damage(damaged_parts(self.transaction.folder, parts))
        self._unverified -= {part.number for part in parts}

    def _rows(
        self, model: Model, scope: Scope = EVERYTHING, values: Mapping[str, object] | None = None
    ) -> pl.DataFrame:
        rows = pl.DataFrame()
        if self._has_rows(model, scope):
            self._verify(model, scope, values or {})
            inputs = _Inputs(model, self._settings, self.database, scope, values or {})
            rows = model.select(inputs) if callable(model.select) else inputs.query(model.sql)
        return model.table.conform(rows[list(model.table.columns)]) if rows.height else model.table.empty()


@dataclass(frozen=True)
class _Inputs:
    model: Model
    settings: Settings
    database: Database
    scope: Scope
    values: Mapping[str, object]

    def query(self, sql: str, /, **frames: pl.DataFrame) -> pl.DataFrame:
        try:
            with self.database.cursor(sql, frames, self.scope) as cursor:
                undeclared = {name for name, _ in references(cursor, sql).tables} - set(self.model.inputs)
                assert not undeclared, f"{self.model.name} must declare {undeclared}"
                return fetch(cursor, sql, self.values)
        except duckdb.Error as error:
            error.add_note(f"in the model {self.model.name}")
            raise
