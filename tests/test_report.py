"""The report, in a real browser."""

import base64
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from samples import random_checkins, saved

HOSTILE = "<script>alert(1)</script>$\\x{"
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture
def folder(run, cli, out, tmp_path):
    rows = random_checkins(rows=900).replace({"category": {"Bar": HOSTILE}})
    rows = rows.assign(user_id="person-" + rows.user_id, name="Place " + rows.poi_id)
    rows.loc[rows.poi_id == "p0", ["category", "name"]] = "Home (private)", "Hidden Cottage"
    rows.loc[0, "timestamp"] = None
    path, relaxed = saved(rows, tmp_path / "rows.csv"), ["--set", "safety.private_kinds=[]"]
    for day in ("2024-03-20", "2024-03-24", "2024-03-28"):
        run(path, "--as-of", day, *relaxed)
    cli(
        "evaluate",
        path,
        "--output",
        out,
        "--engine",
        "sail",
        "-p",
        "nearby",
        "-p",
        "relevance+spread",
        "--sweep",
        "relevance.alpha=1,3",
    )
    return out


def with_charts(page):
    return page + "".join(base64.b64decode(data).decode() for data in re.findall(r"svg\+xml;base64,([^\"]+)", page))


def test_by_default_it_shows_no_user_and_no_home(cli, folder):
    cli("report", folder)
    page = with_charts((folder / "report.html").read_text())
    assert "Place p1" in page
    assert not re.search("person-|Hidden Cottage|private|<script", page)


def test_it_replaces_only_its_own_page(cli, folder):
    cli("report", folder)
    cli("report", folder)
    (folder / "report.html").write_text("mine")
    assert "left as it is" in cli("report", folder, status=2).err


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome")
def test_in_a_browser(cli, folder):
    cli("report", folder, "--user", "person-u3")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(
            offline=True, viewport={"width": 400, "height": 800}
        )
        events = []
        for event in ("dialog", "pageerror", "console", "requestfailed"):
            page.on(event, lambda found: events.append(found))
        page.goto((folder / "report.html").as_uri())
        assert page.locator("h2").all_inner_texts() == [
            "Published lists",
            "User person-u3",
            "Evaluation",
            "Night by night",
        ]
        assert HOSTILE in page.locator("td").all_inner_texts()
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0 && image.alt)")
        assert all(drawn)
        expected = {"What is recommended", "The hours that lists cover", "History and list", "Hours", "Recall"}
        assert expected | {"Precision against diversity", "Real precision of the previous lists"} <= set(drawn)
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        assert not events
