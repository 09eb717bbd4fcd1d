"""Refit the ranker's built-in linear weights, from which every run starts.

python benchmarks/refit.py FOLDER...

Each folder holds checkins.csv, and may hold friends.csv. Give cities of several sorts, thin users among them. Each
counts once with the rules and once without. The weights are learnt at the training cuts, as in a run.
"""

import json
from pathlib import Path

import numpy as np

from measure import arguments
from sidetrip.commands.recommend import whole_history
from sidetrip.config.registry import Config
from sidetrip.engine.workspace import Workspace
from sidetrip.ingest.inputs import Inputs, read_exclusions
from sidetrip.models.ranker.features import Feature, features_of
from sidetrip.models.ranker.learning import WEIGHTS_FILE, Examples, linear_weights
from sidetrip.pipeline.preparation import Preparing


def examples_of(folder: Path, config: Config, features: list[Feature]) -> Examples:
    """A signal that the folder cannot supply is the same for all candidates, and so has no say."""
    friends = folder / "friends.csv"
    with config.engine_for() as engine:
        given = {"checkins": folder / "checkins.csv", "friends": friends if friends.exists() else None}
        inputs, exclusions = Inputs(engine, given, config.input), read_exclusions(engine, config.exclude, config.input)
        history = whole_history(Workspace(engine), inputs, exclusions, config)
        found = config.ranker.examples(Preparing(history))
    values = np.zeros((len(features), len(found.run)), np.float32)
    values[[features.index(feature) for feature in config.ranker.features(history.facts)]] = found.values
    return Examples(found.run, found.chosen, values)


def main(*folders: Path) -> None:
    configs = [Config().changed({"engine": "sail", "rules.enabled": enabled}) for enabled in (True, False)]
    features = features_of(Config().ranker.signals)
    parts = [examples_of(folder, config, features) for folder in folders for config in configs]
    pooled = Examples.pooled(parts)
    names = [feature.name for feature in features if feature.is_linear]
    weights = dict(zip(names, linear_weights(features, pooled, {}).round(3).tolist(), strict=True))
    Path(str(WEIGHTS_FILE)).write_text(json.dumps(weights, indent=1) + "\n")
    print(f"Wrote {WEIGHTS_FILE} from {pooled.chosen.sum():,} later visits")


if __name__ == "__main__":
    main(*arguments(__doc__, 1))
