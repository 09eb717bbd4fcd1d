"""`sidetrip evaluate`: compare pipelines on held-back visits. The published lists are never touched."""

from sidetrip.commands.job import Outcome, close, exclusions_of, job, store_rejected
from sidetrip.config.registry import Config
from sidetrip.evaluation.entries import contestants
from sidetrip.evaluation.experiment import Experiment
from sidetrip.evaluation.split import split_history
from sidetrip.progress import Progress


def evaluate(checkins: str, output: str, config: Config, progress: Progress) -> Outcome:
    entries, settings = contestants(config), config.evaluate
    with job("evaluate", checkins, output, config, progress) as (journal, inputs):
        history = split_history(journal.work, inputs, exclusions_of(journal), config, tuning=False)
        journal.record |= history.read.rows | {"users": history.facts.listed_users}
        results = Experiment(history, query_km=settings.query_km).measure(
            entries, config.ks, config.k if settings.save_lists else None
        )
        with journal.turn():
            with progress.stage("write"):
                store_rejected(journal, history.read)
                journal.write("metrics", results.rows, "append")
                if settings.save_lists:
                    journal.write("evaluated_lists", results.lists, "append")
            return close(journal, results.rows)
