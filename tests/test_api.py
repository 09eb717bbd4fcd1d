import numpy as np
import pytest
from chispa import assert_df_equality

import sidetrip
from samples import NO_RULES, as_lists, random_checkins, saved, visits
from sidetrip import Filter, Model, Reranker, Scores, Sidetrip


class Northmost(Model):
    name = "northmost"
    reason = "Among the popular places, one that lies far north"

    def score(self, request):
        pois = request.block.pois.by_popularity[:100]
        row, poi = np.repeat(np.arange(len(request.users)), len(pois)), np.tile(pois, len(request.users))
        return Scores(row, poi, request.block.pois.latitude[poi])


class Without(Filter):
    name = "without"
    category: str

    def keeps(self, request, row, poi):
        return request.block.pois["category"][poi] != self.category


class Backwards(Reranker):
    name = "backwards"

    def choose(self, request, shortlist, k):
        return np.tile(np.arange(k)[::-1], (len(request.users), 1))


def test_own_parts_keep_to_the_safety_rules(sail):
    rows = random_checkins()
    job = Sidetrip(
        sail, sail.createDataFrame(rows), settings=NO_RULES, parts=[Northmost(), Without(category="Bar"), Backwards()]
    )
    lists = job.recommend(model="northmost", filters=["without"], reranker="backwards", k=3).recommendations.toPandas()
    pois = rows.groupby("poi_id").filter(lambda own: own.user_id.nunique() >= 3).query("category != 'Bar'")
    order = pois.sort_values("latitude").poi_id.unique()
    assert as_lists(lists) == {
        user: [poi for poi in order if poi not in set(own.poi_id)][-3:] for user, own in rows.groupby("user_id")
    }
    assert set(lists.source) == {"northmost"}


def test_own_parts_from_config(run, tmp_path):
    config = tmp_path / "own.toml"
    config.write_text('filters = ["without"]\n[custom.without]\nclass = "test_api:Without"\ncategory = "Bar"\n')
    lists = run(saved(random_checkins(), tmp_path / "rows.csv"), "--config", config).lists
    assert "Bar" not in set(lists.category)


def test_rerank_own_candidates_and_leave_the_session_alone(spark):
    rows = spark.createDataFrame(visits(a="x y z", b="x y z", c="x y z secret", d="x"))
    offers = [("d", "x", 9.0), ("d", "secret", 8.0), ("d", "unknown", 7.0), ("d", "z", -1.0), ("d", "y", -2.0)]
    before = dict(spark.conf.getAll)
    job = Sidetrip(spark, rows, settings={"limits.small_checkins": 0})
    result = job.rerank(spark.createDataFrame(offers, "user_id string, poi_id string, score double"))
    expected = spark.createDataFrame(
        [("z", 1, -1.0, "candidates"), ("y", 2, -2.0, "candidates")],
        "poi_id string, rank int, score double, source string",
    )
    assert_df_equality(result.recommendations.select(expected.columns), expected, ignore_row_order=True)
    assert dict(spark.conf.getAll) == before


def test_own_candidates_take_part_in_an_evaluation(sail):
    history, later = visits(a="x y z", b="x y z", c="x y z", d="x"), visits(d="z")
    offers = sail.createDataFrame([("d", "z", 2.0), ("d", "y", 1.0)], "user_id string, poi_id string, score double")
    job = Sidetrip(sail, sail.createDataFrame(history), settings={"k": 1})
    found = job.evaluate(["popularity", "candidates"], test=sail.createDataFrame(later), candidates=offers)
    expected = sail.createDataFrame([("popularity", 0.0), ("candidates", 1.0)], "pipeline string, value double")
    assert_df_equality(found.where("metric = 'precision' AND k = 1").select("pipeline", "value"), expected)


def test_scratch_is_removed(spark, tmp_path):
    with Sidetrip(spark, spark.createDataFrame(sidetrip.generate(users=30)), scratch=str(tmp_path)) as job:
        lists = job.recommend().recommendations
        assert lists.count() == 300
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())
    with pytest.raises(Exception, match=r"after `close`|CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND"):
        lists.collect()


def test_tuned_settings_go_into_recommend(sail, city):
    job = Sidetrip(sail, city / "checkins.csv", settings={"model": "nearby"})
    best = job.tune({"tune.trials": 5, "tune.max_loss": 0.5})
    assert list(best) == ["spread.diversity"]
    assert job.recommend(best).recommendations.count() == 2000


def test_bad_input_raises(sail):
    with pytest.raises(sidetrip.InputError, match="no column for poi_id"):
        Sidetrip(sail, sail.createDataFrame(random_checkins().drop(columns="poi_id"))).recommend()
