"""The parts of the site that are not ordinary pages. `make docs` checks that the reference has each public name."""

import re

import nbclient
import nbformat

from tests.docs.tables import COMMANDS, ROOT


def test_the_reference_has_each_command():
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert sorted(re.findall(r"<!-- table: options (\S+) -->", page)) == sorted(COMMANDS)


def test_the_tour_runs_and_shows_its_figures(tmp_path):
    tour = nbformat.read(ROOT / "docs/tour.ipynb", as_version=4)
    cells = [cell for cell in tour.cells if cell.cell_type == "code"]
    assert all(cell.outputs for cell in cells), "the site shows the stored outputs"
    (training,) = (cell for cell in cells if "seeds=5" in cell.source)
    training.source = training.source.replace("seeds=5", "seeds=2, iterations=1, episodes=4, workers=1")

    nbclient.execute(tour, cwd=tmp_path, timeout=600)

    assert [output.output_type for output in training.outputs] == ["stream"], "a job shows nothing itself"
    shown = [
        output.data.get("text/html", "") for cell in cells for output in cell.outputs if "data" in output
    ]
    assert sum(html.startswith("<img") for html in shown) == 2
