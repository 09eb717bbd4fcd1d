"""Every gate, and the runs that it compares with. Each function gives the reasons to hold back, by the gate's name."""

from collections.abc import Mapping
from datetime import date

from sidetrip.store.gates import contents, ids, lists, times
from sidetrip.store.gates.nights import Published, Tonight, since_accepted

SUDDEN = {"age": times.older_export, "times": times.shifted_times, "ids": ids.new_ids, "positions": contents.moved_pois}
"""Against the published run, whose ids, times and positions are those in use."""
GRADUAL = {"rows": contents.fewer_rows, "doubles": contents.doubled_rows, "categories": contents.lost_categories}
"""Against each recent run, so that small steps add up."""


def _given(reasons: Mapping[str, str | None]) -> dict[str, str]:
    return {gate: reason for gate, reason in reasons.items() if reason}


def of_date(as_of: date | None, recent: list[Published]) -> dict[str, str]:
    return _given({"as_of": times.older_date(as_of, recent[0])} if recent else {})


def of_input(tonight: Tonight, recent: list[Published]) -> dict[str, str]:
    reasons = {"last_day": times.last_day(tonight)}
    reasons |= {name: gate(tonight, recent[0]) for name, gate in SUDDEN.items() if recent}
    for name, gate in GRADUAL.items():
        reasons[name] = next(filter(None, (gate(tonight, run) for run in since_accepted(name, recent))), None)
    return of_date(tonight.record["as_of"], recent) | _given(reasons)


def of_lists(tonight: Tonight, recent: list[Published]) -> dict[str, str]:
    return _given({"lists": lists.poorer_lists(tonight, recent)})
