import json

import pytest

from published import RELEASED, lists, publish, store

POIS = [{"poi_id": f"p{n}", "name": f"Place {n}", "category": f"Sort {n}", "visitors": 7} for n in range(4)]
SIMILAR = [{"poi_id": "p0", "rank": rank, "similar_id": f"p{4 - rank}", "score": 1 / rank} for rank in (1, 2, 3)]
SHELVES = lists(2, shelf="tonight", name="A bar") + lists(1, shelf="coffee", name="A café")


@pytest.fixture
def show(cli, out):
    return lambda *options, status=0: cli("show", out, *options, status=status)


def test_a_shelf(show, out):
    publish(out, "one", shelves=SHELVES)
    shown = show("--user", "u0", "--shelf", "coffee").out
    assert "User u0, shelf coffee, run one" in shown
    assert (shown.count("A café"), shown.count("A bar")) == (3, 0)
    rows = json.loads(show("--user", "u1", "--user", "u0", "--shelf", "tonight", "--json").out)
    assert [(row["user_id"], row["rank"]) for row in rows] == [(user, n) for user in ("u1", "u0") for n in (1, 2, 3)]
    assert "its shelves are coffee, tonight" in show("--user", "u0", "--shelf", "tea", status=2).err
    assert "no place fits the shelf 'coffee'" in show("--user", "u1", "--shelf", "coffee", status=2).err
    assert "no list for the user 'u9'" in show("--user", "u9", "--shelf", "coffee", status=2).err


def test_a_poi(show, out):
    publish(out, "one", pois=POIS, similar=SIMILAR)
    lines = [line.split() for line in show("--poi", "p0").out.splitlines()]
    assert ["Place", "0", "Sort", "0", "7"] in lines
    assert ["1", "p3", "Place", "3", "Sort", "3"] in lines
    poi = json.loads(show("--poi", "p0", "--json").out)
    assert [poi["name"], *(row["name"] for row in poi["similar"])] == ["Place 0", "Place 3", "Place 2", "Place 1"]
    assert "no similar places" in show("--poi", "p1").out
    assert "no POI 'p9'" in show("--poi", "p9", status=2).err


@pytest.mark.parametrize("later", [[], lists(shelf="brunch")], ids=["emptied", "filled"])
def test_killed_runs_are_not_shown(show, out, later):
    publish(out, "one", pois=POIS, similar=SIMILAR, shelves=SHELVES)
    for killed in ("two", "three"):
        store(out, "shelves", later, killed)
        store(out, "similar", [], killed)
        store(out, "pois", [poi | {"name": "Renamed"} for poi in POIS], killed)
    assert "A café" in show("--user", "u0", "--shelf", "coffee").out
    assert "its shelves are coffee, tonight" in show("--user", "u0", "--shelf", "brunch", status=2).err
    assert show("--poi", "p0").out.count("Place ") == 4


def test_shelves_of_other_runs_are_not_shown(show, out):
    def has_none():
        return "has no shelves" in show("--user", "u0", "--shelf", "coffee", status=2).err

    publish(out, "one")
    assert has_none()
    store(out, "shelves", SHELVES, "killed")
    assert has_none()
    publish(out, "two", shelves=SHELVES)
    publish(out, "two", shelves=[])  # a rollback whose exclusions leave nothing
    assert has_none()


def test_kinds_are_shown_where_they_say_something(show, out):
    store(out, "pois", POIS, "one")
    store(out, "recommendations", lists(), "one", RELEASED)
    assert "kind" not in show("--user", "u0").out
    assert "no similar places" in show("--poi", "p0").out
    publish(out, "two", lists(kind="other"))
    assert "kind" not in show("--user", "u0").out
    publish(out, "three", lists(kind="food"))
    assert show("--user", "u0").out.count("food") == 3


@pytest.mark.parametrize("options", [[], ["--user", "u0", "--poi", "p0"], ["--poi", "p0", "--shelf", "coffee"]])
def test_show_takes_a_user_or_a_poi(show, options):
    assert "either --user" in show(*options, status=2).err
