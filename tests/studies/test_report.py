import warnings

import pandas as pd
import pytest

from coop_studies.reporting.plots import literal, panels
from coop_studies.reporting.report import Report
from coop_studies.reporting.tables import write_csv


def test_a_latex_table_ends_with_the_report_s_units(tmp_path):
    with Report(tmp_path, "Title", units="Returns are per step.") as report:
        report.table([{"Method": "team", "Return": 1}], latex="means")
    lines = (tmp_path / "means.tex").read_text().splitlines()
    assert lines[-3:] == [r"\bottomrule", r"\multicolumn{2}{l}{Returns are per step.} \\", r"\end{tabular}"]


def test_users_text_stays_text_in_a_page(tmp_path):
    with Report(tmp_path, "<b>x</b>") as report:
        report.table([{"<b>": '"><b>'}])
        report.text("<b>")
    assert "<b>" not in (tmp_path / "report.html").read_text()


def test_a_report_that_fails_midway_leaves_no_page(tmp_path):
    with pytest.raises(KeyError), Report(tmp_path, "x"):
        raise KeyError
    assert list(tmp_path.iterdir()) == []


def test_users_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", pd.DataFrame({"=name": ["=1+1", "@x", "plain"], "value": [-1.5, 2, 3]}))
    assert (tmp_path / "a.csv").read_text() == "'=name,value\n'=1+1,-1.5\n'@x,2.0\nplain,3.0\n"


def test_every_name_is_in_its_legend_and_can_be_told_from_the_others(tmp_path):
    names = ["_control", "小白", "小黒", "$x^$", "\U000f0001"]  # no font has the last
    with warnings.catch_warnings(action="error"), Report(tmp_path, "x") as report:
        figure, (ax,) = panels(1, 1)
        for name in names:
            ax.plot([0, 1], label=literal(name))
        shown = [text.get_text() for text in ax.legend().get_texts()]
        report.figure("names", figure, "Names.", vector=True)
    assert len(set(shown)) == len(names)
    assert shown[0].endswith("_control")
    assert "&lt;U+F0001&gt; is \U000f0001" in (tmp_path / "report.html").read_text()


def test_a_run_s_caption_names_what_an_early_stage_changes():
    from coop_envs.learning.plan import Plan
    from coop_envs.running.recipes import resolve
    from coop_studies.reporting.run_report import _curves_caption

    assert "the easy stage, with dirt_limit=" in _curves_caption(Plan(*resolve("cleanup", {})))
