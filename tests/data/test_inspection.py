"""`inspect` says what each column holds, and the command that it suggests runs."""

import shlex

import pandas as pd
from click.testing import CliRunner

import predecide as pre
from predecide.cli.main import main

CONTENT = """\
day,well,code,lead,depth,count,dry,flow
2024-01-01,A,007,<0.5,1.5,3,yes,1
2024-01-02,A,008,0.7,,4,no,2
2024-01-03,B,008,ND<0.5,2.5,9,no,2o
2024-01-04,B,009,0.9,2.75,9,no,4
"""


def test_kinds_blanks_and_non_detects(tmp_path):
    (tmp_path / "my wells.csv").write_text(CONTENT)
    found = pre.inspect(pre.File(tmp_path / "my wells.csv", where={"well": ["A", "B"]}, rows=(2, None)))
    table = found.to_frame()
    assert table.kind.tolist() == ["dates", "text", "codes", "numbers", "numbers", "whole numbers", "yes/no", "unclear"]
    assert (table.blanks[4], table.non_detects[3]) == (1, 2)
    assert 'row 4: "2o"' in found.to_dict()["columns"][7]["problem"]
    assert CliRunner().invoke(main, shlex.split(found.command)[1:]).exit_code == 0


def test_a_data_frame():
    found = pre.inspect(pd.DataFrame({"x": [1.5, None], "ok": [True, False], "g": ["a", "b"]}))
    assert [(each.kind, each.blanks) for each in found.summaries] == [("numbers", 1), ("yes/no", 0), ("text", 0)]
