"""The report of real fits, used in a browser."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from reports import LABELS, MARKUP, SIZE, WRONG, bad_results, good_results

from bgat_pyro.output import page_data
from bgat_pyro.output.report import write_report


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
    context = browser.new_context(offline=True, has_touch=True)
    page, faults, requests = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "report.html"

    def show(results=None, width=1280):
        write_report(results or good_results(), path)
        page.set_viewport_size({"width": width, "height": 640})
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert faults == []
    assert set(requests) == {path.as_uri()}


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def title(row):
    return f"Zoë {1000 + row} n{row}"


def in_view(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]


def position(page, node):
    return page.evaluate(f"screenPositions().map((values) => values[{node}])")


def view(page):
    return page.evaluate("state.view")


@pytest.mark.parametrize("width", [1280, 320])
def test_users_text_stays_text_and_the_page_fits_the_screen(show, width):
    page = show(width=width)
    expected = [f"{name} {key}" for name, key in zip(MARKUP[::-1], MARKUP, strict=True)]
    assert texts(page, "#rows td:first-child")[:4] == expected
    assert page.title() == "<b>x</b>: predicted labels"
    for results in (good_results(), bad_results()):
        page = show(results, width)
        page.click("#rows button")
        assert page.locator("b, i").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        cut_off = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length"
        assert page.locator(".tall, #details").evaluate_all(cut_off) == 0


def test_a_narrow_table_breaks_no_word_of_a_heading_or_a_class(show):
    page = show(width=320)
    page.click("#rows button")
    broken = """(cells) => cells.filter((cell) => {
        const text = cell.lastChild, range = new Range();
        if (cell.tagName !== "TH") text.data = "conservative";
        range.selectNodeContents(text);
        return !text.data.includes(" ") && range.getClientRects().length > 1;
    }).map((cell) => cell.outerHTML)"""
    assert page.locator("th, td .tag, #classes .link").evaluate_all(broken) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_the_keyboard_goes_through_a_table_to_a_node_and_back(show):
    page = show()
    page.focus("#clear")
    for key in ["Tab"] * 6 + ["Enter"]:
        page.keyboard.press(key)
    assert page.text_content("#details h3") == title(5)
    assert page.evaluate("document.activeElement.id") == "details"
    for key in ["Escape"] + ["Tab"] * 16 + ["Space"]:
        page.keyboard.press(key)
    assert texts(page, "#predictions .count")[0] == f"21–40 of {SIZE}"
    page.click("#reset")
    page.focus("#canvas")
    for key in ("+", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert view(page)["zoom"] > 1
    assert view(page)["x"] > 0.5
    assert page.locator("#details h3").count() == 1


@pytest.mark.parametrize("width", [1280, 320])
def test_a_node_shows_its_explanation_and_neighbours_in_view(show, monkeypatch, width):
    monkeypatch.setattr(page_data, "MOST_DRAWN_EDGES", 10)
    page, fit = show(width=width), good_results().fit
    page.fill("#search", "zoe 1200")
    page.click("#rows td:nth-child(2)")
    assert page.text_content("#details h3") == title(200)
    assert all(in_view(page, each) for each in ("#canvas", "#details h3", "#details p"))
    box = page.locator("#canvas").bounding_box()
    assert position(page, 200) == pytest.approx([box["width"] / 2, box["height"] / 2], abs=2)
    why = fit.explain("n200")
    assert texts(page, "#details h4")[0] == f"Why {why.label}, and not {why.runner_up}"
    assert texts(page, ".term span:first-child:not(.interval)")[0] == why.experts["expert"][0]
    assert texts(page, "#details li .aside")[0] == why.labels["id"][0]
    neighbours = texts(page, "#neighbours td .aside")
    assert sorted(neighbours) == sorted(fit.attention("n200")["neighbour"][1:])
    page.click("#neighbours td button")
    assert page.text_content("#details h3 .aside") == neighbours[0]


def test_every_doubt_is_reachable_and_shows_its_node_or_edge(show):
    page, lists = show(), good_results().lists
    for _ in range(5):
        page.locator("#doubted_labels [data-step='1']").dispatch_event("click")
    assert page.text_content("#doubted_labels .count") == f"41–{LABELS} of {LABELS}"
    assert texts(page, "#doubted_labels td .aside") == lists["doubted_labels"]["id"][40:].tolist()
    for name in ("doubted_edges", "missing_edges"):
        page.click(f"#{name} td button")
        assert texts(page, ".pair .aside") == lists[name].iloc[0, :2].tolist()
        assert in_view(page, ".pair")
    for name in ("label_next", "ranking"):
        page.click(f"#{name} td button")
        assert page.text_content("#details h3 .aside") == lists[name]["id"].iloc[0]


def test_a_numeric_class_has_a_filter_and_search_finds_ids_and_names(show):
    page, members = show(), (good_results().predictions["label"] == 3).sum()
    page.click("#classes button:text-is('3')")
    assert page.input_value("#class") == "2"
    assert texts(page, "#predictions .count")[0] == f"1–20 of {members}"
    assert set(texts(page, "#rows td:nth-child(2)")) == {"3"}
    page.click("#clear")
    page.select_option("#order", "up")
    assert texts(page, "#rows td:nth-child(3)")[1] != texts(page, "#rows td:nth-child(3)")[-1]
    page.fill("#search", "N5")
    assert (texts(page, "#rows td:first-child")[0], len(texts(page, "#rows tr"))) == (title(5), 11)
    page.fill("#search", "nobody")
    assert texts(page, "#predictions .count")[0] == "No node matches."


def test_a_doubted_label_has_one_story(show):
    results = good_results()
    doubts = results.lists["doubted_labels"].copy()
    assert doubts["id"][0] == f"n{WRONG}"
    labelled = results.predictions.set_index("id").loc[doubts["id"]]
    kept = np.flatnonzero(labelled["label"] == labelled["given_label"])[-1]
    doubts.loc[kept, "doubt"] = 0.99
    page = show(replace(results, lists=results.lists | {"doubted_labels": doubts}))
    page.click("#doubted_labels td button")
    assert "that is doubted at" in page.text_content("#details .warning")
    page.select_option("#filter", "doubted")
    page.fill("#search", doubts["id"][kept])
    assert texts(page, "#rows td")[2] == "doubted 99%"
    page.click("#rows button")
    assert "doubted at 99%" in page.text_content("#details")
    assert "confident" not in page.text_content("#details")


def test_the_legend_of_uncertainty_is_true(show):
    page, confidence = show(), good_results().predictions["confidence"][LABELS:]
    assert page.text_content("#caption") == "Paler nodes are less certain."
    page.select_option("#colouring", "doubt")
    assert page.text_content("#caption") == "Darker nodes are less certain."
    assert texts(page, "#legend li")[0] == "90% confident or more"
    keys = page.locator("#legend .dot:not(.ring)").evaluate_all(
        "(dots) => dots.map((dot) => dot.style.background)"
    )
    shades = np.array([re.findall(r"\d+", key) for key in keys], int)
    assert (np.diff(shades.sum(axis=1)) < 0).all()
    assert (shades[:, 0] < shades[:, 2]).all()
    for node in (confidence.idxmin(), confidence.idxmax()):
        painted = page.evaluate(
            """(node) => {
                update({ view: { zoom: 400, x: nodes.x[node], y: nodes.y[node] } });
                draw();
                return [...pen.getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data];
            }""",
            int(node),
        )
        band = sum(confidence[node] < least for least in (0.9, 0.75, 0.5))
        assert painted[:3] == shades[band].tolist()


def test_state_is_visible_survives_back_and_is_cleared_by_reset(show):
    page = show()
    page.fill("#search", "n2")
    page.select_option("#colouring", "doubt")
    page.click("#rows button")
    page.click("nav a[href='#doubts']")
    before = page.inner_text("main")
    page.goto("about:blank")
    page.go_back()
    assert page.inner_text("main") == before
    assert (page.input_value("#search"), page.input_value("#colouring")) == ("n2", "doubt")
    assert "110 of 300 nodes match the search “n2”" in page.inner_text("#narrowed")
    page.click("#reset")
    assert page.evaluate("JSON.stringify(state) === JSON.stringify(FRESH)")
    assert (page.input_value("#search"), page.input_value("#colouring")) == ("", "class")
    assert page.is_hidden("#narrowed")


@pytest.mark.parametrize("width", [1280, 320])
def test_a_bad_verdict_fills_the_first_screen(show, width):
    page = show(bad_results(), width)
    assert "Do not rely on this fit" in page.text_content("#verdict h2")
    assert in_view(page, "#headline")
    assert page.locator("#verdict").evaluate("(box) => getComputedStyle(box).backgroundColor") == (
        "rgb(179, 20, 26)"
    )
    assert texts(page, "#classes th")[-2:] == ["Precision", "Recall"]
    page.fill("#search", "119")
    assert texts(page, "#rows td")[1:3] == ["not classified", "–"]
    page.click("#rows button")
    assert "Not classified" in page.text_content("#details")


def test_the_wheel_a_drag_a_pinch_and_a_tap(show):
    page = show(width=320)
    page.locator("#canvas").scroll_into_view_if_needed()
    box, (x, y) = page.locator("#canvas").bounding_box(), position(page, 30)
    page.mouse.move(box["x"] + x + 1, box["y"] + y + 1)
    page.mouse.wheel(0, -500)
    page.wait_for_function("() => state.view.zoom > 2")
    assert position(page, 30) == pytest.approx([x, y], abs=4)
    device, zoom = page.context.new_cdp_session(page), view(page)["zoom"]

    def swipe(*frames):
        for kind, frame in zip(("touchStart", "touchMove", "touchEnd"), (*frames, []), strict=True):
            points = [{"x": box["x"] + a, "y": box["y"] + b, "id": a > 150} for a, b in frame]
            points = [point | {"id": int(point["id"])} for point in points]
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    x, y = position(page, 30)
    step = 40 if view(page)["y"] > 0.5 else -40
    swipe([(100, 100)], [(100, 100 + step)])
    assert position(page, 30) == pytest.approx([x, y + step], abs=1)
    swipe([(130, 100), (170, 100)], [(90, 100), (210, 100)])
    assert view(page)["zoom"] == pytest.approx(3 * zoom)
    page.evaluate("update({ view: { zoom: 50, x: nodes.x[30], y: nodes.y[30] } })")
    page.tap("#canvas")
    assert page.text_content("#details h3") == title(30)


def test_a_graph_past_the_limits_keeps_its_doubts_and_a_neighbour_for_each_node(show, monkeypatch):
    for name, limit in {"MOST_NODES": 200, "MOST_EDGES": 200, "MOST_ROWS": 5}.items():
        monkeypatch.setattr(page_data, name, limit)
    page = show()
    assert "holds 200 of the 300 nodes" in page.text_content("#predictions .warning")
    assert page.evaluate("[everyNode.length, edges.real.length]") == [200, 200]
    assert page.evaluate("everyNode.filter((node) => linksOf(node).length).length") > 180
    assert page.text_content("#doubted_labels .count") == "1–5 of 5"
    page.click("#doubted_labels td button")
    assert page.text_content("#details h3") == title(WRONG)
    linked = set(good_results().fit.attention(f"n{WRONG}")["neighbour"])
    assert set() < set(texts(page, "#neighbours td .aside")) <= linked
