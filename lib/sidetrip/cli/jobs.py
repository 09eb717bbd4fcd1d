"""The commands that start an engine. Each imports its job only when called, which keeps the others quick."""

from typing import Annotated

from typer import Argument, Option

from sidetrip.cli import options as o
from sidetrip.cli.terminal import ShownProgress, print_comparison, print_summary


def run(
    checkins: o.Checkins,
    output: o.Output,
    pois: o.Pois = None,
    friends: o.Friends = None,
    users: o.Users = None,
    queries: o.Queries = None,
    feedback: o.Feedback = None,
    layout: o.Format = None,
    as_of: o.AsOf = None,
    exclude_users: o.ExcludeUsers = None,
    exclude_pois: o.ExcludePois = None,
    model: o.Model = None,
    filters: o.Filters = None,
    reranker: o.Reranker = None,
    k: o.K = None,
    max_km: Annotated[float | None, Option(metavar="KM", help="Recommend only this near to a user's area.")] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="TABLE", help="Publish affinity, neighbours or user_hours too. Repeatable.")
    ] = None,
    config: o.ConfigFile = None,
    sets: o.Sets = None,
    engine: o.Engine = None,
    force: Annotated[bool, Option("--force", help="Publish even if a gate would hold the run back.")] = False,
) -> None:
    """Recommend places to every user, and publish the lists."""
    settings, progress = o.config_from(locals()), ShownProgress()
    from sidetrip.commands.run import run

    outcome = run(checkins, output, settings, progress, force)
    print_summary(outcome.folder, outcome.record, outcome.metrics, progress)


def evaluate(
    checkins: o.Checkins,
    output: o.Output,
    pipelines: Annotated[
        list[str] | None, Option("--pipeline", "-p", metavar="A+B", help="Such as usg+time-overlap. Repeatable.")
    ] = None,
    baseline: Annotated[str | None, Option(metavar="A+B", help="The pipeline to test against (the first).")] = None,
    sweeps: Annotated[list[str] | None, Option("--sweep", metavar="KEY=A,B", help="Values to try. Repeatable.")] = None,
    pois: o.Pois = None,
    friends: o.Friends = None,
    users: o.Users = None,
    layout: o.Format = None,
    as_of: o.AsOf = None,
    split: o.Split = None,
    shares: o.Shares = None,
    test_file: o.Test = None,
    query_km: o.QueryKm = None,
    min_checkins: o.MinCheckins = None,
    models: Annotated[
        list[str] | None, Option("--model", metavar="NAME", help=f"{o.MODELS} Repeatable.", rich_help_panel="Pipeline")
    ] = None,
    filters: o.Filters = None,
    reranker: o.Reranker = None,
    k: o.K = None,
    config: o.ConfigFile = None,
    sets: o.Sets = None,
    engine: o.Engine = None,
) -> None:
    """Compare pipelines on held-back visits. Published lists are left alone."""
    settings, progress = o.config_from(locals()), ShownProgress()
    from sidetrip.commands.evaluate import evaluate

    if models or ((filters or reranker) and (pipelines or settings.evaluate.pipelines)):
        named = [settings.changed({"model": name}).pipeline().name for name in models or [settings.model]]
        settings = settings.changed({"evaluate.pipelines": list(dict.fromkeys([*(pipelines or ()), *named]))})
    outcome = evaluate(checkins, output, settings, progress)
    print_comparison(outcome.metrics, settings.k)
    print_summary(outcome.folder, outcome.record, outcome.metrics, progress)


def tune(
    checkins: o.Checkins,
    output: o.Output,
    searches: Annotated[
        list[str] | None, Option("--search", metavar="KEY=LOW:HIGH", help="A range, or choices A,B. Repeatable.")
    ] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="The metric to maximise (ild).")] = None,
    max_loss: Annotated[float | None, Option(metavar="SHARE", help="Precision that may be lost (0.1).")] = None,
    trials: Annotated[int | None, Option(metavar="N", help="Settings to try (40).")] = None,
    pois: o.Pois = None,
    friends: o.Friends = None,
    users: o.Users = None,
    layout: o.Format = None,
    as_of: o.AsOf = None,
    split: o.Split = None,
    shares: o.Shares = None,
    tune_file: o.Tuning = None,
    min_checkins: o.MinCheckins = None,
    model: o.Model = None,
    filters: o.Filters = None,
    reranker: o.Reranker = None,
    k: o.K = None,
    config: o.ConfigFile = None,
    sets: o.Sets = None,
    engine: o.Engine = None,
) -> None:
    """Search settings on the tuning part, and write DIR/tuned.toml for `run --config`."""
    settings, progress = o.config_from(locals()), ShownProgress()
    from sidetrip.commands.tune import tune

    outcome = tune(checkins, output, settings, progress)
    print_comparison(outcome.metrics, settings.k)
    print_summary(outcome.folder, outcome.record, outcome.metrics, progress)


def rollback(
    folder: o.Folder,
    run_id: Annotated[str | None, Argument(metavar="[RUN_ID]", help="By default, the run before the current.")] = None,
    exclude_users: o.ExcludeUsers = None,
    exclude_pois: o.ExcludePois = None,
    config: o.ConfigFile = None,
    sets: o.Sets = None,
    engine: o.Engine = None,
) -> None:
    """Publish an earlier run's lists again."""
    settings, progress = o.config_from(locals()), ShownProgress()
    from sidetrip.commands.rollback import rollback

    outcome = rollback(folder, run_id, settings, progress)
    print_summary(outcome.folder, outcome.record, outcome.metrics, progress)


NamedUsers = Annotated[list[str] | None, Option("--user", metavar="ID", help="A user. Repeatable.")]
UsersFile = Annotated[str | None, Option("--users", metavar="FILE", help="One id a line, or a table with user_id.")]


def erase(
    folder: o.Folder,
    ids: NamedUsers = None,
    file: UsersFile = None,
    config: o.ConfigFile = None,
    sets: o.Sets = None,
    engine: o.Engine = None,
) -> None:
    """Remove users from every table and old version, and leave them out of later runs."""
    settings, progress = o.config_from(locals()), ShownProgress()
    from sidetrip.commands.erase import erase

    outcome = erase(folder, ids or [], file, settings, progress)
    print_summary(outcome.folder, outcome.record, outcome.metrics, progress)


def readmit(
    folder: o.Folder,
    ids: NamedUsers = None,
    file: UsersFile = None,
    config: o.ConfigFile = None,
    sets: o.Sets = None,
    engine: o.Engine = None,
) -> None:
    """Let users who opted out, or were erased, into later runs again."""
    settings, progress = o.config_from(locals()), ShownProgress()
    from sidetrip.commands.erase import readmit

    outcome = readmit(folder, ids or [], file, settings, progress)
    print_summary(outcome.folder, outcome.record, outcome.metrics, progress)


COMMANDS = (run, evaluate, tune, rollback, erase, readmit)
