"""Gates on the lists. Other settings make other lists, so only a run with like settings is a measure for them."""

import json
from typing import Any

from sidetrip.store.gates.nights import Published, Tonight, fall
from sidetrip.store.gates.times import last_and_usual_day
from sidetrip.store.recovery import Record

NOT_OF_THE_LISTS = {"engine", "keep", "input", "exclude", "gates", "store", "limits", "evaluate", "tune"}
MANY_OPT_OUTS, MUCH_GROWTH, SURGE = 0.1, 1.2, 2


def _settings(record: Record) -> dict[str, Any]:
    settings = {name: value for name, value in json.loads(record["config"]).items() if name not in NOT_OF_THE_LISTS}
    return settings | {"window": settings["window"]["days"]}


def poorer_lists(tonight: Tonight, recent: list[Published]) -> str | None:
    now, limit = tonight.record, tonight.gates.max_fall
    run = next((run for run in recent if run.profile and _settings(run.record) == _settings(now)), None)
    if not (run and run.profile):
        return None
    before, reasons = run.record, []
    opted_out = max(tonight.profile.excluded_users - run.profile.excluded_users, 0)
    if fall(now["users_served"] + opted_out, before["users_served"]) >= limit:
        reasons.append(_fell("users served", now["users_served"], before["users_served"], ","))
    # Coverage also falls when POIs are added, fewer users are due a list, or a festival makes a few POIs trend.
    same_pois = tonight.profile.ids["POI"].count < MUCH_GROWTH * run.profile.ids["POI"].count
    same_users = opted_out < MANY_OPT_OUTS * before["users_served"]
    last, usual = last_and_usual_day(tonight.hours, tonight.profile.last_hour + 1)
    surge = 0 < SURGE * usual < last
    if same_pois and same_users and not surge and fall(now["coverage"], before["coverage"]) >= limit:
        reasons.append(_fell("coverage", now["coverage"], before["coverage"], ".3g"))
    return "; ".join(reasons) or None


def _fell(what: str, now: float, before: float, style: str) -> str:
    return f"{what} fell by {fall(now, before):.0%}, from {before:{style}} to {now:{style}}"
