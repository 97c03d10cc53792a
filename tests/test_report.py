import dataclasses
import shutil

import numpy as np
import pandas as pd
import pytest

from bgat_pyro import Graph
from bgat_pyro.output import report
from bgat_pyro.output.results import Results
from bgat_pyro.output.verdict import verdict

MARKUP = ["<b>x</b>", "</script><script>document.title = 'ran'</script>", "{{ 7 * 7 }}", "a" * 300]


def simulated_results(size):
    generator = np.random.default_rng(0)
    truth = np.arange(size) % 3
    source = generator.integers(size, size=4 * size)
    target = (source + 3 * generator.integers(1, size // 3, size=4 * size)) % size
    classes = np.array(["$a_b$", "<i>c</i>", "=1+1"])
    ids = MARKUP + [f"n{row}" for row in range(len(MARKUP), size)]
    labels = np.where(np.arange(size) < 12, truth, -1)
    graph = Graph(np.column_stack([source, target]), labels=labels, ids=ids, classes=classes)
    confidence = np.linspace(0.99, 0.4, size)[:, None]
    probabilities = np.where(np.eye(3)[truth], confidence, (1 - confidence) / 2)
    nodes = pd.DataFrame({"id": ids, "label": classes[truth], "confidence": confidence[:, 0]})
    edges = pd.DataFrame(np.array(ids)[graph.edges], columns=["source", "target"])
    edges["p_real"] = np.where(np.arange(len(edges)) < 5, 0.1, 0.9)
    return Results(
        title=MARKUP[0],
        graph=graph,
        probabilities=probabilities,
        predictions=nodes,
        edges=edges,
        doubted=edges["p_real"].to_numpy() < 0.5,
        doubts={
            "doubted_labels": nodes.head(3),
            "doubted_edges": edges.head(50),
            "missing_edges": edges.head(0),
            "label_next": nodes.head(5),
        },
        model=MARKUP[1],
        trust=MARKUP[1],
        diagnosis=MARKUP[1],
        problems=1,
        account=f"Warning: {MARKUP[0]}",
        scores=pd.DataFrame(
            {"accuracy": [0.75, 0.5], "low": [0.5, 0.25], "high": [0.9, 0.75]},
            ["BGAT", "features only"],
        ),
        held_out=nodes.head(12).assign(given_label=classes[truth[:12]]),
    )


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    context = browser.new_context(offline=True)
    page, faults, requests = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "report.html"

    def show(size, width=1280):
        path.write_text(report.render(simulated_results(size)), encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert faults == []
    assert requests == [path.as_uri()]


def first_column(page):
    return page.locator("#rows td:first-child").all_text_contents()


@pytest.mark.parametrize("width", [1280, 360])
def test_users_text_stays_text_and_the_page_fits_the_screen(show, width):
    page = show(60, width)
    assert first_column(page)[:4] == MARKUP
    assert page.locator("b, i").count() == 0
    assert page.title() == "<b>x</b>: predicted labels"
    assert page.locator("#legend li").all_text_contents()[:2] == ["$a_b$ (20)", "<i>c</i> (20)"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_searching_sorting_paging_and_choosing(show):
    page = show(60)
    page.click("#next")
    assert page.text_content("#count") == "21–40 of 60"
    page.select_option("#filter", "given")
    assert page.text_content("#count") == "1–12 of 12"
    page.select_option("#filter", "all")
    page.select_option("#order", "up")
    page.fill("#search", "N5")
    assert first_column(page)[:3] == ["n5", "n59", "n58"]
    page.click("#rows tr:first-child")
    assert page.text_content("#chosen").startswith("n5: =1+1 (94%)")
    x, y = page.evaluate("screenPositions().map((values) => values[30])")
    page.click("#canvas", position={"x": x, "y": y})
    assert page.text_content("#chosen").startswith("n30: ")
    page.fill("#search", "nobody")
    assert page.text_content("#count") == "No node matches."


def test_twenty_thousand_nodes_make_a_small_page(show, tmp_path):
    page = show(20_000)
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    assert page.locator("*").count() < 1000
    painted = """async () => {
        await new Promise(requestAnimationFrame);
        return pen.getImageData(0, 0, canvas.width, canvas.height).data.filter(Boolean).length;
    }"""
    assert page.evaluate(painted) > 40_000
    page.fill("#search", "n19999")
    assert first_column(page) == ["n19999"]


def test_the_verdict_follows_the_evidence():
    results = simulated_results(60)

    def said(**changes):
        return " ".join(verdict(dataclasses.replace(results, **changes)))

    assert "the model was 75% right (plausibly 50% to 90%)" in said()
    assert "more likely spurious than real: 5 of" in said()
    assert "does not judge edges" in said(doubted=None)
    assert "1 problem" in said()
    assert "simpler" not in said()
    assert "Do not rely" in said(scores=results.scores.assign(low=0.3))
    assert "better here: features only" in said(scores=results.scores.assign(accuracy=[0.75, 0.95]))
    assert "not measured (too few labels)" in said(scores=None, unscored="too few labels")
