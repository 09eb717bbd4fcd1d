"""The commands that only read. They start no engine, unless the folder is at a URL."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sidetrip.cli import options as o
from sidetrip.cli.terminal import print_json, print_table, say
from sidetrip.errors import HeldBack, InputError, SidetripError
from sidetrip.export.layouts import LAYOUTS
from sidetrip.report.comparison import Row, list_table

FAILURES = {"held": HeldBack, "refused": InputError}


def _reads_a_folder(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def reaching(folder: str, **options: Any) -> None:
        from sidetrip.engine.reaching import reachable

        with reachable(folder):
            command(folder, **options)

    return reaching


@_reads_a_folder
def show(
    folder: o.Folder,
    users: Annotated[list[str] | None, Option("--user", metavar="ID", help="The user. Repeatable.")] = None,
    shelf: Annotated[str | None, Option(metavar="NAME", help="This shelf of the user's, and not the list.")] = None,
    poi: Annotated[str | None, Option(metavar="ID", help="A POI and its similar places.")] = None,
    as_json: o.Json = False,
) -> None:
    """Print a user's list or shelf, with reasons, or a POI with its similar places."""
    from sidetrip.store.reader import PublishedRun

    if bool(users) == (poi is not None) or (shelf is not None and not users):
        raise InputError("show takes either --user ID, with or without --shelf NAME, or --poi ID")
    run = PublishedRun(folder)
    if poi is not None:
        (print_json if as_json else _print_poi)(run.poi(poi))
        return
    lists = {user: run.list_of(user) if shelf is None else run.shelf_of(user, shelf) for user in users or ()}
    if as_json:
        print_json([row for rows in lists.values() for row in rows])
        return
    on_shelf = "" if shelf is None else f", shelf {shelf}"
    for user, rows in lists.items():
        print_table(*list_table(rows), f"User {user}{on_shelf}, run {run.id}")


def _print_poi(poi: Row) -> None:
    names = ("name", "category", "kind", "latitude", "longitude", "visitors", "lists")
    known = [name for name in names if poi.get(name) is not None]
    print_table(known, [[poi[name] for name in known]], f"POI {poi['poi_id']}, run {poi['run_id']}")
    if poi["similar"]:
        print_table(*list_table(poi["similar"], "similar_id"), "Similar places")
    else:
        say("The run has no similar places for it.")


@_reads_a_folder
def export(
    folder: o.Folder,
    to: Annotated[str, Option(metavar="FILE|URL", help="A .jsonl, .csv or .parquet file, or postgresql://HOST/DB.")],
    table: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(LAYOUTS)}.")] = "recommendations",
    into: Annotated[
        str | None, Option(metavar="[SCHEMA.]NAME", help="The table in Postgres, by default named as --table.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Replace a file or table even if it is not an earlier export.")
    ] = False,
) -> None:
    """Copy a table of the published run to a file or to Postgres, in place of the earlier export."""
    from sidetrip.export.command import export_table

    done = export_table(folder, table, to, into, replace)
    of_run = f" of run {done.run_id}" if done.run_id else ""
    say(f"Exported {done.rows:,} rows of {table}{of_run} to {done.destination}")


@_reads_a_folder
def runs(folder: o.Folder, as_json: o.Json = False) -> None:
    """List the runs, oldest first."""
    from sidetrip.store import reader

    found, current = reader.runs(folder), reader.current_run_id(folder)
    for run in found:
        in_json = ("config", "stages", "notes", "profile", "overridden", "realised")
        run |= {name: json.loads(run.get(name) or "null") for name in in_json}
        run["current"] = run["run_id"] == current
    if as_json:
        print_json(found)
        return
    header = ("run", "kind", "status", "as of", "rows", "served", "seconds", "version", "input", "stages or message")
    rows = []
    for run in found:
        stages = ", ".join(f"{name} {seconds:.1f}" for name, seconds in (run["stages"] or {}).items())
        figures = (run[name] for name in ("as_of", "rows_read", "users_served", "seconds", "version", "input"))
        rows.append(
            [
                run["run_id"],
                run["kind"],
                run["status"] + " (current)" * run["current"],
                *figures,
                run["message"] or stages,
            ]
        )
    print_table(header, rows)


@_reads_a_folder
def status(
    folder: o.Folder,
    as_of: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], metavar="DATE", help="Only the runs with this --as-of.")
    ] = None,
    since: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d"], metavar="TIME", help="Only the runs that began since."),
    ] = None,
) -> None:
    """Say how the latest run ended, and exit with its status. If there is none, exit with 1."""
    from sidetrip.store import reader

    try:
        found = [run for run in reader.runs(folder) if run["kind"] == "run"]
    except reader.NoTable:
        found = []
    if as_of:
        found = [run for run in found if run["as_of"] == as_of.date()]
    if since:
        found = [run for run in found if run["started"] >= since.replace(tzinfo=since.tzinfo or UTC)]
    if not found:
        raise SidetripError(
            f"{folder} records no such run: it is still running, was killed, or ended before it reached the folder"
        )
    latest = found[-1]
    if latest["status"] != "published":
        failure = FAILURES.get(latest["status"], SidetripError)
        raise failure(f"{latest['run_id']} ended as {latest['status']}: {latest['message'] or 'it was killed'}")
    say(f"{latest['run_id']} was published")


@_reads_a_folder
def report(
    folder: o.Folder,
    user: Annotated[str | None, Option(metavar="ID", help="Add this user's panel, which is personal data.")] = None,
    to: Annotated[str | None, Option(metavar="FILE", help="Write here, and not to DIR/report.html.")] = None,
) -> None:
    """Write one HTML page about the published run and the latest evaluation."""
    from sidetrip.report.page import write_report

    say(f"Wrote {write_report(folder, user, to)}")


def generate(
    file: Annotated[Path, Argument(metavar="FILE", help="Ending in .csv, .csv.gz or .parquet.", dir_okay=False)],
    users: Annotated[int, Option(min=1, metavar="N", help="Users, in cities of 1,000.")] = 500,
    checkins_per_user: Annotated[int, Option(min=1, metavar="N", help="On average.")] = 60,
    days: Annotated[int, Option(min=1, max=7300, metavar="N", help="Days of history.")] = 180,
    end: Annotated[datetime, Option(formats=["%Y-%m-%d"], metavar="DATE", help="The last day.")] = "2025-12-31",  # type: ignore[assignment]
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same file.")] = 0,
    friends: Annotated[Path | None, Option(metavar="FILE", help="Write friendships too.", dir_okay=False)] = None,
) -> None:
    """Write synthetic check-ins, labelled as such, of any size."""
    from sidetrip import synthetic

    made = synthetic.cities(users, checkins_per_user, days, end.date(), seed)
    rows = synthetic.write([file, *filter(None, [friends])], made)
    say(f"Wrote {rows:,} synthetic check-ins of {users:,} users to {file}")


COMMANDS = (show, export, report, runs, status, generate)
