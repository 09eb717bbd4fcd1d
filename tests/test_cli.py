import json
import os
import pty
import subprocess
import sys

import pandas as pd
import pytest

from samples import ROOT, random_checkins, saved, table
from sidetrip.config.registry import Config, load
from sidetrip.engine import shipping


def test_a_run_as_a_process_is_quiet_and_show_needs_no_spark(city, out):
    command = [sys.executable, "-m", "sidetrip"]
    done = subprocess.run(
        [*command, "run", city / "checkins.csv", "--output", out], capture_output=True, text=True, check=True
    )
    stages = [line.split()[1] for line in done.stderr.splitlines()]
    assert stages == ["start:", "read:", "index:", "train:", "recommend:", "measure:", "publish:"]
    assert all(words in done.stdout for words in ("read =", "200 of 200 served", "publish", str(out)))
    assert {"served", "coverage", "ild", "ild_geo", "divcat"} <= set(table(out, "metrics").metric)
    show = [sys.executable, "-X", "importtime", *command[1:], "show", out, "--user", "synthetic-user-7"]
    shown = subprocess.run(show, capture_output=True, text=True, check=True)
    assert "pyspark" not in shown.stderr
    assert shown.stdout.count("Synthetic ") >= shown.stdout.count("synthetic-poi-") == 10


def test_a_terminal_gets_a_spinner(city, out):
    terminal, screen = pty.openpty()
    command = [sys.executable, "-m", "sidetrip", "run", city / "checkins.csv", "--output", out, "--engine", "sail"]
    with subprocess.Popen(command, stderr=screen, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}) as job:
        shown = b""
        while b"publish:" not in shown:
            shown += os.read(terminal, 4096)
    assert job.returncode == 0
    assert b"\x1b[2K" in shown


def test_show_prints_text_as_text(run, cli, out, tmp_path):
    run(saved(random_checkins().assign(category="[red]\x1b[2J[/x]"), tmp_path / "rows.csv"))
    assert "[red]\\x1b[2J[/x]" in cli("show", out, "--user", "u1").out
    rows = json.loads(cli("show", out, "--user", "u1", "--json").out)
    assert [row["rank"] for row in rows] == list(range(1, 11))
    assert "no list for the user" in cli("show", out, "--user", "u1' or '1'='1", status=2).err
    assert "has no runs table" in cli("runs", tmp_path, status=2).err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "relevance.alhpa=3"], "unknown setting relevance.alhpa; did you mean relevance.alpha?"),
        (["--set", "relevance.alpha=0"], "relevance.alpha: Input should be greater than or equal to 1"),
        (["--set", "relevance.alpha=true"], "relevance.alpha"),
        (["--set", "time-overlap.delta=0.9"], "the weights must fall"),
        (["--set", "input.encoding=klingon"], "input.encoding"),
        (["--set", "nonsense"], "KEY=VALUE"),
        (["--model", "spread"], "unknown model 'spread'"),
        (["--format", "yelp"], "input.format"),
        (["--as-of", "soon"], "window.as_of"),
        (["-k", "0"], "k: "),
        (["--config", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_settings_are_named_before_anything_starts(cli, city, out, options, cause):
    assert cause in cli("run", city / "checkins.csv", "--output", out, *options, status=2).err
    assert not out.exists()


def test_the_nightly_config_states_the_defaults():
    assert load(ROOT / "conf/nightly.toml").model_dump(exclude={"shelves"}) == Config().model_dump(exclude={"shelves"})


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz", "rows.parquet"])
def test_generate(cli, tmp_path, name):
    path, read = tmp_path / name, pd.read_parquet if name.endswith("parquet") else pd.read_csv
    cli("generate", path, "--users", "1005", "--checkins-per-user", "3")
    first = read(path)
    assert first.user_id.nunique() == 1005
    assert first.poi_id.str.startswith("synthetic").all()
    cli("generate", path, "--users", "1005", "--checkins-per-user", "3")
    assert read(path).equals(first)
    path.write_text("my own notes")
    assert "left as it is" in cli("generate", path, status=2).err


def test_the_shipped_code_runs_from_a_relative_path_and_leaves_no_cache(tmp_path):
    (tmp_path / "sidetrip.zip").write_bytes(shipping.code().read_bytes())
    code = (
        "import sys; sys.path.insert(0, 'sidetrip.zip')\n"
        "import numpy as np, sidetrip.engine.launch as launch\n"
        "from sidetrip.rerankers.spread import _add_distances\n"
        "_add_distances(sums := np.zeros(2), np.array([[0.0, 3.0], [0.0, 4.0]]), 0)\n"
        "print(launch.__file__, sums)"
    )
    own = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=own, text=True)
    assert printed == "sidetrip.zip/sidetrip/engine/launch.py [0. 5.]\n"
    assert not (tmp_path / "cache").exists()
