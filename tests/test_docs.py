"""The manual's examples run, print what it shows, and link to places that exist."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bgat_pyro as bp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A Python block, and the output shown straight after it, if any.
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\n\n```\n(.*?)```)?", re.DOTALL)
NUMBER = re.compile(r"\d\.\d+")


def text(path):
    return path.read_text(encoding="utf-8")


def shape(output):
    """Decimals differ slightly between processors, so they are left out of the comparison."""
    return " ".join(NUMBER.sub("#", output).split())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(text(page))], ids=lambda page: page.stem
)
@pytest.mark.filterwarnings("default")
def test_a_pages_examples_run_and_print_what_it_shows(page, tmp_path, monkeypatch, capsys):
    examples = EXAMPLE.findall(text(page))
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec("".join(code for code, _ in examples), {"__name__": "__main__"})
    plt.close("all")
    printed = capsys.readouterr().out
    for _, shown in examples:
        assert shape(shown) in shape(printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings]
            assert anchor in anchors, name


def test_every_public_name_and_every_page_is_listed():
    assert [n for n in bp.__all__ if not re.search(rf"`{n}\b", text(ROOT / "docs/api.md"))] == []
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text(PAGES[0])] == []


def modules_with_examples():
    for folder, package in (
        ("bgat_pyro", ()),
        ("models", ("bgat_pyro",)),
        ("inference", ("bgat_pyro",)),
    ):
        for path in sorted((ROOT / folder).rglob("*.py")):
            if ">>> " in text(path):
                yield ".".join([*package, *path.relative_to(ROOT).with_suffix("").parts])


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted
    assert not failed
