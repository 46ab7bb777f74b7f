import pandas as pd
import pytest

from coop_studies.report import Report
from coop_studies.tables import write_csv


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
