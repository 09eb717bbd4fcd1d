"""Both theses against a naive reading, however the work is cut up."""

import numpy as np
import pytest

import naive
from samples import CATEGORIES, NO_RULES, ROOT, TINY_BLOCKS, as_lists, random_checkins, saved, table
from sidetrip import Sidetrip

PLAIN = NO_RULES | {"model": "relevance", "reranker": "none", "top_up.enabled": False}
CUTS = [(0, {}, 1), (1, TINY_BLOCKS | {"limits.shard_bytes": 150_000_000}, 5)]
VECTORS = {"Café": [1, 0.2, 0], "Bar": [1, 0.6, 0], "Park": [0, 1, 0.1], "Museum": [0, 0, 1], "Gym": [-1, 0.3, 0]}


def shuffled(spark, rows, partitions):
    return spark.createDataFrame(rows.sample(frac=1, random_state=partitions)).repartition(partitions)


@pytest.mark.parametrize(("seed", "limits", "partitions"), CUTS)
def test_masud(spark, seed, limits, partitions):
    rows = random_checkins(seed, rows=220)
    job = Sidetrip(spark, shuffled(spark, rows, partitions), settings=PLAIN | limits | {"k": 30})
    plain, unexpected = naive.masud(rows, 3, 30), naive.masud(rows, 3, 30, unexpected=True)
    assert plain != unexpected
    assert as_lists(job.recommend({"relevance.alpha": 3}).recommendations) == plain
    assert as_lists(job.recommend({"relevance.alpha": 3}, filters=["unexpected"]).recommendations) == unexpected


@pytest.mark.parametrize("seed", range(4))
def test_masud_from_files_in_blocks_of_any_size(sail, tmp_path, seed):
    rows, alpha = random_checkins(seed, users=25 + 5 * seed, rows=200), seed + 1
    limits = TINY_BLOCKS | {"limits.block_work": 3_000 * 4**seed, "safety.min_visitors": 1}
    job = Sidetrip(sail, saved(rows, tmp_path / "rows.csv"), settings=PLAIN | limits)
    found = job.recommend({"relevance.alpha": alpha}, filters=["unexpected"]).recommendations
    assert as_lists(found) == naive.masud(rows, alpha, 10, unexpected=True, min_visitors=1)


@pytest.mark.parametrize(("seed", "limits", "partitions"), CUTS)
def test_mo(spark, seed, limits, partitions):
    rows = random_checkins(seed, users=20, rows=300)
    keep_top, window, slots = [(3, 3, 24), (0, 0, 48)][seed]
    settings = {"time_overlap": {"keep_top": keep_top, "window": window, "slots": slots}, "relevance.alpha": 2, "k": 7}
    job = Sidetrip(spark, shuffled(spark, rows, partitions), settings=PLAIN | limits | settings)
    expected = naive.mo(rows, naive.masud(rows, 2, 14), 7, keep_top, window, slots)
    assert expected != naive.masud(rows, 2, 7)
    assert as_lists(job.recommend(reranker="time-overlap").recommendations) == expected


def test_kept_by_chance_less_often_further_down(sail, city):
    job = Sidetrip(sail, city / "checkins.csv", settings={"model": "popularity", "time_overlap.keep_probability": 0.7})
    plain, reranked = (as_lists(job.recommend(reranker=name).recommendations) for name in ("none", "time-overlap"))
    kept = [np.mean([plain[user][rank] in reranked[user][:3] for user in plain]) for rank in range(3)]
    assert 0.85 > kept[0] > kept[1] > kept[2] > 0.25


def test_random_control_draws_from_the_best_2k(sail, city):
    job = Sidetrip(sail, city / "checkins.csv", settings={"model": "popularity", "random.keep_top": 3})
    best = as_lists(job.recommend(reranker="none", k=20).recommendations)
    drawn = as_lists(job.recommend(reranker="random").recommendations)
    assert all(drawn[user][:3] == best[user][:3] and len(set(drawn[user]) & set(best[user])) == 10 for user in best)
    chosen = np.mean([[poi in drawn[user] for poi in best[user][3:]] for user in best], axis=0)
    assert chosen == pytest.approx(7 / 17, abs=0.13)


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    """A real spaCy model with five words."""
    import spacy

    language, folder = spacy.blank("en"), tmp_path_factory.mktemp("vectors")
    for word, vector in VECTORS.items():
        language.vocab.set_vector(word, np.array(vector, np.float32))
    language.to_disk(folder)
    return str(folder)


def test_novel(spark, vectors):
    def distance(one, other):
        one, other = (np.array(VECTORS[name.split(",")[0]]) for name in (one, other))
        return 1 - one @ other / np.linalg.norm(one) / np.linalg.norm(other)

    rows = random_checkins(3, users=50, rows=170)
    job = Sidetrip(spark, spark.createDataFrame(rows), settings=PLAIN | {"novel.model": vectors, "relevance.alpha": 1})
    expected = naive.masud(rows, 1, 10, distance=distance)
    assert expected
    assert as_lists(job.recommend(filters=["novel"]).recommendations) == expected


def test_a_category_without_a_vector_is_never_novel(sail, vectors):
    rows = random_checkins(3, users=50, rows=170).replace({"category": {CATEGORIES[2]: "Zzyzx"}})
    job = Sidetrip(sail, sail.createDataFrame(rows), settings=PLAIN | {"novel.model": vectors, "relevance.alpha": 1})
    assert "Zzyzx" in set(job.recommend().recommendations.toPandas().category)
    assert set(job.recommend(filters=["novel"]).recommendations.toPandas().category) == {
        "Café",
        "Bar",
        "Museum",
        "Gym, Pool",
    }
    assert any("1 of 5 categories" in note for note in job.notes)


def test_a_missing_model_gives_the_command(run, city):
    done = run(city / "checkins.csv", "--filter", "novel", "--set", "novel.model=en_absent", status=2)
    assert "python -m spacy download en_absent" in done.err


@pytest.mark.parametrize(("name", "pipelines"), [("masud2021", 23), ("mo2020", 14)])
def test_thesis_configs(cli, run, out, city, vectors, name, pipelines):
    options = [
        "--config",
        ROOT / f"conf/{name}.toml",
        "--friends",
        city / "friends.csv",
        "--set",
        f"novel.model={vectors}",
    ]
    lists = run(city / "checkins.csv", *options).lists
    assert "fallback" not in set(lists.source)
    assert "Home (private)" not in set(lists.category)
    cli(
        "evaluate", city / "checkins.csv", "--output", out, "--engine", "sail", *options, "--set", "rank_geofm.epochs=2"
    )
    assert table(out, "metrics").query("metric == 'precision'").pipeline.nunique() == pipelines
