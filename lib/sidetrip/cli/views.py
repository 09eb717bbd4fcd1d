"""The commands that need no engine."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sidetrip.cli import options as o
from sidetrip.cli.terminal import print_json, print_table, say
from sidetrip.report.comparison import list_table


def show(
    folder: o.Folder,
    users: Annotated[list[str], Option("--user", metavar="ID", help="The user. Repeatable.")],
    as_json: o.Json = False,
) -> None:
    """Print a user's list, with reasons."""
    from sidetrip.store.reader import list_of

    lists = {user: list_of(folder, user) for user in users}
    if as_json:
        print_json([row for rows in lists.values() for row in rows])
        return
    for user, rows in lists.items():
        print_table(*list_table(rows), f"User {user}, run {rows[0]['run_id']}")


def runs(folder: o.Folder, as_json: o.Json = False) -> None:
    """List the runs, oldest first."""
    from sidetrip.store import reader

    found, current = reader.runs(folder), reader.current_run_id(folder)
    for run in found:
        run |= {name: json.loads(run[name] or "null") for name in ("config", "stages", "notes")}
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


COMMANDS = (show, report, runs, generate)
