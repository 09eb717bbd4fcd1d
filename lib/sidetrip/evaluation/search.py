"""Optuna's search over a pipeline's settings, on the tuning part."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from sidetrip.config.evaluation import Range
from sidetrip.config.registry import Config, dotted
from sidetrip.errors import InputError
from sidetrip.evaluation.entries import Contestant, refuse_shared, uses
from sidetrip.evaluation.experiment import Experiment
from sidetrip.evaluation.statistics import Row
from sidetrip.tables.history import History

ORDERED_WEIGHTS = tuple(f"time_overlap.{name}" for name in ("alpha", "beta", "gamma", "delta"))
USUAL_SEARCH = {
    **dict.fromkeys(ORDERED_WEIGHTS, Range(low=0.0, high=1.0)),
    "spread.diversity": Range(low=0.0, high=20.0),
    "relevance.alpha": Range(low=1, high=15),
}
METRICS = (
    *("precision", "recall", "f", "ndcg", "map", "hit_rate", "precision_model", "precision_with_list", "serendipity"),
    "discovery",
    *(
        "recall_with_list",
        "ild",
        "ild_confirmed",
        "ild_geo",
        "divcat",
        "coverage",
        "category_coverage",
        "fidelity",
        "served",
    ),
)
USUAL_LOSS = 0.1
TRIALS_AT_ONCE = 5
UNRERANKED = "not reranked"


@dataclass(frozen=True)
class Trial:
    drawn: dict[str, Any]
    """Optuna's own values, from which it resumes."""
    settings: dict[str, Any]
    metrics: dict[str, float]
    """Empty if the settings do not go together."""
    shortfall: float
    """Precision below the least allowed."""


class Search:
    def __init__(self, config: Config) -> None:
        if find_spec("optuna") is None or find_spec("tomli_w") is None:
            raise InputError("tune needs the `tune` extra: pip install '.[tune]'")
        self.config, settings = config, config.tune
        self.metric = settings.metric or "ild"
        self.max_loss = USUAL_LOSS if settings.max_loss is None and not settings.metric else settings.max_loss
        self.space = dict(settings.search) or {key: span for key, span in USUAL_SEARCH.items() if uses(config, key)}
        if self.metric not in METRICS:
            raise InputError(f"tune.metric: unknown metric {self.metric!r}; choose from {', '.join(METRICS)}")
        if not self.space:
            raise InputError(f"say what to search in {config.pipeline().name}, as with --search usg.alpha=0:0.5")
        refuse_shared(self.space)
        self._current = dotted(config.model_dump(exclude={"custom"}))
        for key in self.space:
            if key not in self._current and not key.startswith("custom."):
                raise InputError(f"tune.search: unknown setting {key}")
            if not uses(config, key):
                raise InputError(f"{config.pipeline().name} does not use {key}, so it cannot be tuned")

    def _distributions(self) -> dict[str, Any]:
        from optuna import distributions as kinds

        def of(key: str, span: Range | list[Any]) -> Any:
            if isinstance(span, list):
                return kinds.CategoricalDistribution(range(len(span)))
            if isinstance(span.low, int) and isinstance(span.high, int) and not self.config.takes_fractions(key):
                return kinds.IntDistribution(span.low, span.high)
            return kinds.FloatDistribution(span.low, span.high)

        return {key: of(key, span) for key, span in self.space.items()}

    def _settings(self, drawn: dict[str, Any]) -> dict[str, Any]:
        values = {
            key: span[drawn[key]] if isinstance(span, list) else round(drawn[key], 4)
            for key, span in self.space.items()
        }
        if all(key in values for key in ORDERED_WEIGHTS):  # any four numbers make weights in the right order
            values |= zip(ORDERED_WEIGHTS, sorted((values[key] for key in ORDERED_WEIGHTS), reverse=True), strict=True)
        return values

    def merit(self, trial: Trial) -> float:
        """Any trial within the budget beats any outside it, and those are ranked by how far they miss."""
        if self.metric not in trial.metrics:
            return -2
        return -trial.shortfall if trial.shortfall > 0 else trial.metrics[self.metric]

    def _draw(self, done: list[Trial], count: int) -> list[dict[str, Any]]:
        """The next values to try. They depend only on the trials so far, so resuming does not change them."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        space, sampler = self._distributions(), optuna.samplers.TPESampler(seed=self.config.tune.seed + len(done))
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(optuna.create_trial(params=t.drawn, distributions=space, value=self.merit(t)) for t in done)
        if not done:
            ranges = {key: span for key, span in self.space.items() if isinstance(span, Range)}
            known = {key: self._current[key] for key in ranges if self._current.get(key) is not None}
            study.enqueue_trial(
                {key: value for key, value in known.items() if ranges[key].low <= value <= ranges[key].high}
            )
        return [study.ask(space).params for _ in range(count)]

    def run(
        self, history: History, done: list[Trial], save: Callable[[list[Trial]], None]
    ) -> tuple[dict[str, Any], list[Row]]:
        """Go on from the trials that are done. Gives the best settings, and the metrics of all."""
        experiment, k = Experiment(history, repeated=True, fidelity=self.metric == "fidelity"), self.config.k
        plain = Contestant.of(UNRERANKED, self.config.changed({"reranker": "none"}), UNRERANKED)
        reference = _by_metric(experiment.measure([plain], [k]).rows, UNRERANKED)
        if self.metric not in reference and self.metric.startswith(("ild", "serendipity", "divcat", "category")):
            raise InputError(f"{self.metric} cannot be measured on this input: name another with --metric")
        least = 0 if self.max_loss is None else (1 - self.max_loss) * reference["precision"]
        while len(done) < self.config.tune.trials:
            drawn = self._draw(done, min(TRIALS_AT_ONCE, self.config.tune.trials - len(done)))
            with history.work.progress.stage("trials"):
                rows = experiment.measure([plain, *self._contestants(drawn)], [k]).rows
            for number, values in enumerate(drawn):
                found = _by_metric(rows, str(number))
                done = [*done, Trial(values, self._settings(values), found, max(least - found.get("precision", 0), 0))]
            save(done)
        if not any(trial.metrics for trial in done):
            self.config.changed(done[0].settings)  # raises with the reason
        best = max(done, key=self.merit)
        rows = self._rows(UNRERANKED, reference)
        for number, trial in enumerate(done):
            rows += self._rows(
                "tuned" if trial is best and self.merit(best) >= 0 else f"trial {number + 1}", trial.metrics
            )
        if self.merit(best) < 0:
            history.work.progress.note("No trial kept enough precision, so the best choice is not to rerank.")
        return best.settings if self.merit(best) >= 0 else {"reranker": "none"}, rows

    def _contestants(self, drawn: list[dict[str, Any]]) -> Iterator[Contestant]:
        for number, values in enumerate(drawn):
            with suppress(InputError):
                yield Contestant.of(str(number), self.config.changed(self._settings(values)), UNRERANKED)

    def _rows(self, name: str, metrics: dict[str, float]) -> list[Row]:
        return [
            {"pipeline": name, "metric": metric, "k": self.config.k, "value": value}
            for metric, value in metrics.items()
        ]


def _by_metric(rows: list[Row], name: str) -> dict[str, float]:
    return {row["metric"]: row["value"] for row in rows if row["pipeline"] == name}
