"""The words that open the report, from made-up records."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy.stats import norm

from sidetrip.config.variants import Experiment
from sidetrip.report.evidence import Call, call
from sidetrip.report.records import Records
from sidetrip.report.verdict import POPULAR, SHOWING, verdict

FULL_POOL = Experiment().pooled_nights
START = datetime(2025, 3, 1, 2, tzinfo=UTC)
PUBLISH, LOOK, CONTROL = "Did last night publish?", "What needs a look?", "Does “a” beat the control?"


def variants(*shown, hidden=("control",)):
    names = (*shown, *hidden)
    return {name: {"share": 1 / len(names), "hidden": name in hidden, "set": {}} for name in names}


def night(number, variants=None, **changes):
    started = START + timedelta(days=number)
    run = {"run_id": f"r{number}", "kind": "run", "status": "published", "lists_run_id": f"r{number}"}
    run |= {"lists_version": number}
    run |= {"started": started, "as_of": started.date() - timedelta(1), "latest_checkin": started - timedelta(hours=3)}
    run |= {"config": json.dumps({"input": {}, "variants": variants or {}})}
    return run | {"users_served": 900, "rows_read": 1000, "rows_used": 1000, "rows_rejected": 0} | changes


def gap(z, error=0.001, **changes):
    row = {"value": z * error, "low": (z - 1.96) * error, "high": (z + 1.96) * error}
    return row | {"p_value": 2 * norm.sf(abs(z)), "users": 500} | changes


def pooled(gain=0.0, nights=7, **uplifts):
    rows = [gap(10, metric="precision"), gap(10 - gain, metric="popular_precision"), gap(gain, metric="gain")]
    rows += [gap(20 + z, metric="visits", variant=name) for name, z in (uplifts | {"control": 0}).items()]
    rows += [gap(z, metric="uplift", variant=name, baseline="control") for name, z in uplifts.items()]
    return [row | {"run_id": "r1", "metric": f"pooled_{row['metric']}", "nights": nights} for row in rows]


def read(runs, metrics=(), current="r1", hours_later=6):
    """Each finding's tone and words, by its question."""
    found = verdict(Records(runs, current, metrics), runs[-1]["started"] + timedelta(hours=hours_later)).parts
    return {one.question: " ".join([one.tone, one.answer, *one.details, *one.points]) for one in found}


@pytest.mark.parametrize(
    ("z", "words"),
    [
        (4, "good Yes: the lists beat popular places."),
        (2.3, "unsure Not settled, though the lists are ahead"),
        (1.9, "unsure Too early to tell."),
        (0, "unsure Too early to tell."),
        (-2.3, "unsure Not settled, though the lists are behind"),
        (-4, "bad No: the lists do worse"),
    ],
)
def test_the_answer_follows_the_interval(z, words):
    found = read([night(0), night(1)], pooled(z))
    assert found[POPULAR].startswith(words)
    assert "7 nights to 1 Mar 2025" in found[POPULAR]
    assert ("do worse" in found[LOOK]) == (z == -4)
    assert ("Nobody was shown the popular list" in found[POPULAR]) == (z > 2)
    assert "no control group" in found[SHOWING]


@pytest.mark.parametrize("thin", [{"users": 12}, {"low": None, "high": None}, {"p_value": None}, {"low": -1e-9}])
def test_a_large_gap_on_thin_data_is_not_called(thin):
    rows = [row | thin for row in pooled(6)]
    assert read([night(0), night(1)], rows)[POPULAR].startswith("unsure Too early to tell.")


def test_more_variants_need_a_larger_gap():
    alone, many = variants("a"), variants(*"abcd")
    assert read([night(0, alone), night(1, alone)], pooled(a=3))[CONTROL].startswith("good Yes")
    found = read([night(0, many), night(1, many)], pooled(a=3, b=2.2, c=0, d=5))
    assert found[CONTROL].startswith("unsure Not settled")
    assert "Too early to tell" in found["Does “b” beat the control?"]
    assert "one of 4 comparisons" in found["Does “b” beat the control?"]
    assert found["Does “d” beat the control?"].startswith("good Yes")


def test_noise_that_is_read_every_night_is_seldom_called():
    noise = np.random.default_rng(0).normal(size=(600, FULL_POOL))
    scores = noise.cumsum(axis=1) / np.sqrt(np.arange(1, FULL_POOL + 1))
    calls = [call(gap(z)) for z in abs(scores).max(axis=1)]
    assert calls.count(Call.AHEAD) / len(calls) < 0.05
    assert calls.count(Call.LEANS_AHEAD) / len(calls) > 0.15


def test_figures_of_earlier_variants_are_not_passed_off_as_those_of_new_ones():
    found = read([night(0, variants("a")), night(1, variants("a", "b"))], pooled(a=5))
    assert CONTROL not in found
    assert "not been scored yet" in found[SHOWING]


def test_a_tiny_control_or_a_new_seed_gives_no_answer():
    runs = [night(0, variants("a")), night(1, variants("a"))]
    tiny = [row | {"users": 7} if row.get("variant") == "control" else row for row in pooled(a=5)]
    assert "Too early to tell" in read(runs, tiny)[CONTROL]
    runs[1]["config"] = json.dumps({"variants": variants("a"), "experiment": {"seed": 1}})
    assert CONTROL not in read(runs, pooled(a=5))


def test_a_control_with_other_settings_is_pointed_out():
    split = variants("a")
    split["a"]["set"] = {"reranker": "none"}
    assert "not the effect of showing alone" in read([night(0, split), night(1, split)], pooled(a=5))[CONTROL]


def test_a_full_pool_does_not_ask_for_patience():
    found = read([night(0), night(1)], pooled(1, FULL_POOL))[POPULAR]
    assert found.startswith("unsure No clear difference.")
    assert "Waiting will not" in found


def test_a_run_that_was_rolled_back_does_not_count_as_evidence():
    found = read([night(0), night(1), night(2, kind="rollback", lists_run_id="r0")], pooled(6), current="r0")
    assert "rolled back" in found[PUBLISH]
    assert "Too early to tell" in found[POPULAR]
    assert "lists of 1 Mar 2025 were rolled back" in found[LOOK]


def test_a_held_run_does_not_count_as_evidence():
    message = "held back, and nothing was replaced: input rows fell by 60%. Use --force to publish all the same"
    found = read([night(0), night(1, status="held", message=message)], pooled(6), current="r0")
    assert found[PUBLISH].startswith(
        "bad No: the run for 1 Mar 2025 was held back. The reason: input rows fell by 60%."
    )
    assert "up to 28 Feb 2025" in found[PUBLISH]
    assert "Too early to tell" in found[POPULAR]


@pytest.mark.parametrize("status", ["refused", "failed", "interrupted"])
def test_other_messages_are_not_repeated(status):
    found = read([night(0, status=status, message="bad row of ada-1815")], current=None)
    assert found[PUBLISH].startswith("bad No")
    assert "Users have no lists" in found[PUBLISH]
    assert "ada" not in str(found)


def test_a_job_that_stopped_and_a_run_without_a_record():
    runs = [night(0), night(1)]
    assert read(runs)[PUBLISH].startswith("good Yes: 900 users got a list.")
    assert read(runs, hours_later=72)[PUBLISH].startswith("bad No: nothing has run for 3 days.")
    assert "figures are missing" in read(runs, current="r2")[PUBLISH]


@pytest.mark.parametrize(
    ("run", "metric", "words"),
    [
        ({}, {"metric": "churn", "value": 0.4}, "good Nothing."),
        ({}, {"metric": "churn", "value": 0.11}, "89% of a list is the same as the night before. Tell the job"),
        ({}, {"metric": "served", "value": 0.7}, "Only 70% of the users have a full list"),
        ({}, {"metric": "top_up", "value": 0.3}, "30% of the listed places are popular fill-ins"),
        ({}, {"metric": "shelf_served", "pipeline": "shelf late", "value": 0.2}, "“late” is full for only 20%"),
        ({"rows_rejected": 30}, {}, "3.0% of the input's rows were rejected"),
        ({"users_served": 720}, {}, "users served is 20% below"),
        ({"notes": '["--force overrode a gate: rows look doubled."]'}, {}, "rows look doubled"),
        ({"latest_checkin": night(0)["latest_checkin"]}, {}, "no check-in newer"),
        ({"as_of": None, "latest_checkin": START - timedelta(4)}, {}, "5 days old"),
    ],
)
def test_what_needs_a_look(run, metric, words):
    assert words in read([night(0), night(1, **run)], [metric | {"run_id": "r1"}] if metric else [])[LOOK]


def test_a_missed_night_is_named_unless_it_was_run_again():
    failed = night(0, status="failed", run_id="failed")
    assert "did not publish: 28 Feb 2025" in read([failed, night(1)])[LOOK]
    assert "Nothing" in read([failed, night(0), night(1)])[LOOK]
