"""The Python API: DataFrames in and out, on the caller's session, whose settings are left alone."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self, TypeAlias

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from sidetrip import columns
from sidetrip.commands.recommend import Recommended, recommend, whole_history
from sidetrip.config.component import Component
from sidetrip.config.registry import Config, load
from sidetrip.engine.files import located
from sidetrip.engine.frames import frame
from sidetrip.engine.session import Engine, EngineName
from sidetrip.engine.workspace import Workspace
from sidetrip.evaluation.entries import contestants
from sidetrip.evaluation.experiment import Experiment
from sidetrip.evaluation.search import Search
from sidetrip.evaluation.split import split_history
from sidetrip.evaluation.statistics import Row, totals_of
from sidetrip.ingest import sources
from sidetrip.ingest.inputs import Exclusions, Inputs, read_exclusions
from sidetrip.models.offered import Offered
from sidetrip.tables.feedback import dismissed_in

Given: TypeAlias = sources.Given | pd.DataFrame

OFFERED = {"custom": {Offered.name: Offered()}}


@contextmanager
def session(engine: EngineName = "spark") -> Iterator[SparkSession]:
    """A local session, set up as the command line's is, for callers who have none."""
    with Engine(engine) as started:
        yield started.spark


def _on_spark(spark: SparkSession, given: Given | None) -> sources.Given | None:
    """Times without a zone stay so, whatever the session's; columns of Python objects become text."""
    if not isinstance(given, pd.DataFrame):
        return given
    as_text = dict.fromkeys(given.select_dtypes(["object", "category"]), "string")
    rows = pa.Table.from_pandas(given.astype(as_text), preserve_index=False)
    return spark.createDataFrame(rows, from_arrow_schema(rows.schema, prefer_timestamp_ntz=True))


def _table(name: str) -> cached_property[DataFrame]:
    return cached_property(lambda result: result._readable(result._made.table(name)))


class Result:
    """DataFrames with the columns of the tables of the same names, without the run's id."""

    recommendations, pois, rejected = _table("recommendations"), _table("pois"), _table("rejected")
    shelves, answers, similar = _table("shelves"), _table("answers"), _table("similar")
    affinity, neighbours, user_hours = _table("affinity"), _table("neighbours"), _table("user_hours")

    def __init__(self, made: Recommended, metrics: DataFrame) -> None:
        self._made, self._readable = made, made.history.work.engine.until_closed
        self.metrics = self._readable(metrics)


class Sidetrip:
    """Recommend, rerank, evaluate and tune on one set of check-ins.

    Each input is a Spark or pandas DataFrame, or a path. `config` is a TOML file, and `settings` changes it as `--set`
    does. `parts` are your own models, filters and rerankers, which are then known by their `name`.

    Results are read from staged data, which holds check-ins and lives until `close`. It is kept on the executors' own
    disks, or under `scratch`, a folder that they can all reach, where it outlives the loss of an executor.
    """

    def __init__(
        self,
        spark: SparkSession,
        checkins: Given,
        *,
        pois: Given | None = None,
        friends: Given | None = None,
        users: Given | None = None,
        feedback: Given | None = None,
        config: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        parts: Sequence[Component] = (),
        scratch: str | None = None,
    ) -> None:
        self._given = {"checkins": checkins, "pois": pois, "friends": friends, "users": users, "feedback": feedback}
        self._config = load(None if config is None else os.fspath(config)).changed(settings or {})
        self._config = self._config.changed({"custom": {part.name: part for part in parts}} if parts else {})
        self._work = Workspace(Engine(spark=spark), scratch and f"{located(scratch)}/sidetrip-{uuid.uuid4().hex}")
        if folder := self._work.scratch:
            self._work.engine.files(folder).make_private(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove the staged data. Earlier results can no longer be read."""
        self._work.engine.close()
        if self._work.scratch:
            self._work.engine.files(self._work.scratch).remove(self._work.scratch)

    @property
    def notes(self) -> list[str]:
        """What the command line would print under its summary."""
        return list(self._work.progress.notes)

    def recommend(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        queries: Given | None = None,
        user_ids: Iterable[str | int] | None = None,
        **more: Any,
    ) -> Result:
        """Lists for every user, or only for `user_ids`, as in `recommend(model="usg", k=5)`. Nothing is published."""
        chosen = None if user_ids is None else list(map(str, [user_ids] if isinstance(user_ids, str) else user_ids))
        config = self._config.changed({**(settings or {}), **more})
        return self._recommend(config, chosen, queries=queries)

    def answer(self, queries: Given, settings: Mapping[str, Any] | None = None, **more: Any) -> Result:
        """The `answers` to queries, and the `rejected` ones, without anyone's lists."""
        return self.recommend(settings, queries=queries, user_ids=[], **more)

    def rerank(self, candidates: Given, settings: Mapping[str, Any] | None = None, **more: Any) -> Result:
        """Lists from your own `user_id`, `poi_id` and `score`, through the safety rules, filters and reranker."""
        config = self._config.changed({**(settings or {}), **more, **OFFERED, "model": Offered.name})
        return self._recommend(config, None, candidates=candidates)

    def evaluate(
        self,
        pipelines: Sequence[Any] = (),
        settings: Mapping[str, Any] | None = None,
        test: Given | None = None,
        candidates: Given | None = None,
    ) -> DataFrame:
        """Metrics of pipelines such as `"usg+time-overlap"`, on a split of the check-ins or on `test`.

        Your own `candidates`, as for `rerank`, take part as the model `candidates`.
        """
        config = self._config.changed(settings or {})
        config = config.changed({"evaluate.pipelines": list(pipelines)}) if pipelines else config
        config = config if candidates is None else config.changed(OFFERED)
        entries = contestants(config)
        inputs = self._inputs(config, test=config.evaluate.test_file if test is None else test, candidates=candidates)
        history = split_history(self._work, inputs, self._exclusions(config), config, tuning=False)
        experiment = Experiment(history, query_km=config.evaluate.query_km)
        return self._metrics(experiment.measure(entries, config.ks).rows)

    def tune(self, settings: Mapping[str, Any] | None = None, **more: Any) -> dict[str, Any]:
        """The best settings of a search, in the form that `recommend` takes."""
        config = self._config.changed({**(settings or {}), **more})
        search, inputs = Search(config), self._inputs(config, tune=config.evaluate.tune_file)
        history = split_history(self._work, inputs, self._exclusions(config), config, tuning=True)
        return search.run(history, [], lambda _: None)[0]

    def _inputs(self, config: Config, **more: Given | None) -> Inputs:
        given = {label: _on_spark(self._work.spark, rows) for label, rows in (self._given | more).items()}
        return Inputs(self._work.engine, given, config.input)

    def _exclusions(self, config: Config) -> Exclusions:
        return read_exclusions(self._work.engine, config.exclude, config.input)

    def _metrics(self, rows: Sequence[Row]) -> DataFrame:
        return frame(self._work.spark, pa.Table.from_pylist(list(rows), columns.METRICS))

    def _recommend(self, config: Config, user_ids: list[str] | None, **more: Given | None) -> Result:
        inputs = self._inputs(config, **more)
        audience = config.audience(queries="queries" in inputs.sources)
        history = whole_history(self._work, inputs, self._exclusions(config), config)
        made = recommend(history, audience, config, dismissed_in(history), user_ids)
        return Result(made, self._metrics(made.metrics(totals_of(made.results))))
