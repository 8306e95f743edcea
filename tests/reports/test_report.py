"""The report of one policy, and the tables that it shares with the terminal."""

import html
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from rich.console import Console

from allot.evaluation.results import Results
from allot.evaluation.statistics import Difference
from allot.metric import Metric
from allot.problems.source import Sample
from allot.reports.curves import validation_curve
from allot.reports.forest import forest
from allot.reports.tables import losses_table, measures_table
from allot.reports.terminal import print_results, print_table
from allot.runs.history import History
from allot.shown import ShownTable, Strong
from tests.runs import TINY, allot

HOSTILE = "a_b<img src=x id=hostile><script>alert(1)</script>$\\frac{$" + "W" * 80
WAIT = Metric("wait", higher_is_better=False)
CHROMIUM = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
CHROMIUM += " --disable-component-update --disable-sync --dump-dom"
# A window cannot be as narrow as a phone, but a frame can. The outer page reports what it finds there.
PHONE = """<iframe width=375 height=700 srcdoc="{page}"></iframe><script>onload = () => {{
  const page = frames[0].document, root = page.documentElement;
  document.body.textContent = encodeURIComponent(JSON.stringify({{
    overflow: root.scrollWidth - root.clientWidth, text: page.body.innerText,
    injected: page.querySelectorAll("#hostile, script").length,
    images: [...page.images].map(image => image.naturalWidth > 0),
  }}));
}}</script>"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Roadmaps on which a barely trained policy loses, each with a hostile id."""
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    with (folder / "roadmaps.jsonl").open("w") as file:
        for number in range(20):
            sizes = rng.integers(1, 30, (12, 2)).tolist()
            items = [
                {"id": f"i{at}", "value": value, "effort": effort, "risk": 0.1, "depends_on": []}
                for at, (value, effort) in enumerate(sizes)
            ]
            print(json.dumps({"roadmap_id": f"{HOSTILE}{number}", "items": items}), file=file)
    untrained = "agent.learning_rate=1e-9"
    allot(f"train {TINY['ppo']} {untrained} env=ordering env.data={folder}/roadmaps.jsonl run_dir={folder}/run")
    return folder / "run"


def results_of(**more):
    kinds = [("wait", float), ("large_wait", float), ("never", float)]
    episodes = {
        "policy": np.array([(5, 10, np.nan), (1, np.nan, np.nan), (9, 20, np.nan), (2, 30, np.nan)], kinds),
        "fifo": np.array([(4, 40, np.nan), (8, np.nan, np.nan), (3, 50, np.nan), (2, 60, np.nan)], kinds),
    }
    return Results(WAIT, episodes, {"best": "fifo", "parameters": {}}, (), Sample(np.arange(4)), **more)


def test_a_run_writes_a_report_that_stands_alone(run):
    page, results = (run / "report.html").read_text(), json.loads((run / "results.json").read_text())
    opening = html.unescape(re.sub("<.*?>", "", page[page.index("<body") : page.index('class="caveat"')]))
    assert results["verdict"] in " ".join(opening.split()) and page.index('class="caveat"') < page.index("<table>")
    assert "default-src 'none'" in page and "<script" not in page
    assert [source[:14] for source in re.findall(r'src="([^"]*)"', page)] == ["data:image/svg"] * 2 + [
        "data:image/png"
    ] * 2
    assert (run / "picture.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_on_a_phone_ids_stay_text_and_nothing_overflows(run, tmp_path):
    phone = tmp_path / "phone.html"
    phone.write_text(PHONE.format(page=html.escape((run / "report.html").read_text())))
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *CHROMIUM.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", phone.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    found = json.loads(unquote(re.search(r"<body>([^<]*)", shown)[1]))
    assert HOSTILE in found.pop("text").partition("Where the policy loses most")[2]
    assert found == {"overflow": 0, "injected": 0, "images": [True] * 4}


def test_other_measures_skip_instances_that_lack_them():
    results = results_of(reported=(Metric("large_wait", False), Metric("never")), formulas={"fifo": "oldest first"})
    rows = measures_table(results).rows
    assert rows == [("policy", "20.00", "-"), ("fifo *", "50.00", "-")]
    assert [isinstance(row[1], Strong) for row in rows] == [True, False]
    written = json.loads(results.as_json())
    assert written["metrics"]["fifo"] == {"wait": 4.25, "large_wait": 50} and written["formulas"] == results.formulas
    console = Console(file=io.StringIO())
    print_results(console, results)
    assert "fifo, as tuned: oldest first" in console.file.getvalue()


def test_losses_come_worst_first_when_less_is_better():
    table = losses_table(results_of(), "abcd")
    assert table.rows == [("c", "9.00", "3.00", "+6.00"), ("a", "5.00", "4.00", "+1.00")]
    assert "1 won, 1 tied and 2 lost" in table.caption


def test_a_narrow_terminal_cuts_no_figure():
    figures, console = [f"{number},234,567.89" for number in range(9)], Console(file=io.StringIO(), width=60)
    print_table(console, ShownTable("", ["", *"abcdefghi"], [["policy", *figures]]))
    assert all(figure in console.file.getvalue() for figure in figures)


def test_a_forest_plot_on_paper():
    plot = forest(WAIT, {"a": Difference(-2, (-3, -1)), "b": Difference(0, (-1, 1))})
    assert (plot.line, plot.marks) == (73, [("a", 4, 27, 50, 1), ("b", 50, 73, 96, 0)])


def test_a_history_leaves_the_wait_for_a_resume_out_of_its_seconds(tmp_path):
    events = [
        {"time": 0, "tags": {"phase.$\\frac{$.start_step": "0", "phase.$\\frac{$.end_step": "100"}},
        {"time": 10, "step": 100, "metrics": {"speed/steps_per_second": 10}, "tags": {"phase.b.start_step": "100"}},
        {"time": 11, "status": "KILLED"},
        {"time": 9000, "step": 200, "metrics": {"speed/steps_per_second": 50}},
        {"time": 9001, "step": 250, "metrics": {"validation/wait": 3, "validation/best_rule": 4}},
    ]
    Path(tmp_path, "tracking.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    history = History.read(tmp_path)
    assert history.seconds_at(np.array([100, 200, 250])).tolist() == [10, 12, 13]
    assert (history.metric, history.status, history.phases[1]) == ("wait", "RUNNING", ("b", 100, 250))
    assert b"phase $\\frac{$" in validation_curve(history, WAIT, "fifo", 250)  # as a formula, it would not parse
