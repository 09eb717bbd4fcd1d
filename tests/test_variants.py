"""Variants, control groups, and their realised metrics."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import naive
import sidetrip
from samples import NO_RULES, as_lists, saved, sets, table
from sidetrip import InputError, Sidetrip
from sidetrip.config.registry import Config
from sidetrip.config.variants import Variant, variant_of
from sidetrip.keys import keys_of

ROWS = sidetrip.generate(users=200, checkins_per_user=50, days=40).to_pandas()
USERS = sorted(set(ROWS.user_id))
PLAIN = {"share": 0.3, "set": {"reranker": "none", "ranker.discovery": 0, "k": 5}}
VARIANTS = {"plain": PLAIN, "control": {"share": 0.2, "hidden": True}}
CONFIG = """
[variants.control]
share = 0.2
hidden = true
[variants.plain]
share = 0.3
set = { model = "nearby", k = 5 }
[shelves.eat]
kinds = ["food"]
"""


def split(ids, seed=0, **variants):
    given = {name: Variant(**variant) for name, variant in variants.items()}
    return pd.Series(variant_of(keys_of(pa.array(ids)), given, seed), ids)


def test_the_split_is_fair_and_stable():
    ids = [str(number) for number in range(40_000)]
    names = split(ids, **VARIANTS)
    assert names.value_counts(normalize=True).to_dict() == pytest.approx(
        {"default": 0.5, "plain": 0.3, "control": 0.2}, abs=0.01
    )
    assert names.equals(split(ids, **dict(reversed(VARIANTS.items()))))
    assert (split(ids, a={"share": 0.8}, control=VARIANTS["control"]) == "control").equals(names == "control")
    assert (split(ids, 1, **VARIANTS)[names == "control"] == "control").mean() == pytest.approx(0.2, abs=0.02)
    assert "".join(name[0] for name in names[:12]) == "cdddpdcddddp"  # a new release must not move users


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ({"a": {"share": 0.7}, "b": {"share": 0.4}}, "add up to 1.1"),
        ({"a": {"share": 50}}, "variants.a.share"),
        ({"a": {"share": 1, "hidden": True}}, "nothing would be published"),
        ({"default": {"share": 0.5}}, "rename it"),
        ({"a": {"share": 0.5, "set": {"safety.min_visitors": 1}}}, "a sets safety.min_visitors, which all variants"),
        ({"a": {"share": 0.5, "set": {"spread.diversty": 1}}}, "variants.a.set: .* did you mean spread.diversity"),
        ({"a": {"share": 0.5, "set": {"model": "best"}}}, "variants.a.set: unknown model 'best'"),
    ],
)
def test_bad_variants_are_refused(variants, message):
    with pytest.raises(InputError, match=message):
        Config().changed({"variants": variants}).audience(queries=False)


def test_each_user_gets_the_list_of_a_run_with_their_variants_settings(sail):
    job, names = Sidetrip(sail, ROWS), split(USERS, **VARIANTS)
    lists = job.recommend(variants=VARIANTS).recommendations.toPandas()
    assert lists.groupby("user_id").variant.first().to_dict() == names[names != "control"].to_dict()
    for name, settings in (("plain", PLAIN["set"]), ("default", {})):
        alone = as_lists(job.recommend(settings, user_ids=names.index[names == name]).recommendations)
        assert as_lists(lists[lists.variant == name]) == alone


def by_hand(lists, pois, before, now):
    """A row for each user with a list."""
    seen, visited = naive.visited(before), naive.visited(now)
    popular = list(pois.sort_values(["visitors", "poi_id"], ascending=[False, True]).poi_id)
    for (user, variant), own in lists.groupby(["user_id", "variant"]).poi_id:
        found, k = visited[user] - seen[user], 5 if variant == "plain" else 10
        baseline = [poi for poi in popular if poi not in seen[user]][:k]
        hits, popular_hits = len(found & set(own)), len(found & set(baseline))
        precisions = {"precision": hits / k, "popular_precision": popular_hits / k, "gain": (hits - popular_hits) / k}
        yield {"variant": variant, "visits": hits} | (precisions if found else {})


def test_nights_of_an_experiment(run, cli, out, tmp_path, engine):
    (config := tmp_path / "ab.toml").write_text(CONFIG)
    queries = pd.DataFrame({"query_id": [*USERS, "nobody"], "user_id": [*USERS, None], "kind": "food"})
    options = [saved(ROWS, tmp_path / "rows.csv"), "--config", config, "--queries", saved(queries, tmp_path / "q.csv")]
    control, scored, last = set(split(USERS, **VARIANTS).loc[lambda names: names == "control"].index), [], None

    def metrics(run_id, scope):
        rows = table(out, "metrics").query("run_id == @run_id").fillna({"variant": "all"})
        rows = rows[rows.metric.str.startswith(scope)]
        return rows.assign(metric=rows.metric.str.removeprefix(f"{scope}_")).set_index(["variant", "metric"])

    for day in pd.date_range("2025-12-22", periods=3, freq="3D", tz="UTC"):
        done = run(*options, "--as-of", day.date(), engine=engine if len(scored) == 1 else "sail")
        history, hidden = ROWS[ROWS.timestamp < day + pd.Timedelta(days=1)], table(out, "hidden_lists")
        assert set(hidden.user_id) == control & set(history.user_id)
        for name in ("recommendations", "shelves", "answers"):
            assert set(table(out, name).variant.dropna()) == {"default", "plain"}
            assert not set(table(out, name).user_id) & control
        assert table(out, "pois").lists.sum() == len(done.lists)
        assert table(out, "answers").query("query_id == 'nobody'").variant.isna().sum() == 10
        if last:
            scored.append(pd.DataFrame(by_hand(*last, history)))
            for scope, users in (("realised", scored[-1]), ("pooled", pd.concat(scored))):
                found, means = metrics(done.lists.run_id[0], scope), users.groupby("variant").mean()
                means.loc["all"] = users.query("variant != 'control'").mean(numeric_only=True)
                expected = means.stack().to_dict()
                expected |= {
                    (name, "uplift"): means.visits[name] - means.visits.control for name in ("default", "plain")
                }
                assert found.value[list(expected)].to_dict() == pytest.approx(expected, abs=1e-6)
                assert found.baseline["plain", "uplift"] == "control"
                assert found.low["all", "precision"] < found.value["all", "precision"] < found.high["all", "precision"]
        last = pd.concat([done.lists, hidden]), table(out, "pois"), history
    assert set(metrics(done.lists.run_id[0], "churn").index) == {
        (name, "churn") for name in ("all", "control", "default", "plain")
    }
    if engine == "spark":
        return
    assert "--table takes" in cli("export", out, "--to", tmp_path / "x.csv", "--table", "hidden_lists", status=2).err

    def nights_pooled(*more):
        return set(metrics(run(*options, *more).lists.run_id[0], "pooled").nights)

    cli("rollback", out, "--engine", "sail")
    assert set(table(out, "hidden_lists").run_id) == set(table(out, "recommendations").run_id)
    assert nights_pooled("--as-of", "2025-12-29", *sets({"experiment.seed": 1})) == {2}  # no day counts twice
    assert nights_pooled(*sets({"experiment.seed": 1})) == {1}


def test_each_city_has_its_own_most_visited_places(run, out, tmp_path):
    small = ROWS[ROWS.user_id.isin(USERS[:80])]
    far = small.assign(user_id="far " + small.user_id, poi_id="far " + small.poi_id, longitude=small.longitude - 8)
    checkins, options = saved(pd.concat([ROWS, far]), tmp_path / "rows.csv"), ["--reranker", "none", *sets(NO_RULES)]
    run(checkins, "--model", "nearby", "--set", "nearby.km=100", "--as-of", "2025-12-20", *options)
    run(checkins, *options)
    values = table(out, "metrics").set_index("metric").value
    assert values.realised_precision > 0
    assert np.isclose(values.realised_popular_precision, values.realised_precision)
