"""The options that several commands share, and their meaning as settings."""

import tomllib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sidetrip.errors import InputError

if TYPE_CHECKING:
    from sidetrip.config.registry import Config


def _text(flag: str, metavar: str, help_: str, panel: str) -> Any:
    return Option(flag, metavar=metavar, help=help_, rich_help_panel=panel, show_default=False)


Checkins = Annotated[str, Argument(metavar="CHECKINS", help="A file, folder, glob or Delta table, or table:NAME.")]
Folder = Annotated[str, Argument(metavar="DIR", help="The --output of earlier runs.")]
Output = Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder of the Delta tables.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]

Pois = Annotated[str | None, _text("--pois", "FILE", "POI coordinates, categories and names.", "Input")]
Friends = Annotated[str | None, _text("--friends", "FILE", "Friendships.", "Input")]
Users = Annotated[str | None, _text("--users", "FILE", "Users with a location, with or without check-ins.", "Input")]
Queries = Annotated[str | None, _text("--queries", "FILE", "Questions to answer with k places each.", "Input")]
Feedback = Annotated[str | None, _text("--feedback", "FILE", "What users were shown, and dismissed.", "Input")]
Format = Annotated[str | None, _text("--format", "NAME", "foursquare, snap, liu or flickr.", "Input")]
AsOf = Annotated[str | None, _text("--as-of", "DATE", "Use check-ins to the end of this day (UTC).", "Input")]
ExcludeUsers = Annotated[str | None, _text("--exclude-users", "FILE", "Users to leave out altogether.", "Input")]
ExcludePois = Annotated[str | None, _text("--exclude-pois", "FILE", "Closed POIs.", "Input")]

MODELS = "ranker (default), relevance, usg, lfbca, lore, lrt, mgmpfm, rank-geofm, lglmf, stacp, nearby or popularity."
RERANKERS = "spread (default), time-overlap, random or none."
Model = Annotated[str | None, _text("--model", "NAME", MODELS, "Pipeline")]
Filters = Annotated[list[str] | None, _text("--filter", "NAME", "unexpected or novel. Repeatable.", "Pipeline")]
Reranker = Annotated[str | None, _text("--reranker", "NAME", RERANKERS, "Pipeline")]
K = Annotated[int | None, _text("-k", "N", "POIs in each list (10).", "Pipeline")]

ConfigFile = Annotated[str | None, _text("--config", "FILE", "A TOML file of settings.", "Settings")]
Sets = Annotated[list[str] | None, _text("--set", "KEY=VALUE", "One setting, over the file's. Repeatable.", "Settings")]
Engine = Annotated[str | None, _text("--engine", "NAME", "spark (default), or sail, which needs no Java.", "Settings")]

Split = Annotated[str | None, _text("--split", "KIND", "time (default): one cut for all. user: by user.", "Split")]
Shares = Annotated[str | None, _text("--shares", "70/10/20", "Percent for history, tuning and test.", "Split")]
Test = Annotated[str | None, _text("--test", "FILE", "A test part that is already split off.", "Split")]
Tuning = Annotated[str | None, _text("--tune", "FILE", "A tuning part that is already split off.", "Split")]
QueryKm = Annotated[float | None, _text("--query-km", "KM", "Score queries of this radius too.", "Split")]
MinCheckins = Annotated[int | None, _text("--min-checkins", "N", "Drop users and POIs with fewer.", "Split")]

SETTING_OF = {
    **{name: name for name in ("model", "filters", "reranker", "k", "engine", "max_km", "keep")},
    **{name: f"input.{name}" for name in ("pois", "friends", "users", "queries", "feedback")},
    **{
        name: f"evaluate.{name}"
        for name in ("split", "min_checkins", "pipelines", "baseline", "test_file", "tune_file", "query_km")
    },
    **{name: f"tune.{name}" for name in ("trials", "metric", "max_loss")},
    **{
        "layout": "input.format",
        "as_of": "window.as_of",
        "exclude_users": "exclude.users",
        "exclude_pois": "exclude.pois",
    },
}


def _value(text: str) -> Any:
    """As TOML reads it, or else the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _pairs(flag: str, items: list[str] | None) -> Iterator[tuple[str, str]]:
    for item in items or ():
        key, equals, text = item.partition("=")
        if not (equals and key.strip()):
            raise InputError(f"{flag} takes KEY=VALUE, not {item!r}")
        yield key.strip(), text.strip()


def config_from(options: dict[str, Any]) -> "Config":
    """The defaults, then the file, then --set, then the other options."""
    from sidetrip.config.registry import load

    changes = {key: _value(text) for key, text in _pairs("--set", options.get("sets"))}
    changes |= {key: options[name] for name, key in SETTING_OF.items() if options.get(name) not in (None, [], ())}
    if options.get("shares"):
        changes["evaluate.shares"] = options["shares"].split("/")
    for key, text in _pairs("--sweep", options.get("sweeps")):
        changes[f"evaluate.sweep.{key}"] = list(map(_value, text.split(",")))
    for key, text in _pairs("--search", options.get("searches")):
        low, colon, high = text.partition(":")
        changes[f"tune.search.{key}"] = (
            {"low": _value(low), "high": _value(high)} if colon else list(map(_value, text.split(",")))
        )
    return load(options.get("config")).changed(changes)
