"""Did last night publish, and whose lists do users see?"""

from datetime import datetime, timedelta

from sidetrip.report.comparison import Row
from sidetrip.report.glossary import counted, day
from sidetrip.report.records import Records, night_of, variants_of
from sidetrip.report.section import Finding

QUESTION = "Did last night publish?"
OVERDUE = timedelta(hours=36)
ENDINGS = {"held": "was held back", "refused": "refused its input", "failed": "failed"}


def _started(run: Row) -> str:
    return f"{day(run['started'])} at {run['started']:%H:%M} UTC"


def _standing(records: Records) -> str:
    if records.current:
        return f"Users see the lists made from the check-ins up to {day(night_of(records.current))}."
    return (
        "Lists are published, by a run that has left no record yet." if records.current_id else "Users have no lists."
    )


def _cause(run: Row) -> str:
    """Only a gate's words are repeated: any other message can quote a row of the input."""
    if run["status"] != "held":
        return "The command “sidetrip runs” gives the cause."
    return "The reason: " + (run["message"] or "").split("replaced: ")[-1].partition(". Use --force")[0] + "."


def publication(records: Records, now: datetime) -> Finding:
    if not records.attempts:
        return Finding(QUESTION, "plain", "No nightly run is on record in this folder.", [_standing(records)])
    last = records.attempts[-1]
    began = f"The last run began on {_started(last)}."
    if records.current_id and not records.current:
        ended = "That run is still finishing, or was killed just after it published."
        return Finding(QUESTION, "unsure", "Yes, but its figures are missing.", [f"{_standing(records)} {ended}"])
    if last["status"] != "published":
        which = f"the run for {day(last['as_of'])}" if last["as_of"] else "the last run"
        answer = f"No: {which} {ENDINGS.get(last['status'], 'was interrupted')}."
        return Finding(QUESTION, "bad", answer, [_cause(last), f"{began} {_standing(records)}"])
    if (age := now - last["started"]) > OVERDUE:
        answer = f"No: nothing has run for {counted(round(age / timedelta(1)), 'day')}."
        return Finding(QUESTION, "bad", answer, [f"{began} {_standing(records)}"])
    if records.current and records.current is not last:
        return Finding(QUESTION, "unsure", "Yes, but its lists were rolled back.", [f"{began} {_standing(records)}"])
    served = f"Yes: {counted(last['users_served'] or 0, 'user')} got a list."
    details = [f"{began} {_standing(records)}"]
    if hidden := sum(variant.share for variant in variants_of(last).values() if variant.hidden):
        details.append(f"The control group, {100 * hidden:.3g}% of all users, gets none.")
    return Finding(QUESTION, "good", served, details)
