"""The whole configuration, and the registry: a model, filter or reranker is one field of `Config`."""

import difflib
import pkgutil
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, field_validator, model_validator

from sidetrip.config.component import Component
from sidetrip.config.evaluation import Evaluate, Tune
from sidetrip.config.input import Input
from sidetrip.config.rules import Rules, Safety
from sidetrip.config.settings import MAX_K, Feedback, Limits, Settings, TopUp, Window
from sidetrip.config.shelves import Shelf, Similar
from sidetrip.config.store import Exclude, Gates, Store
from sidetrip.config.variants import Experiment, Variant, with_the_rest
from sidetrip.engine.session import Engine, EngineName
from sidetrip.errors import InputError
from sidetrip.filters.base import Filter
from sidetrip.filters.novel import Novel
from sidetrip.filters.unexpected import Unexpected
from sidetrip.models.base import Model
from sidetrip.models.lfbca import Lfbca
from sidetrip.models.lglmf import Lglmf
from sidetrip.models.lore import Lore
from sidetrip.models.lrt import Lrt
from sidetrip.models.mgmpfm import Mgmpfm
from sidetrip.models.nearby import Nearby
from sidetrip.models.popularity import Popularity
from sidetrip.models.rank_geofm import RankGeoFm
from sidetrip.models.ranker import Ranker
from sidetrip.models.relevance import Relevance
from sidetrip.models.stacp import Stacp
from sidetrip.models.usg import Usg
from sidetrip.pipeline.pipeline import Pipeline
from sidetrip.pipeline.serving import Audience, Serving
from sidetrip.pipeline.top_up import fallbacks
from sidetrip.rerankers.base import Reranker
from sidetrip.rerankers.random import Random
from sidetrip.rerankers.spread import Spread
from sidetrip.rerankers.time_overlap import TimeOverlap

C = TypeVar("C", bound=Component)

ShelfName = Annotated[str, Field(min_length=1, max_length=64)]
VariantName = Annotated[str, Field(pattern=r"^[\w -]{1,64}$")]

OF_THE_HISTORY = ("engine", "input", "window", "exclude", "safety", "rules", "limits", "gates", "store")
"""Settings that all pipelines of one job share."""
OF_THE_RUN = ("keep", "shelves", "similar", "variants", "experiment", "feedback.recovery_days", "evaluate", "tune")

WHOLE_VALUES = ("evaluate.sweep", "tune.search")
"""Tables whose keys are names of settings, dots and all."""


class Config(Settings):
    model: str = "ranker"
    """The model."""
    filters: tuple[str, ...] = ()
    """The filters, in order."""
    reranker: str = "spread"
    """The reranker."""
    k: int = Field(10, ge=1, le=MAX_K)
    """POIs in each list."""
    max_km: float | None = Field(None, gt=0)
    """Recommend nothing farther than this from a user's area. The users file can set a lower limit for one user."""
    keep: tuple[Literal["affinity", "neighbours", "user_hours"], ...] = ()
    """Tables that `run` publishes beside the lists: `affinity`, `neighbours` or `user_hours`."""
    engine: EngineName = "spark"
    """`spark` or `sail`."""
    custom: dict[str, Any] = {}
    """Your own parts, by name: a table with `class = "module:Class"` and that class's settings."""

    input: Input = Input()
    window: Window = Window()
    exclude: Exclude = Exclude()
    safety: Safety = Safety()
    rules: Rules = Rules()
    shelves: dict[ShelfName, Shelf] = {}
    """More lists for every user, by name: see `[shelves.NAME]`."""
    similar: Similar = Similar()
    feedback: Feedback = Feedback()
    variants: dict[VariantName, Variant] = {}
    """Shares of the users with settings of their own, by name: see `[variants.NAME]`."""
    experiment: Experiment = Experiment()
    top_up: TopUp = TopUp()
    gates: Gates = Gates()
    store: Store = Store()
    limits: Limits = Limits()
    evaluate: Evaluate = Evaluate()
    tune: Tune = Tune()

    ranker: Ranker = Ranker()
    relevance: Relevance = Relevance()
    usg: Usg = Usg()
    lfbca: Lfbca = Lfbca()
    lore: Lore = Lore()
    lrt: Lrt = Lrt()
    mgmpfm: Mgmpfm = Mgmpfm()
    rank_geofm: RankGeoFm = RankGeoFm()
    lglmf: Lglmf = Lglmf()
    stacp: Stacp = Stacp()
    nearby: Nearby = Nearby()
    popularity: Popularity = Popularity()
    unexpected: Unexpected = Unexpected()
    novel: Novel = Novel()
    spread: Spread = Spread()
    time_overlap: TimeOverlap = TimeOverlap()
    random: Random = Random()
    none: Reranker = Reranker()

    @field_validator("filters", "keep", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @model_validator(mode="after")
    def _shelves_can_be_filled(self) -> Self:
        for name, shelf in self.shelves.items():
            for kind in shelf.kinds:
                if kind in self.safety.private_kinds or (self.rules.enabled and kind not in self.rules.kinds):
                    raise ValueError(f"shelves.{name}.kinds has {kind}, which safety.private_kinds or rules.kinds bars")
        return self

    @field_validator("variants")
    @classmethod
    def _variants_can_share_a_run(cls, variants: dict[str, Variant]) -> dict[str, Variant]:
        with_the_rest(variants)
        for name, variant in variants.items():
            for key in dotted(variant.set):
                if {key, key.split(".")[0]} & {*OF_THE_HISTORY, *OF_THE_RUN}:
                    raise ValueError(f"{name} sets {key}, which all variants of a run share")
        return variants

    @property
    def ks(self) -> list[int]:
        """The list lengths that an evaluation measures."""
        return sorted({self.k, *self.evaluate.ks})

    def takes_fractions(self, key: str) -> bool:
        table, _, name = key.rpartition(".")
        owner: Any = self.parts().get(table.removeprefix("custom.")) or getattr(self, table, self)
        field = type(owner).model_fields.get(name)
        return field is not None and "float" in str(field.annotation)

    def engine_for(self, *paths: str | None) -> Engine:
        """An engine that can reach these paths, and those of the settings."""
        own = (
            self.input.pois,
            self.input.friends,
            self.input.users,
            self.input.queries,
            self.input.feedback,
            self.exclude.users,
            self.exclude.pois,
        )
        return Engine(self.engine, [path for path in (*paths, *own) if path])

    def parts(self) -> dict[str, Component]:
        built_in = {part.name: part for _, part in self if isinstance(part, Component)}
        return built_in | {name: _custom(name, given) for name, given in self.custom.items()}

    def part(self, name: str, kind: type[C]) -> C:
        choices = {name: part for name, part in self.parts().items() if isinstance(part, kind)}
        if name not in choices:
            raise InputError(f"unknown {kind.__name__.lower()} {name!r}; choose from {', '.join(choices)}")
        return choices[name]

    def pipeline(self) -> Pipeline:
        model = self.part(self.model, Model)  # type: ignore[type-abstract]
        filters = tuple(self.part(name, Filter) for name in dict.fromkeys(self.filters))  # type: ignore[type-abstract]
        top_up = fallbacks(self.nearby, self.popularity) if self.top_up.enabled else ()
        pipeline = Pipeline(model, filters, self.part(self.reranker, Reranker), top_up, self.max_km, self.feedback.sink)
        for part in pipeline.components:
            part.check()
        return pipeline

    def audience(self, queries: bool) -> Audience:
        """A serving for each variant. The run's own settings serve queries without a user, or else everyone."""
        servings = [Serving(self.pipeline(), self.k, self.shelves)] if queries or not self.variants else []
        for name, variant in with_the_rest(self.variants).items():
            try:
                own = self.changed(variant.set)
                servings.append(Serving(own.pipeline(), own.k, self.shelves, name, variant.hidden))
            except InputError as error:
                raise InputError(f"variants.{name}.set: {error}") from None
        return Audience(tuple(servings), self.variants, self.experiment.seed)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """With some settings replaced. Keys are dotted, values may be tables."""
        data = self.model_dump(exclude_unset=True, exclude={"custom"})
        data["custom"] = {name: dict(part) if isinstance(part, dict) else part for name, part in self.custom.items()}
        for path, value in _leaves(changes):
            table = data
            for key in path[:-1]:
                if not isinstance(table.get(key), dict):
                    table[key] = {}
                table = table[key]
            table[path[-1]] = value
        try:
            return self.model_validate(data)
        except ValidationError as error:
            raise InputError(_explained(error, self)) from None


def _leaves(table: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        path = (*above, *key.split("."))
        path = (path[0].replace("-", "_"), *path[1:])
        if isinstance(value, Mapping) and value and not (".".join(path[:2]) in WHOLE_VALUES and "low" in value):
            yield from _leaves(value, path)
        elif ".".join(path[:2]) in WHOLE_VALUES and len(path) > 2:
            yield (*path[:2], ".".join(path[2:]).replace("-", "_")), value
        else:
            yield path, value


def dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    return {".".join(path): value for path, value in _leaves(table)}


def _explained(error: ValidationError, settings: Settings, prefix: str = "") -> str:
    lines = []
    for fault in error.errors():
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            if isinstance(fault["input"], dict):
                key = ".".join([key, *list(dotted(fault["input"]))[:1]])
            like = difflib.get_close_matches(key, dotted(settings.model_dump(exclude={"custom"})), 1, 0.7)
            lines.append(f"unknown setting {prefix}{key}" + (f"; did you mean {prefix}{like[0]}?" if like else ""))
        else:
            given = "" if isinstance(fault["input"], dict) else f" (got {fault['input']!r})"
            lines.append(f"{prefix}{key}: {fault['msg'].removeprefix('Value error, ')}{given}".removeprefix(": "))
    return "\n".join(lines)


def _custom(name: str, given: Any) -> Component:
    if isinstance(given, Component):
        return given
    try:
        kind = pkgutil.resolve_name(given["class"])
    except (KeyError, TypeError, ValueError, ImportError, AttributeError) as error:
        raise InputError(f'custom.{name}.class must name an importable "module:Class": {error}') from None
    if not (isinstance(kind, type) and issubclass(kind, Component)):
        raise InputError(f"custom.{name}.class is not a Model, Filter or Reranker")
    try:
        return kind(**{key: value for key, value in given.items() if key != "class"})
    except ValidationError as error:
        raise InputError(_explained(error, kind.model_construct(), f"custom.{name}.")) from None


def load(path: str | Path | None = None) -> Config:
    if path is None:
        return Config()
    try:
        return Config().changed(tomllib.loads(Path(path).read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
