"""Plots, and the page in a real browser."""

import html
import json
import re
import shutil
import subprocess
from itertools import pairwise

import fins_rs as fins
import numpy as np
import pytest
from hypothesis import given, settings
from matplotlib.backends.backend_agg import FigureCanvasAgg
from support import large_pool, pools, unavailable, without

HOSTILE = ["<script>document.title='run'</script>", "$\\frac{$ & $x$", '"><img src=x onerror=alert(1)>', "日本語"]


def labels_of(figure):
    """Draws the figure, and checks that its first panel's labels fit and do not overlap."""
    FigureCanvasAgg(figure).draw()
    labels = figure.axes[0].get_yticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert all(box.x0 >= 0 for box in boxes) and not any(a.overlaps(b) for a, b in pairwise(boxes))
    return [label.get_text() for label in labels]


@pytest.mark.parametrize("groups", [2, 50, 500])
@pytest.mark.parametrize("name", ["parity", "calibrated_parity"])
def test_a_report_stays_legible(groups, name):
    pool = large_pool(50_000, groups)
    pool["groups"] = np.char.add("A very long name for a category, " * 4, pool["groups"].astype(str))
    assert len(set(labels_of(fins.audit(**pool).plot(name)))) == min(groups, 60)


def test_bars_are_the_metrics_and_labels_are_text():
    figure = fins.audit(HOSTILE[:2] * 2, [1, 1, 1, 0]).plot("parity")
    assert labels_of(figure)[0] == "\\$\\frac{\\$ & \\$x\\$"
    assert [bar.get_width() for bar in figure.axes[0].patches] == [0.5, 1]


def test_a_batch_is_ranked_a_distribution_or_a_curve():
    items = without(large_pool(5000, 2), "selected")
    few, many = (fins.audit_parts(**items, by=np.arange(5000) % parts) for parts in (33, 200))
    assert labels_of(few.plot("parity"))[:3] == [str(label) for label, _ in few.worst("parity", 3)]
    assert sum(bar.get_height() for bar in many.plot().axes[0].patches) == 200
    sweep = fins.Pool(**items).audit_many(top_k=[30, 10, 20])
    assert sweep.plot("balance").axes[0].lines[0].get_ydata().tolist() == sweep["balance"][[1, 2, 0]].tolist()


@settings(max_examples=6)
@given(pools())
def test_any_small_audit_makes_a_page(pool):
    batch = fins.audit_within(**pool, by=pool["condition"], measures=["calibrated_balance", "relevance_parity"])
    assert batch.to_html().isascii() and "To repeat this audit" in batch.to_html()


PROBE = """<iframe src="page.html" width="1000" onload="const page = this.contentDocument;
document.body.textContent = JSON.stringify({
  title: page.title, text: page.body.innerText, scripts: page.scripts.length,
  images: [...page.images].map(image => image.naturalWidth),
  headings: [...page.querySelectorAll('h2')].map(h => h.innerText),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  requests: page.defaultView.performance.getEntriesByType('resource').length})"></iframe>"""


def test_the_page_in_chromium(tmp_path):
    browser = shutil.which("chromium") or unavailable("Chromium")
    pool = large_pool(400, 4)
    pool["groups"] = {"</title><b>": np.array(HOSTILE)[pool["groups"]]}
    (tmp_path / "page.html").write_text(fins.audit(**pool).to_html())
    (tmp_path / "probe.html").write_text(PROBE)

    def open_in_browser(page, *flags):
        quiet = "--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"
        command = [browser, "--headless", "--no-sandbox", *quiet, f"--user-data-dir={tmp_path / 'profile'}", *flags]
        return subprocess.run(
            [*command, (tmp_path / page).as_uri()], capture_output=True, text=True, timeout=120, check=True
        ).stdout

    dom = open_in_browser("probe.html", "--allow-file-access-from-files", "--virtual-time-budget=5000", "--dump-dom")
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert seen["title"] == "Fairness audit by </title><b>" and (
        seen["scripts"],
        seen["requests"],
        seen["overflow"],
    ) == (0, 0, 0)
    assert len(seen["images"]) == 1 and seen["images"][0] > 500
    assert seen["headings"][1:] == ["Charts", "Tables", "Left out", "Notes", "To repeat this audit"]
    assert all(part in seen["text"] for part in [*HOSTILE, "lottery", fins.__version__])
    open_in_browser("page.html", f"--print-to-pdf={tmp_path / 'page.pdf'}")
    assert (tmp_path / "page.pdf").read_bytes().startswith(b"%PDF")
