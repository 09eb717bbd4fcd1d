"""The rows of a comparison: named pipelines, with their sweeps unfolded."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from sidetrip.config.evaluation import Entry
from sidetrip.config.registry import OF_THE_HISTORY, Config, dotted
from sidetrip.errors import InputError
from sidetrip.filters.base import Filter
from sidetrip.models.base import Model
from sidetrip.pipeline.pipeline import Pipeline

SHARED_SETTINGS = ("k", *OF_THE_HISTORY, "evaluate", "tune")


@dataclass(frozen=True)
class Contestant:
    name: str
    pipeline: Pipeline
    alpha: int
    """Defines the relevant POIs, for fidelity."""
    baseline: str

    @classmethod
    def of(cls, name: str, config: Config, baseline: str) -> "Contestant":
        return cls(name, config.pipeline(), config.relevance.alpha, baseline)


def _with_pipeline(config: Config, text: str) -> Config:
    """`model+filter+reranker`. Without a model it is the configured one; without a reranker there is none."""
    parts, names = config.parts(), [name.strip() for name in text.split("+")]
    for name in names:
        if name not in parts:
            raise InputError(f"unknown part {name!r} in the pipeline {text!r}; choose from {', '.join(parts)}")
    models = [name for name in names if isinstance(parts[name], Model)]
    filters = [name for name in names if isinstance(parts[name], Filter)]
    rerankers = [name for name in names if name not in models + filters]
    for role, found in (("model", models), ("reranker", rerankers)):
        if len(found) > 1:
            raise InputError(f"the pipeline {text!r} has more than one {role}: {' and '.join(found)}")
    chosen = {"model": next(iter(models), config.model), "reranker": next(iter(rerankers), "none")}
    return config.changed(chosen | {"filters": filters})


def refuse_shared(keys: Iterable[str]) -> None:
    for key in keys:
        if key.split(".")[0] in SHARED_SETTINGS:
            raise InputError(f"{key} cannot differ between the pipelines of one comparison")


def uses(config: Config, key: str) -> bool:
    """Whether a setting bears on the configured pipeline."""
    table, _, rest = key.partition(".")
    name = rest.split(".")[0] if table == "custom" else table.replace("_", "-")
    return name not in config.parts() or name in (config.model, *config.filters, config.reranker)


def _swept(name: str, config: Config) -> Iterator[tuple[str, Config]]:
    sweep = {key: values for key, values in config.evaluate.sweep.items() if uses(config, key)}
    for values in product(*sweep.values()):
        changes = dict(zip(sweep, values, strict=True))
        suffix = ", ".join(f"{key}={value}" for key, value in changes.items())
        yield f"{name} ({suffix})" if suffix else name, config.changed(changes)


def contestants(config: Config) -> list[Contestant]:
    settings = config.evaluate
    usual = dict.fromkeys(("popularity", "nearby", config.pipeline().name))
    entries = settings.pipelines or [Entry(pipeline=name) for name in usual]
    refuse_shared([*settings.sweep, *(key for entry in entries for key in dotted(entry.set))])
    rows: list[tuple[str, Config, str | None]] = []
    for entry in entries:
        own = _with_pipeline(config, entry.pipeline).changed(entry.set)
        rows += [(*row, entry.baseline or settings.baseline) for row in _swept(entry.name or entry.pipeline, own)]
    for key in settings.sweep:
        if not any(uses(own, key) for _, own, _ in rows):
            raise InputError(f"no pipeline uses {key}, so it cannot be swept")
    for baseline in dict.fromkeys(baseline for _, _, baseline in rows):
        if baseline and baseline not in (name for name, _, _ in rows):
            rows.insert(0, (baseline, _with_pipeline(config, baseline), baseline))
    names = [name for name, _, _ in rows]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two pipelines are named {repeated[0]!r}: give one a `name`")
    return [Contestant.of(name, own, baseline or names[0]) for name, own, baseline in rows]
