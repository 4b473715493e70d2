"""Each way of saving a table gives its numbers, or an error that names the cause. Size makes no difference."""

import io
import sys

import numpy as np
import openpyxl
import polars as pl
import pytest

import predecide as pre
from predecide.data.files import blocks, text
from predecide.data.tables import column_names, columns_of

CLEAN = "site,size\nA,1.5\nB,2.25\nA,4\n"
SIZES = [1.5, 2.25, 4]


@pytest.fixture(params=["small", "large"])
def saved(request, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(text, "SMALL", 0)
        monkeypatch.setattr(text, "TAIL", 16)
        monkeypatch.setattr(blocks, "BLOCK", 64)

    def save(content, **options):
        (tmp_path / "t[1].csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return pre.File(tmp_path / "t[1].csv", **options)

    return save


def numbers(file, name="size"):
    return columns_of(file, [name])[name].numbers().tolist()


SAME = {
    "clean": CLEAN,
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n") + "\r\n\r\n",
    "mixed line ends": CLEAN.replace("\n", "\r", 2),
    "UTF-16": CLEAN.encode("utf-16"),
    "bars": CLEAN.replace(",", "|"),
    "quotes": '"site","size"\n"A, ""x""",1.5\n"B\nand\nmore",2.25\n"A","4"\n',
    "inch marks": CLEAN.replace("A", '5" pipe'),
    "spaces after commas": 'site, size\nA, "1.5"\nB, 2.25\nA, 4\n',
    "a title that is the name": "Size\n" + CLEAN,
    "the same from a spreadsheet": "size,\nid,Size\n7,1.5\n8,2.25\n9,4\n",
    "full-width digits": CLEAN.replace("2.25", "２．２５"),
    "a title with quotes": '"Best" report\n"of\nall"\n' + CLEAN,
    "details that hold the name": "Measure,size\nWeek,12\n\n" + CLEAN,
    "comments": "# site,size\n" + CLEAN.replace("B,", "# recalibrated\nB,"),
    "a commented header": "# size,site\n1.5,A\n2.25,B\n4,A\n",
    "units": CLEAN.replace("size\n", "size\n,mm\n"),
    "a footer": CLEAN + "\nSource: us\n",
    "a footer that splits like a row": CLEAN + "Source: our lab, 2024\n",
    "blank rows": CLEAN.replace("B,", ",\n\nB,"),
    "a separator after each row of data": "site,size\nA,1.5,\nB,2.25,\nA,4,\n",
    "one column with decimal commas": "size\n1,5\n2,25\n4\n",
    "exponents": "site;size\nA;1,5E+0\nB;225e-2\nA;4\n",
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_numbers(form, saved):
    assert numbers(saved(SAME[form])) == SIZES


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "1,717,066"], {}, [1234, 1717066]),
        (["1,234", "9,8"], {}, [1.234, 9.8]),
        (["1.234", "0,125"], {}, [1234, 0.125]),
        (["1\xa0234,5", "−2"], {}, [1234.5, -2]),
        (["1'234.5", "12,34,567"], {}, [1234.5, 1234567]),
        (["1.234", "987"], {"decimal": ","}, [1234, 987]),
        (["1.234", "987"], {"decimal": "."}, [1.234, 987]),
        (["-999.0", "-", "N/A", "2"], {"missing": [-999, "-"]}, [np.nan] * 3 + [2]),
    ],
)
def test_numbers_as_they_are_written(cells, options, expected, saved):
    np.testing.assert_array_equal(numbers(saved("id;size\n" + "".join(f"a;{c}\n" for c in cells), **options)), expected)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + "B,1,5\n", {}, "Row 5 has 3 fields"),
        ("site,size,note\nA,1.5,\n2,x\nB,1,5,\n", {}, "Row 3 has 2 fields"),
        ("site,size,note\nA,1.5,\nA,2,\nB,1,5,\n", {}, "Row 4 has 4 fields"),
        ('size,note\n1,"big\n2,x\n3,"small\n4,x\n', {}, "Row 2 has a stray"),
        ('size,note\n1,x\n2,"big\n3,x\n', {}, "Row 3 has a stray"),
        ("Title\n\n" + CLEAN + "B,1_000\n", {}, 'row 7: "1_000" is not a number'),
        (CLEAN.replace("1.5", "lost"), {}, 'row 2: "lost" is not a number'),
        ("id;size\na;1.5\nb;2,5\nc;3.5\n", {}, "row 3.*another decimal mark"),
        ("id;size\na;1.234\nb;987\n", {}, "--decimal"),
        (CLEAN, {"decimal": ","}, "not a number"),
        ("size,Size ,size\n1,2,3\n", {}, "@1, @3"),
        (CLEAN + "Total,7.75\n", {}, "row 5.*total"),
        (CLEAN + "Total,7.75\n", {"where": "site!=B"}, "row 5.*total"),
        (CLEAN + ",7.75\n", {}, "row 5.*total"),
        (CLEAN + "Mean,2.58\n", {}, "row 5.*average"),
        (CLEAN + "A total,7.75\nC,1\nC,2\n", {}, "row 5.*total"),
        (CLEAN + "\nsite,day,size\n" + "A,1,2\n" * 9, {}, "Row 6 has 3"),
        (CLEAN, {"where": "site=a"}, 'no row has "a"'),
        (CLEAN, {"where": "site!=a"}, 'no row has "a"'),
        (CLEAN, {"where": "size"}, "--where takes"),
        (CLEAN, {"where": "site~*"}, "regular expression"),
        (CLEAN, {"where": "site~C"}, "No row meets"),
        (CLEAN, {"sheet": 1}, "no effect"),
        (CLEAN, {"sep": "ab"}, "one character"),
        (CLEAN, {"encoding": "latin-99"}, "no encoding"),
        (CLEAN.replace("B", "Süd").encode("cp1252"), {"encoding": "utf-8"}, "--encoding"),
        (CLEAN, {"header": 9}, "--header"),
        (CLEAN, {"rows": "4..2"}, "--rows"),
        ("site,length\nA,1\n", {}, "columns are: site, length"),
        ("size,\nid,length\n1,2\n2,3\n", {}, "columns are: id, length"),
        ("what,value\nmass,1\nsize,2\nmass,3\n", {}, "columns are: what, value"),
        (CLEAN.replace("1.5", "(lost)"), {}, "row 2"),
        (CLEAN + "Count,3\n", {}, "row 5.*count"),
        (CLEAN + "B,<2\n", {}, "row 5.*non-detect"),
        (CLEAN + "B", {}, "Row 5 has 1 field,"),
        ("site,size\n", {}, "no rows"),
        ("", {}, "empty"),
    ],
)
def test_refusals(content, options, message, saved):
    with pytest.raises(pre.InputError, match=message):
        numbers(saved(content, **options))


@pytest.mark.parametrize("cell", ["1.5x", "0x10", "1e", "1 2", "1_0", "1.2.3", "-"])
def test_late_text_is_an_error(cell, saved):
    with pytest.raises(pre.InputError, match=r"row 602: .* is not a number"):
        numbers(saved("site,size\n" + "A,1.5\n" * 600 + f"A,{cell}\n"))


def test_late_surprises_among_plain_numbers(saved):
    columns = columns_of(saved("code,size\n" + "7,1.5\n" * 600 + "007,NA\n7, \n7, 2 \n"), ["code", "size"])
    assert columns["code"].labels().keys == ["007", "7"]
    np.testing.assert_array_equal(columns["size"].numbers()[-3:], [np.nan, np.nan, 2])


def test_na_is_a_blank_among_numbers_and_a_label_beside_them(saved):
    columns = columns_of(saved("code,size\nNA,1.5\n1,NA\n1,\n,2\n", where="code!="), ["code", "size"])
    assert columns["code"].labels().keys == ["1", "NA"]
    np.testing.assert_array_equal(columns["size"].numbers(), [1.5, np.nan, np.nan])
    assert columns_of(saved("code\nNA\n1\n"), ["code"])["code"].labels().keys == ["1", "NA"]


@pytest.mark.parametrize("names", [["size"], ["size", "site", "note"]])
@pytest.mark.parametrize("row", ["B,1,5,", "B,1,5,x", "B,1", "B,1,x\rB,2", 'B,1,"x\nB,2,x\nB,3,"y', 'B,1,"x'])
def test_a_late_broken_row_whichever_columns_are_read(row, names, saved):
    with pytest.raises(pre.InputError, match=r"Row 60[23] has"):
        columns_of(saved("site,size,note\n" + "A,1.5,x\n" * 600 + row + "\nA,2,x\n"), names)


@pytest.mark.parametrize("form", ["clean", "CRLF", "mixed line ends", "quotes", "inch marks", "blank rows", "a footer"])
def test_the_same_numbers_when_every_column_is_read(form, saved):
    assert columns_of(saved(SAME[form]), ["site", "size"])["size"].numbers().tolist() == SIZES


def test_a_sum_or_a_label_alone_is_no_total(saved):
    assert numbers(saved("site,size\nA,1\nB,2\nC,3\n")) == [1, 2, 3]
    assert numbers(saved("firm,size\nShell,1\nBP,2\nTotal,4\n")) == [1, 2, 4]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"where": "site=A"}, [1.5, 4]),
        ({"where": ["SITE = A", "SITE=B"]}, SIZES),
        ({"where": ["site!=Total", "size!=4.0"]}, [1.5, 2.25]),
        ({"where": "@1~[B-Z]"}, [2.25]),
        ({"where": "site!~[BT].*"}, [1.5, 4]),
        ({"rows": (3, 4)}, [2.25, 4]),
    ],
)
def test_choosing_rows(options, expected, saved):
    assert numbers(saved(CLEAN + "Total,7.75\n", **options)) == expected


def test_a_file_without_names(saved):
    body = CLEAN.removeprefix("site,size\n")
    assert numbers(saved(body, header=0), "@2") == numbers(saved(CLEAN), "@2") == SIZES
    with pytest.raises(pre.InputError, match="--header 0"):
        numbers(saved(body), "@2")


def test_success(saved):
    content = "id,fail\n1,fail\n2,ok\n3,\n4, FAIL\n"
    flags = columns_of(saved(content, success="fail"), ["fail"])["fail"].flags()
    np.testing.assert_array_equal(flags, [1, 0, np.nan, 1])
    for options in ({}, {"success": "failed"}):
        with pytest.raises(pre.InputError, match="--success"):
            pre.Binomial().fit("fail", data=saved(content, **options))


def test_labels_that_look_the_same(saved):
    file = saved("site,size\nSüd 1,1\nSu\u0308d 1,2\n Süd\xa01 ,3\n")
    assert columns_of(file, ["site"])["site"].labels().keys == ["Süd 1"]


def test_standard_input_can_be_read_again(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    file = pre.File("-")
    assert (column_names(file), numbers(file), numbers(file)) == (["site", "size"], SIZES, SIZES)


def workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in [["site", "size"], *rows]:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(path / "t.xlsx")
    return path / "t.xlsx"


def test_several_sheets(tmp_path):
    path = workbook(tmp_path, May=[["A", 1], ["A", 2]], June=[["A", 3.5], ["A", "4,5"]])
    with pytest.raises(pre.InputError, match=r"May, June.*--sheet"):
        numbers(pre.File(path))
    assert numbers(pre.File(path, sheet=2)) == [1, 2]
    assert numbers(pre.File(path, sheet="june", decimal=",")) == [3.5, 4.5]


@pytest.mark.parametrize("cell", ["#DIV/0!", "=B2*2"])
def test_errors_and_uncalculated_formulas_are_not_blanks(cell, tmp_path):
    with pytest.raises(pre.InputError, match=r"row 3.*not a number"):
        numbers(pre.File(workbook(tmp_path, Data=[["A", 1], ["A", cell]])))


def test_a_merged_label_covers_its_rows(tmp_path):
    path = workbook(tmp_path, merge="A2:A3", Data=[["A", 1], [None, 2], ["B", 4]])
    assert numbers(pre.File(path, where="site=A")) == [1, 2]


def test_parquet_takes_the_options(tmp_path):
    pl.DataFrame({"Dose": [1.0, 1.0, 2.0], "size": [3, -9, 5]}).write_parquet(tmp_path / "t")
    np.testing.assert_array_equal(numbers(pre.File(tmp_path / "t", where="dose=1", missing=-9)), [3, np.nan])


def test_in_a_lone_column_a_value_may_equal_the_name(saved):
    file = saved("fail\nok\nfail\nok\nfail\n", success="fail")
    assert columns_of(file, ["fail"])["fail"].flags().tolist() == [0, 1, 0, 1]


def test_a_code_keeps_the_zeros_that_it_is_shown_with(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path, Data=[[7, 1], [7, 2.5]]))
    book["Data"]["A2"].number_format = book["Data"]["B3"].number_format = "000"
    book.save(path)
    site, size = columns_of(pre.File(path), ["site", "size"]).values()
    assert (site.labels().keys, size.numbers().tolist()) == (["007", "7"], [1, 2.5])
