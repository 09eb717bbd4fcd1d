"""What needs a look in the published run and the nights before it, though no gate may have held them back."""

from collections.abc import Iterator
from statistics import median

from sidetrip.report.comparison import Row
from sidetrip.report.glossary import day
from sidetrip.report.records import Records, config_of, night_of, notes_of

RECENT_RUNS, MOST_DAYS = 7, 2
LEAST_SERVED, LEAST_SHELF_SERVED, LEAST_CHURN = 0.9, 0.5, 0.15
MOST_TOP_UP, MOST_REJECTED, MOST_FALL = 0.2, 0.01, 0.15
FALLING = {
    "users_served": "The number of users served",
    "rows_used": "The number of check-ins",
    "coverage": "The share of places that are in somebody's list",
}


def _of_runs(records: Records) -> Iterator[str]:
    published = {night_of(run) for run in records.attempts if run["status"] == "published"}
    missed = sorted({night_of(run) for run in records.attempts[-RECENT_RUNS:-1]} - published)
    if missed:
        nights = "An earlier night" if len(missed) == 1 else "Earlier nights"
        yield f"{nights} did not publish: {', '.join(map(day, missed))}."
    last = records.attempts[-1]
    if records.current and last["status"] == "published" and last not in records.standing:
        yield f"The lists of {day(night_of(last))} were rolled back. Their run's figures are left out of this report."


def _of_input(records: Records, run: Row) -> Iterator[str]:
    yield from (note for note in notes_of(run) if note.startswith("--force overrode"))
    if run["rows_read"] and (rejected := run["rows_rejected"] / run["rows_read"]) > MOST_REJECTED:
        yield f"{rejected:.1%} of the input's rows were rejected."
    if (
        not run["as_of"]
        and run["latest_checkin"]
        and (age := (run["started"] - run["latest_checkin"]).days) > MOST_DAYS
    ):
        yield f"The newest check-in was {age:,} days old when the run began."
    previous = records.replaced_by(run)
    if previous and run["latest_checkin"] and previous["latest_checkin"] == run["latest_checkin"]:
        yield "The input had no check-in newer than those of the run before."
    earlier = [one for one in records.nights if one["started"] < run["started"]][-RECENT_RUNS:]
    for name, subject in FALLING.items():
        usual = median([one[name] for one in earlier if one[name]] or [0])
        if run[name] is not None and run[name] < (1 - MOST_FALL) * usual:
            yield f"{subject} is {1 - run[name] / usual:.0%} below that of recent nights."


def _of_lists(records: Records, run: Row) -> Iterator[str]:
    served, top_up, churn = (records.metric(run, name) for name in ("served", "top_up", "churn"))
    if served and served["value"] < LEAST_SERVED:
        yield f"Only {served['value']:.0%} of the users have a full list."
    if top_up and top_up["value"] > MOST_TOP_UP:
        yield f"{top_up['value']:.0%} of the listed places are popular fill-ins, and not personal."
    if churn and churn["value"] < LEAST_CHURN:
        has_feedback = config_of(run)["input"].get("feedback")
        advice = (
            ""
            if has_feedback
            else " Tell the job what users were shown (--feedback), and places that they ignore will make way."
        )
        yield f"The lists barely change: {1 - churn['value']:.0%} of a list is the same as the night before.{advice}"
    for name, row in records.shelves(run).items():
        if row["value"] < LEAST_SHELF_SERVED:
            yield f"The shelf “{name}” is full for only {row['value']:.0%} of the users."


def points(records: Records) -> Iterator[str]:
    yield from _of_runs(records)
    if records.current:
        yield from _of_input(records, records.current)
        yield from _of_lists(records, records.current)
