"""The report of real fits, used in a browser."""

import re
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from reports import LABELS, MARKUP, SIZE, WRONG, bad_results, good_results, tie_results

from bgat_pyro.checks.diagnosis import Finding
from bgat_pyro.output import labels, page_data, ties
from bgat_pyro.output.wording import PHRASES, phrase


@pytest.fixture(scope="module")
def tab():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page, faults = browser.new_page(offline=True, has_touch=True), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda sent: sent.url.endswith("/report.html") or faults.append(sent))
        yield page, faults
        browser.close()


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    @cache
    def write(results, *limits):
        path = tmp_path_factory.mktemp("page") / "report.html"
        (ties if isinstance(results, ties.Results) else labels).write_report(results, path)
        return path.as_uri()

    return write


@pytest.fixture
def show(tab, written):
    page, faults = tab

    def show(results=None, width=1280):
        page.goto("about:blank")
        page.set_viewport_size({"width": width, "height": 568})
        limits = page_data.MOST_NODES, page_data.MOST_DRAWN_EDGES
        page.goto(written(results or good_results(), *limits))
        return page

    faults.clear()
    yield show
    assert faults == []


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def title(row):
    return f"Zoë {1000 + row} n{row}"


def in_view(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]


def position(page, node):
    return page.evaluate(f"screenPositions().map((values) => values[{node}])")


def click_on(page, node, **options):
    x, y = position(page, node)
    page.click("#canvas", position={"x": x, "y": y}, **options)


def figures(page, selector):
    return [float(text.replace("−", "-")) for text in texts(page, f"{selector} .number")]


def with_lists(results, **lists):
    return replace(results, lists=results.lists | lists)


def view(page):
    return page.evaluate("state.view")


@pytest.mark.parametrize("width", [1280, 320])
def test_users_text_stays_text_and_the_page_fits_the_screen(show, width):
    page = show(width=width)
    expected = [f"{name} {key}" for name, key in zip(MARKUP[::-1], MARKUP, strict=True)]
    assert texts(page, "#rows td:first-child")[:4] == expected
    assert page.title() == "<b>x</b>: predicted labels"
    for results in (good_results(), bad_results(), tie_results()):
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
    assert texts(page, ".term > span:first-child")[0] == phrase(why.experts["expert"][0])
    assert texts(page, "#details li .aside")[0] == why.labels["id"][0]
    neighbours = texts(page, "#neighbours td .aside")
    assert sorted(neighbours) == sorted(fit.attention("n200")["neighbour"][1:])
    page.click("#neighbours td button")
    assert page.text_content("#details h3 .aside") == neighbours[0]


def test_every_doubt_is_reachable_and_shows_its_node_or_edge(show):
    results = good_results()
    results = with_lists(
        results,
        doubted_edges=results.lists["doubted_edges"].assign(p_real=np.arange(100) / 50),
        missing_edges=results.lists["missing_edges"].assign(p_missing=0.3),
    )
    page, lists = show(results), results.lists
    for _ in range(3):
        page.locator("#doubted_edges [data-step='1']").dispatch_event("click")
    assert page.text_content("#doubted_edges .count") == "21–25 of 25"
    for name, row in ("doubted_edges", 20), ("missing_edges", 0):
        page.click(f"#{name} td button")
        assert texts(page, ".pair .aside") == lists[name].iloc[row, :2].tolist()
        assert in_view(page, ".pair")
    for name in ("doubted_labels", "label_next", "ranking"):
        page.click(f"#{name} td button")
        assert page.text_content("#details h3 .aside") == lists[name]["id"].iloc[0]


def test_a_clean_graph_has_no_edge_that_may_be_wrong(show):
    results = good_results()
    page = show(
        with_lists(results, doubted_edges=results.lists["doubted_edges"].assign(p_real=0.98))
    )
    assert texts(page, "#doubted_edges > :not(h3)") == [
        "None: no edge is more likely false than real."
    ]
    assert "does not judge" in show(replace(results, doubted=None)).text_content("#doubted_edges")


def test_a_click_opens_the_node_under_it_whatever_the_filter(show):
    page = show()
    for menu, value in ("#class", "0"), ("#filter", "given"):
        page.click("#reset")
        page.select_option(menu, value)
        places = np.array(page.evaluate("screenPositions().map((values) => [...values])")).T
        gaps = np.linalg.norm(places[:, None] - places, axis=2) + 999 * np.eye(SIZE)
        found = page.evaluate("found")
        faded = np.setdiff1d(np.flatnonzero(gaps.min(axis=1) > 4), found)
        to_a_match = gaps[faded][:, found].min(axis=1)
        click_on(page, node := faded[to_a_match.argmin()])
        assert page.evaluate("state.chosen.node") == node
    assert to_a_match.min() < page.evaluate("TAP_REACH")


@pytest.mark.parametrize("results", [good_results, bad_results])
def test_the_terms_add_up_to_the_label_shown(show, results):
    page, predictions = show(results()), results().predictions
    for node in predictions["confidence"][LABELS:].nsmallest(6).index:
        page.evaluate(f"choose({{ node: {node} }})")
        second, best = np.sort(results().fit.probabilities[node])[-2:]
        [total] = figures(page, ".total")
        assert sum(figures(page, ".term")) == pytest.approx(total)
        assert total == pytest.approx(np.log(best / second), abs=0.006)
        assert texts(page, ".total > span")[0] == f"In all, for {predictions['label'][node]}"
        named = [text.split(", with")[0] for text in texts(page, ".term > span:first-child")]
        assert set(named) <= {*PHRASES.values(), "everything else"}


def test_the_experts_have_plain_names(show):
    names = texts(show(), "#experts .score > span:first-child")
    assert names[0] == PHRASES[good_results().experts.index[0]]
    assert set(names) <= set(PHRASES.values())


@pytest.mark.parametrize("width", [320, 412, 1280])
def test_no_id_is_split_across_lines(show, width):
    lines = """(ids) => ids.map((id) => {
        const range = new Range();
        range.selectNodeContents(id);
        return range.getClientRects().length;
    })"""
    for results in (bad_results(), tie_results()):
        page = show(results, width)
        page.click("#rows button")
        assert set(page.locator(".id").evaluate_all(lines)) == {1}
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("results", [good_results, bad_results])
def test_the_accuracy_and_its_baseline_are_on_a_phones_first_screen(show, results):
    page, headline = show(results(), 320), "#headline"
    assert in_view(page, headline)
    assert (
        f"{results().validation.summary['accuracy'].iloc[0]:.0%} right" in texts(page, headline)[0]
    )
    assert re.search(f"commonest class .*{results().guess:.0%}", texts(page, headline)[0])


def test_a_page_has_one_verdict(show):
    clean = replace(good_results().diagnosis, findings=())
    slow = replace(clean, findings=(Finding("r_hat", "The chains disagree.", ""),))
    unlike = replace(clean, findings=(Finding("nodes_fit_no_class", "A class is new.", ""),))
    for results, diagnosis, banner, reason in [
        (good_results(), clean, "Checks passed", "right"),
        (good_results(), slow, "Use with care", "The chains disagree."),
        (good_results(), unlike, "Accuracy unknown", "A class is new."),
        (bad_results(), clean, "Do not rely", "no better than always guessing"),
    ]:
        page = show(replace(results, diagnosis=diagnosis))
        assert banner in page.text_content("#verdict h2")
        assert reason in page.text_content("#verdict")
        assert ("No problems found" in page.inner_text("main")) == (banner == "Checks passed")


def test_search_forgives_quotes_accents_order_and_the_filter(show):
    page = show()
    for typed in ("O'Brien", "obrien-los", "łoś SOREN", "O’Brien, Søren"):
        page.fill("#search", typed)
        assert texts(page, "#rows .id") == [f"n{SIZE - 1}"]
    page.select_option("#filter", "given")
    assert texts(page, "#rows .id") == [f"n{SIZE - 1}"]
    assert "outside the filter: 1 shown" in page.inner_text("#beyond")
    page.fill("#search", "n4")
    page.select_option("#filter", "new")
    assert texts(page, "#rows .id") == ["n4", *(f"n{row}" for row in range(LABELS, 50))]
    assert "1 shown, 5 hidden" in page.inner_text("#beyond")
    page.click("#beyond button")
    assert len(texts(page, "#rows .id")) == 11


@pytest.mark.parametrize("width", [1280, 320])
def test_a_double_click_leaves_the_panel_open(show, width):
    page = show(width=width)
    page.dblclick("#rows tr:nth-child(8) button")
    assert page.text_content("#details h3") == title(7)
    neighbour = texts(page, "#neighbours .id")[0]
    page.dblclick("#neighbours td button")
    assert page.text_content("#details h3 .id") == neighbour
    page.click("#reset")
    page.evaluate("update({ view: { zoom: 50, x: nodes.x[30], y: nodes.y[30] } })")
    page.evaluate("scrollBy(0, canvas.getBoundingClientRect().top - 330)")
    click_on(page, 30, click_count=2)
    assert page.text_content("#details h3") == title(30)


def test_back_and_next_keep_the_way_back(show):
    page = show()
    page.click("[data-list='nodes'] [data-step='1']")
    page.click("#rows tr:nth-child(3) button")
    page.click("#neighbours td button")
    second = page.text_content("#details h3")
    for step, expected in [
        (lambda: page.click("#back"), title(22)),
        (lambda: page.click("#back", force=True), title(22)),
        (lambda: page.click("#next"), second),
        (page.go_back, title(22)),
        (page.go_forward, second),
    ]:
        step()
        assert page.text_content("#details h3") == expected
    page.click("[data-list='nodes'] [data-step='1']")
    page.click("#close:text-is('Back to the list')")
    assert page.text_content(":focus") == title(22)
    assert in_view(page, ":focus")


def test_the_wheel_scrolls_the_page_over_the_drawing(show):
    page = show()
    page.click("#zoom-in")
    before = view(page)
    for turn in (100, -100):
        page.hover("#canvas")
        top = page.evaluate("scrollY")
        page.mouse.wheel(0, turn)
        page.wait_for_function(f"() => Math.abs(scrollY - {top + turn}) < 2")
    assert view(page) == before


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


def with_a_doubt():
    """Return results that doubt a label which the fit kept, for its least likely class."""
    results = good_results()
    doubts = results.lists["doubted_labels"].copy()
    at = doubts.index[~doubts["id"].isin(MARKUP)][-1]
    least = results.fit.probabilities[int(doubts["id"][at][1:])].argmin()
    doubts.loc[at, ["doubt", "alternative"]] = 0.99, results.fit.graph.classes[least]
    return with_lists(results, doubted_labels=doubts), doubts.loc[at]


def test_a_doubted_label_has_one_runner_up(show):
    results, doubt = with_a_doubt()
    page, runner_up = show(results), str(doubt["alternative"])
    assert texts(page, "#doubted_labels tr:last-child td")[2] == runner_up
    page.select_option("#filter", "doubted")
    assert f"n{WRONG}" in texts(page, "#rows .id")
    page.fill("#search", doubt["id"])
    assert texts(page, "#rows .wide .tag")[0] == runner_up
    assert texts(page, "#rows td")[4] == f"{doubt['given_label']} (doubted)"
    page.click("#rows button")
    assert "doubted at 99%" in page.text_content("#details .warning")
    assert re.findall(r"(?:runner-up is|and not) (\d)", page.inner_text("#details")) == [runner_up]


def test_confidence_has_one_scale(show):
    page = show(with_a_doubt()[0])
    page.select_option("#filter", "given")
    page.select_option("#order", "up")
    shown = []
    for _ in range(3):
        shown += [int(text.strip("<>%")) for text in texts(page, "#rows .number")]
        page.locator("[data-list='nodes'] [data-step='1']").dispatch_event("click")
    expected = 100 * np.sort(good_results().predictions["confidence"][:LABELS])
    assert shown == sorted(shown)
    assert shown == pytest.approx(expected, abs=1)


def test_the_legend_of_uncertainty_is_true(show):
    page, confidence = show(), good_results().predictions["confidence"][LABELS:]
    assert page.text_content("#caption").startswith("Paler nodes are less certain.")
    page.select_option("#colouring", "doubt")
    assert page.text_content("#caption").startswith("Darker nodes are less certain.")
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
    page.fill("#search", "000119")
    assert texts(page, "#rows td")[1:3] == ["not classified", "–"]
    page.click("#rows button")
    assert "Not classified" in page.text_content("#details")


def test_the_wheel_with_control_a_drag_a_pinch_and_a_tap(show):
    page = show(width=320)
    page.locator("#canvas").scroll_into_view_if_needed()
    box, (x, y) = page.locator("#canvas").bounding_box(), position(page, 30)
    page.mouse.move(box["x"] + x + 1, box["y"] + y + 1)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -500)
    page.keyboard.up("Control")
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
    assert page.text_content("#label_next .count") == "1–5 of 5"
    page.click("#doubted_labels td button")
    assert page.text_content("#details h3") == title(WRONG)
    linked = set(good_results().fit.attention(f"n{WRONG}")["neighbour"])
    assert set() < set(texts(page, "#neighbours td .aside")) <= linked


@pytest.mark.parametrize("width", [1280, 320])
def test_a_reconstruction_gives_its_noise_its_ties_and_their_reasons_by_keyboard(show, width):
    page, results = show(tie_results(), width), tie_results()
    ids = results.network.graph.ids
    assert re.match(
        r"Of 105 edges, expect \d+ .* false, .* missing", page.text_content("#headline")
    )
    assert in_view(page, "#headline")
    assert texts(page, "#statistics td")[:2] == ["ties", "105"]
    assert "95%" in page.text_content("#rates tbody")
    for name, ends, shared in ("missing_edges", [0, 1], ids[2:7]), ("doubted_edges", [2, 30], []):
        while not page.locator(f"#{name} .node:focus").count():
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert texts(page, ".pair .id") == ids[ends].tolist()
        assert in_view(page, ".pair")
        assert sorted(texts(page, "h4:has-text('Shared') + ul .id")) == list(shared)
        [total], chance = figures(page, ".total"), results.lists[name].iloc[0, 2]
        assert sum(figures(page, ".term")) == pytest.approx(total)
        assert 1 / (1 + np.exp(-total)) == pytest.approx(chance, abs=0.01)
        page.keyboard.press("Escape")
        assert page.text_content(":focus") == ids[ends[0]]
    page.select_option("#filter", "doubted")
    assert texts(page, "#rows .id") == ids[[2, 30]].tolist()
