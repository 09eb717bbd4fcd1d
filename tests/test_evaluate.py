import itertools
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import naive
from samples import TINY_BLOCKS, as_lists, random_checkins, saved, sets, table
from sidetrip.evaluation.experiment import Experiment
from sidetrip.models.ranker import Ranker

ROWS = random_checkins(4, users=50, pois=70, rows=701).sort_values("timestamp")
PLACE = ROWS.groupby("user_id").cumcount()
SIZE = ROWS.groupby("user_id").user_id.transform("size")
SPLITS = {
    "time": ([], ROWS[:561], ROWS[561:]),
    "user": (["--split", "user"], ROWS[SIZE * 70 // 100 > PLACE], ROWS[SIZE * 70 // 100 <= PLACE]),
    "three parts": (
        ["--split", "user", "--shares", "70/10/20"],
        ROWS[SIZE * 70 // 100 > PLACE],
        ROWS[SIZE * 80 // 100 <= PLACE],
    ),
}


@pytest.fixture
def evaluate(cli, out, tmp_path):
    """Gives the run's metrics and its lists by pipeline."""

    def call(rows, *options, engine="sail", command="evaluate"):
        path = saved(rows, tmp_path / "rows.csv")
        call.done = cli(
            command, path, "--output", out, "--engine", engine, "--set", "evaluate.save_lists=true", *options
        )
        latest = f"run_id == '{table(out, 'runs').sort_values('started').run_id.iloc[-1]}'"
        metrics = table(out, "metrics").query(latest).set_index(["pipeline", "k", "metric"]).sort_index()
        lists = table(out, "evaluated_lists").query(latest) if command == "evaluate" else None
        return metrics, lists is not None and {name: as_lists(rows) for name, rows in lists.groupby("pipeline")}

    return call


def naive_metrics(history, test, lists, base, alpha):
    seen, later = naive.visited(history), naive.visited(test)
    truth = {user: later[user] - seen[user] for user in seen if later[user] - seen[user]}
    poi_hours, user_hours = (
        {k: np.array(v, float) for k, v in naive.histograms(history, key).items()} for key in ("poi_id", "user_id")
    )
    pois, relevant = history.groupby("poi_id").first(), naive.masud(history, alpha, 1000)
    rows = {}
    for user, wanted in truth.items():
        own, pairs = lists.get(user, []), list(itertools.combinations(lists.get(user, []), 2))
        gap = {poi: np.linalg.norm(hours - user_hours[user]) for poi, hours in poi_hours.items()}
        rows[user] = {
            "precision": len(wanted & set(own)) / 10,
            "recall": len(wanted & set(own)) / len(wanted),
            "served": len(own) == 10,
            "ild": np.mean([np.linalg.norm(poi_hours[a] - poi_hours[b]) for a, b in pairs] or 0),
            "ild_geo": np.mean([naive.km(*pois.loc[[a, b], ["latitude", "longitude"]].values) for a, b in pairs] or 0),
            "divcat": pois.category[own].nunique(),
            "serendipity": sum(gap[poi] > np.mean([gap[other] for other in base[user]]) for poi in wanted & set(own))
            / 10,
            "fidelity": np.mean([poi in relevant.get(user, ()) for poi in own]) if own else np.nan,
            "precision_with_list": len(wanted & set(own)) / 10 if own else np.nan,
        }
    return pd.DataFrame(rows).T.astype(float)


@pytest.mark.parametrize(("split", "limits"), [("time", {}), ("user", TINY_BLOCKS), ("three parts", {})])
def test_metrics_equal_a_naive_count(evaluate, split, limits):
    options, history, test = SPLITS[split]
    settings = sets(limits | {"rules.enabled": "false", "top_up.enabled": "false", "relevance.alpha": 4})
    metrics, lists = evaluate(ROWS, *options, "-p", "relevance", "--baseline", "popularity", *settings)
    assert lists["relevance"].items() <= naive.masud(history, 4, 10).items()
    base = naive.masud(history, 0, 20)
    ours, theirs = (naive_metrics(history, test, lists[name], base, 4) for name in ("relevance", "popularity"))
    assert 0 < ours.served.mean() < 1
    for name, expected in (("relevance", ours), ("popularity", theirs)):
        assert metrics.value[name, 10][expected.columns].to_dict() == pytest.approx(expected.mean().to_dict())
    found = metrics.loc["relevance", 10]
    assert found.value["coverage"] == len(set().union(*lists["relevance"].values())) / history.poi_id.nunique()
    assert found.value["f"] == pytest.approx(stats.hmean([ours.precision.mean(), ours.recall.mean()]))
    assert found.p_value["precision"] == pytest.approx(stats.ttest_rel(ours.precision, theirs.precision).pvalue)
    assert (found.low["ild"], found.high["ild"]) == pytest.approx(
        tuple(stats.ttest_1samp(ours.ild, 0).confidence_interval())
    )
    assert set(metrics.index.get_level_values("k")) == {5, 10, 15, 20}


def test_changing_the_test_part_changes_no_list(evaluate):
    _, history, test = SPLITS["time"]
    other = test.assign(poi_id=test.poi_id.values[::-1], category="Zoo", latitude=test.latitude + 1)
    options = [
        word for name in ("ranker+spread", "usg+time-overlap", "relevance+unexpected", "stacp") for word in ("-p", name)
    ]
    (metrics, lists), (changed, same) = (
        evaluate(pd.concat([history, part]), *options, "--set", "ranker.min_positives=10") for part in (test, other)
    )
    assert "has no trees" not in evaluate.done.out
    assert not metrics.value.equals(changed.value)
    for name in lists:
        users = lists[name].keys() & same[name].keys()
        assert len(users) > 30
        assert all(lists[name][user] == same[name][user] for user in users)


def test_files_that_are_already_split(evaluate, engine, tmp_path):
    _, history, test = SPLITS["time"]
    given, _ = evaluate(history, "--test", saved(test, tmp_path / "test.csv"), "--model", "nearby", engine=engine)
    assert given.value.to_dict() == pytest.approx(evaluate(ROWS, "--model", "nearby")[0].value.to_dict())


def test_min_checkins(evaluate):
    kept = ROWS[(SIZE >= 12) & (ROWS.groupby("poi_id").poi_id.transform("size") >= 12)]
    assert evaluate(ROWS, "--split", "user", "--min-checkins", "12")[1] == evaluate(kept, "--split", "user")[1]


def test_sweeps_and_top_up_hits(evaluate):
    metrics, lists = evaluate(ROWS, "-p", "nearby", "-p", "relevance", "--sweep", "relevance.alpha=1,50")
    assert list(lists) == ["nearby", "relevance (relevance.alpha=1)", "relevance (relevance.alpha=50)"]
    alone = metrics.value["relevance (relevance.alpha=50)", 10]
    assert alone["precision_top_up"] == alone["precision"] == metrics.value["nearby", 10, "precision_model"] > 0
    assert "relevance (relevance.alpha=50)" in evaluate.done.out


def test_evaluating_leaves_the_published_lists(run, evaluate, out, tmp_path):
    published = run(saved(ROWS, tmp_path / "rows.csv")).lists
    evaluate(ROWS)
    assert table(out, "recommendations").equals(published)
    assert sorted(table(out, "runs").kind) == ["evaluate", "run"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-p", "usg+magic"], "unknown part 'magic'"),
        (["-p", "usg+lore"], "more than one model"),
        (["-p", "usg", "--sweep", "lore.decay=0,1"], "no pipeline uses lore.decay"),
        (["--sweep", "safety.min_visitors=1,2"], "cannot differ"),
        (["--shares", "70/20"], "add up to 100"),
    ],
)
def test_bad_comparisons(cli, out, city, options, cause):
    assert cause in cli("evaluate", city / "checkins.csv", "--output", out, *options, status=2).err


def test_tune_keeps_the_weights_in_order_and_the_loss_in_budget(evaluate, run, engine, out, tmp_path):
    options = ["--model", "popularity", "--reranker", "time-overlap", "--trials", "8", "--max-loss", "0.15"]
    values = evaluate(ROWS, *options, command="tune", engine=engine)[0].value.unstack().droplevel("k")
    allowed = values.drop("not reranked").query(f"precision >= {0.85 * values.precision['not reranked']}")
    assert values.ild["tuned"] == allowed.ild.max()
    weights = tomllib.loads((out / "tuned.toml").read_text())["time_overlap"]
    assert weights["alpha"] > weights["beta"] > weights["gamma"] > weights["delta"]
    run(tmp_path / "rows.csv", "--config", out / "tuned.toml", engine=engine)


def test_tune_never_sees_the_test_part(evaluate):
    _, history, test = SPLITS["time"]
    options = [
        "--model",
        "relevance",
        "--reranker",
        "none",
        "--metric",
        "f",
        "--search",
        "relevance.alpha=1:6",
        "--trials",
        "5",
    ]
    one, other = (
        evaluate(pd.concat([history, part]), *options, command="tune")[0] for part in (test, test.assign(poi_id="p1"))
    )
    assert "Resumed" not in evaluate.done.out
    assert one.value.to_dict() == pytest.approx(other.value.to_dict())


def test_tune_resumes_and_reuses_candidates(evaluate, cli, out, tmp_path, monkeypatch):
    scored, score, measure = [], Ranker.score, Experiment.measure
    monkeypatch.setattr(Ranker, "score", lambda *given: scored.append(1) or score(*given))
    straight = evaluate(ROWS, "--trials", "15", command="tune")[0].value
    assert len(scored) == 1

    calls = itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(Experiment, "measure", lambda *given: measure(*given) if next(calls) < 3 else 1 / 0)
        cli(
            "tune",
            tmp_path / "rows.csv",
            "--output",
            tmp_path / "again",
            "--engine",
            "sail",
            "--trials",
            "15",
            status=1,
        )
    done = cli("tune", tmp_path / "rows.csv", "--output", tmp_path / "again", "--engine", "sail", "--trials", "15")
    assert "Resumed after 10 trials" in done.out
    resumed = table(tmp_path / "again", "metrics").set_index(["pipeline", "k", "metric"]).value
    assert resumed.to_dict() == pytest.approx(straight.to_dict())
