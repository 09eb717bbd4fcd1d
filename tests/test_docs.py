"""The manual and the notebooks, against the code."""

import re
import runpy
import tomllib

import nbformat
import pytest
from nbclient import NotebookClient
from typer.main import get_command

from samples import ROOT
from sidetrip import columns
from sidetrip.cli.main import app
from sidetrip.config.registry import Config

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_config_page_is_that_of_the_code():
    rewritten = runpy.run_path(str(ROOT / "docs/config_page.py"))["rewritten"]
    assert page("config.md") == rewritten(page("config.md")), "run: python docs/config_page.py"


def test_every_config_example_is_accepted():
    examples = [block for path in PAGES for block in blocks(path.read_text(), "toml")]
    assert all(Config().changed(tomllib.loads(example)).model_fields_set for example in examples)


def test_every_option_and_column_is_described():
    commands = get_command(app).commands
    options = {flag for command in commands.values() for option in command.params for flag in option.opts}
    manual = "".join(path.read_text() for path in PAGES)
    assert {flag for flag in options if flag.startswith("-")} <= set(re.findall(r"-[\w-]+", manual))
    names = {name for table, schema in columns.TABLES.items() for name in (table, *schema.names)}
    assert names <= set(re.findall(r"`(\w+)`", page("tables.md")))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_python_page_runs(sail, city, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"spark": sail, "checkins": sail.read.csv(str(city / "checkins.csv"), header=True)}
    for block in blocks(page("python.md"), "python"):
        exec(block, names)
    assert (tmp_path / "lists" / "_delta_log").exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws(path):
    notebook = NotebookClient(nbformat.read(path, 4), timeout=300).execute()
    assert any("image/png" in output.get("data", ()) for cell in notebook.cells for output in cell.get("outputs", ()))
