"""What users dismissed, and what they were shown."""

import pandas as pd
import pytest

import sidetrip
from folders import files_naming
from samples import NO_RULES, TINY_BLOCKS, as_lists, saved, table, whole
from sidetrip import Sidetrip

ROWS = sidetrip.generate(users=150).to_pandas()
NOW, USER = ROWS.timestamp.max(), "synthetic-user-3"
SPOT = ROWS[["latitude", "longitude"]].median().to_dict()
QUERIES = pd.DataFrame([{"query_id": user, "user_id": user, **SPOT} for user in (USER, "stranger")])


def said(lists, action, days_ago=0):
    return lists[["user_id", "poi_id"]].assign(action=action, timestamp=NOW - pd.Timedelta(days=days_ago))


def pairs(rows):
    return set(zip(rows.user_id, rows.poi_id, strict=True))


def new_share(lists, first):
    return len(pairs(lists) - pairs(first)) / len(lists)


@pytest.fixture
def lists_after(sail):
    def make(*feedback, **settings):
        given = pd.concat(feedback) if feedback else None
        job = Sidetrip(sail, ROWS, feedback=given, settings={"similar.enabled": False})
        return job.recommend(settings).recommendations.toPandas()

    return make


@pytest.mark.parametrize("settings", [{}, {"model": "popularity", "reranker": "none", **NO_RULES}])
def test_a_place_sinks_with_each_showing_and_recovers(lists_after, settings):
    first = lists_after(**settings)
    once, five_times, long_ago = (
        new_share(lists_after(*(said(first, "shown", days) for days in shown), **settings), first)
        for shown in ([0], range(5), range(70, 75))
    )
    assert long_ago < once < five_times
    assert five_times > 0.5
    assert long_ago < 0.2


def test_a_showing_costs_its_share_once_and_only_for_its_user(lists_after):
    settings = {"model": "popularity", "reranker": "none", "k": 100, **NO_RULES}
    first = lists_after(**settings)
    best = first.query("user_id == @USER and rank == 1")
    shown = [said(best, "shown"), said(best, "Shown"), said(best, "shown", days_ago=14)]
    after = lists_after(*shown, **settings)
    assert after.merge(best[["user_id", "poi_id"]]).score.item() == pytest.approx(best.score.item() * 0.8**1.5, 1e-3)
    assert whole(after.query("user_id != @USER")) == whole(first.query("user_id != @USER"))


def test_blocks_and_row_order_change_nothing(lists_after):
    first = lists_after()
    feedback = pd.concat([said(first, "shown", 1), said(first, "shown", 3), said(first[::7], "dismissed")])
    assert whole(lists_after(feedback)) == whole(lists_after(feedback[::-1], **TINY_BLOCKS))


def test_a_dismissed_place_never_returns(run, cli, out, tmp_path, engine):
    options = ["--queries", saved(QUERIES, tmp_path / "q.csv"), "--set", "shelves.eat.kinds=food"]
    checkins, names = saved(ROWS, tmp_path / "rows.csv"), ("recommendations", "shelves", "answers")
    first = run(checkins, *options).lists
    before = pd.concat(table(out, name) for name in names)
    dismissed = before.query("user_id in (@USER, 'stranger') and rank in (1, 3)")
    feedback = said(dismissed, "dismissed").assign(timestamp="")

    def check(full):
        now = {name: table(out, name) for name in names}
        assert not pairs(pd.concat(now.values())) & pairs(dismissed)
        for rows in now.values():
            for _, ranks in rows.groupby("user_id")["rank"]:
                assert sorted(ranks) == list(range(1, 1 + (10 if full else len(ranks))))
        assert as_lists(now["recommendations"].query("user_id != @USER")) == as_lists(first.query("user_id != @USER"))

    done = run(checkins, *options, "--feedback", saved(feedback, tmp_path / "said.csv"), engine=engine)
    check(full=True)
    churn = table(out, "metrics").query("metric == 'churn'").value.item()
    assert churn == pytest.approx(new_share(done.lists, first))
    assert churn > 0
    run(checkins, *options)
    check(full=True)
    cli("rollback", out, first.run_id[0], "--engine", engine)
    check(full=False)
    cli("erase", out, "--user", USER, "--engine", "sail")
    assert not files_naming(out, f"{USER}'")
    assert set(table(out, "dismissed").user_id) == {"stranger"}


def test_other_actions_are_rejected_and_many_refused(run, out, tmp_path):
    checkins, shown = saved(ROWS, tmp_path / "rows.csv"), said(ROWS[:40], "shown")
    faulty = saved(pd.concat([shown, said(ROWS[:1], "clicked")]), tmp_path / "said.csv")
    assert "Rejected rows of the feedback input: 1." in run(checkins, "--feedback", faulty, "--model", "nearby").out
    assert list(table(out, "rejected").reason) == ["action not shown or dismissed"]
    wrong = saved(shown.assign(action="hidden"), tmp_path / "said.csv")
    assert "action not shown or dismissed (40)" in run(checkins, "--feedback", wrong, status=2).err
    run(checkins, "--feedback", saved(shown[:0], tmp_path / "said.csv"), "--model", "nearby")
