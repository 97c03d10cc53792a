from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest

import bgat_pyro as bp

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def complaints(notebook):
    outputs = (output for cell in code_cells(notebook) for output in cell.outputs)
    return [each for each in outputs if each.output_type == "error" or each.get("name") == "stderr"]


def test_the_notebooks_are_numbered_in_order():
    assert [int(path.name[:2]) for path in NOTEBOOKS] == list(range(1, len(NOTEBOOKS) + 1)) != []


@each_notebook
def test_a_notebook_is_stored_with_the_outputs_of_one_clean_run(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert complaints(notebook) == []


@each_notebook
@pytest.mark.filterwarnings("default")
def test_a_notebook_runs(path, tmp_path, request, monkeypatch):
    cells = [cell.source for cell in code_cells(nbformat.read(path, as_version=4))]
    if any("BGAT_PYRO_DATA" in cell for cell in cells):
        monkeypatch.setenv("BGAT_PYRO_DATA", str(request.getfixturevalue("data_dir")))
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    exec("\n".join(cells), names := {"__name__": "__main__", "display": repr})
    plt.close("all")
    assert any(isinstance(value, bp.Graph) for value in names.values())
