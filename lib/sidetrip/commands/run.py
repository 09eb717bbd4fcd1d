"""`sidetrip run`: recommend, check the gates, and publish."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime

from sidetrip.commands.job import Outcome, close, exclusions_of, job, store_dismissed, store_exclusions, store_rejected
from sidetrip.commands.measure import measure, pooled
from sidetrip.commands.recommend import recommend, whole_history
from sidetrip.config.registry import Config
from sidetrip.errors import HeldBack, InputError
from sidetrip.progress import Progress
from sidetrip.store.gates import checks
from sidetrip.store.gates.nights import Tonight, recent_runs
from sidetrip.store.journal import Journal
from sidetrip.tables.feedback import dismissed_in
from sidetrip.tables.profile import Profile


def run(checkins: str, output: str, config: Config, progress: Progress, force: bool = False) -> Outcome:
    audience = config.audience(queries=bool(config.input.queries))
    with job("run", checkins, output, config, progress) as (journal, inputs):
        as_of, record = config.window.as_of, journal.record
        exclusions = exclusions_of(journal)
        store_exclusions(journal, exclusions)
        recent = recent_runs(journal.tables)
        _hold(journal, checks.of_date(as_of, recent), force)
        journal.tables.open_ahead()
        history = whole_history(journal.work, inputs, exclusions, config)
        dismissed = store_dismissed(journal, dismissed_in(history))
        record |= history.read.rows | {"users": history.facts.listed_users}
        if history.facts.latest:
            record["latest_checkin"] = datetime.fromtimestamp(history.facts.latest, UTC)
        profile = Profile.of(history.grouped.counts, history.facts, len(exclusions.users))
        record["profile"] = profile.model_dump_json()
        tonight = Tonight(record, profile, history.grouped.counts, config.gates)
        _hold(journal, checks.of_input(tonight, recent), force)
        made = recommend(history, audience, config, dismissed)
        with progress.stage("measure"):
            metrics = measure(journal, made)
        if not record["users_served"]:
            raise InputError(f"no list can be made: {_why_empty(config)}")
        with journal.turn():
            with progress.stage("publish"):
                recent = recent_runs(journal.tables)  # another job may have published meanwhile
                try:
                    _hold(journal, checks.of_input(tonight, recent) | checks.of_lists(tonight, recent), force)
                    metrics += pooled(journal)
                finally:
                    journal.write("metrics", metrics, "append")
                store_rejected(journal, history.read, made.faulty_queries)
                journal.publish(made.tables, journal.id)
            return close(journal, metrics)


def _hold(journal: Journal, reasons: Mapping[str, str], force: bool) -> None:
    overridden = json.loads(journal.record.get("overridden", "[]"))
    reasons = {gate: reason for gate, reason in reasons.items() if gate not in (*overridden, *journal.config.gates.off)}
    if text := "; ".join(reasons.values()):
        if not force:
            raise HeldBack(f"held back, and nothing was replaced: {text}. Use --force to publish all the same")
        journal.work.progress.note(f"--force overrode a gate: {text}.")
        journal.record["overridden"] = json.dumps([*overridden, *reasons])


def _why_empty(config: Config) -> str:
    if not config.top_up.enabled:
        return f"{config.pipeline().name} offers nobody a POI, and top_up.enabled is false"
    return "every user has visited every POI that the safety rules and the distance limit allow"
