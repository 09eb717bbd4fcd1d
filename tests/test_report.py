"""The report of real folders, and in a real browser."""

import base64
import re
import shutil
import warnings

import pytest
from playwright.sync_api import sync_playwright

import sidetrip
from folders import format_1
from samples import CATEGORIES, random_checkins, saved, table

SCRIPTS = ["<script>alert(1)</script>$\\x{", "居酒屋 🍜", "مقهى شعبي", "ร้านก๋วยเตี๋ยว", "$5 & <b>$10</b>"]
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
CONFIG = """
safety.private_kinds = []
shelves."夜 <i>".hours = "17:00-22:00"
variants.control = { share = 0.3, hidden = true }
variants."短い" = { share = 0.3, set = { k = 5 } }

[evaluate]
ks = [5]
sweep."relevance.alpha" = [1, 3]
pipelines = [
    "nearby", "popularity", "relevance", "relevance+spread", "nearby+spread",
    { pipeline = "popularity+spread", name = "人気 $x^ with a name that is a good deal longer than most" },
]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three nights and an evaluation."""
    root = tmp_path_factory.mktemp("report")
    rows = random_checkins(users=60, rows=1500).replace({"category": dict(zip(CATEGORIES, SCRIPTS, strict=True))})
    rows = rows.assign(user_id="person-" + rows.user_id, name="Place " + rows.poi_id)
    rows.loc[rows.poi_id == "p0", ["category", "name"]] = "Home (private)", "Hidden Cottage"
    rows.loc[0, "timestamp"] = None
    (root / "config.toml").write_text(CONFIG)
    job = [
        saved(rows, root / "rows.csv"),
        "--output",
        root / "out",
        "--engine",
        "sail",
        "--config",
        root / "config.toml",
    ]
    for day in ("2024-03-20", "2024-03-24", "2024-03-28"):
        assert sidetrip.call(["run", *job, "--as-of", day]) == 0
    assert sidetrip.call(["evaluate", *job]) == 0
    return root / "out"


@pytest.fixture
def report(cli, tmp_path):
    """The page, with the text of its charts."""

    def call(folder, *options):
        with warnings.catch_warnings(action="error"):
            assert not cli("report", folder, "--to", tmp_path / "page.html", *options).err
        page = (tmp_path / "page.html").read_text()
        pictures = re.compile(r"svg\+xml;base64,([^\"]+)")
        return pictures.sub(
            lambda found: " ".join(re.findall(">([^<]+)</text", base64.b64decode(found[1]).decode())), page
        )

    return call


def test_by_default_it_shows_no_user_and_no_home(report, folder):
    page = report(folder)
    assert "Place p1" in page
    assert not re.search("person-|Hidden Cottage|Home|<script", page)
    assert re.search(r"20 Mar.* 28 Mar night, 2024", page)


def test_variants_are_compared_and_hidden_lists_stay_hidden(report, cli, folder):
    page = report(folder)
    assert re.search(
        "Does “短い” beat the control.*2 nights to 28 Mar 2024.*lists have 5 and 10 places", page, re.DOTALL
    )
    assert "Uplift of “default” over “control”" in page
    assert "The control group, 30% of all users, gets none" in page
    for command in ("show", "report"):
        refusal = cli(command, folder, "--user", table(folder, "hidden_lists").user_id[0], status=2).err
        assert "in the hidden variant 'control'" in refusal
        assert "hidden variant" not in cli(command, folder, "--user", "nobody", status=2).err


def test_a_first_night_and_a_held_one(report, run, cli, out, tmp_path):
    path = saved(random_checkins().drop(columns="category"), tmp_path / "rows.csv")
    run(path, "--as-of", "2024-06-01", status=3)
    assert re.search("was held back.*the export is stale.*Users have no lists", report(out), re.DOTALL)
    run(path, "--as-of", "2024-03-24")
    assert re.search("30 users got a list.*Too early to tell", report(out), re.DOTALL)
    run(path, "--as-of", "2024-03-20", status=3)
    path.unlink()
    page = report(out, "--user", "u3")
    assert re.search("was held back.*check-ins up to 24 Mar 2024.*history is not shown.*The list", page, re.DOTALL)


def test_a_folder_without_nights_opens_with_its_evaluation(report, cli, out, tmp_path):
    path = saved(random_checkins(), tmp_path / "rows.csv")
    cli("evaluate", path, "--output", out, "--engine", "sail", "-p", "popularity", "-p", "nearby")
    assert re.findall("<h2>(.*)</h2>", report(out)) == ["Offline evaluation"]


def test_a_folder_of_the_first_format(report, out):
    format_1(out)
    assert "The published lists" in report(out)


def test_it_replaces_only_its_own_page(cli, out):
    format_1(out, nights=1)
    cli("report", out)
    cli("report", out)
    (out / "report.html").write_text("mine")
    assert "left as it is" in cli("report", out, status=2).err


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome")
def test_in_a_browser(report, folder, tmp_path):
    user = table(folder, "recommendations").user_id.min()
    report(folder, "--user", user)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page, events = browser.new_page(offline=True, viewport={"width": 1200, "height": 800}), []
        for event in ("dialog", "pageerror", "console", "requestfailed"):
            page.on(event, lambda found: events.append(found))
        page.goto((tmp_path / "page.html").as_uri())
        assert page.locator("h2").all_inner_texts() == [
            *("Verdict", f"User {user}", "What users did", "The published lists", "Night by night"),
            "Offline evaluation",
        ]
        assert {*SCRIPTS, "夜 <i>"} <= set(page.locator("td").all_inner_texts())
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0 && image.alt)")
        assert all(drawn)
        assert {"Realised precision", "Where the lists lead", "History and list", "Full shelves"} <= set(drawn)
        assert (
            page.locator("details figure ul").evaluate_all("all => Math.max(...all.map(ul => ul.children.length))") == 4
        )
        history, listed = (page.get_by_label(name, exact=True) for name in ("The history", "The list"))
        assert history.bounding_box()["y"] == listed.bounding_box()["y"]
        assert "Place p" in history.inner_text()
        assert "Hidden Cottage" not in history.inner_text()
        assert not page.locator(".scroll").evaluate_all("all => all.some(box => box.scrollWidth > box.clientWidth)")
        page.set_viewport_size({"width": 360, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert not events
