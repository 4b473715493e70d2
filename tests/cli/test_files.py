"""Files as people save them give the clean file's answer, or a message that names the cause."""

import csv
import io

import openpyxl
import polars as pl
import pytest
from pytest import approx
from run_command import answer, refusal, run

import predecide as pre

SIZES = [9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.7, 10.6]
CLEAN = "site,size\n" + "".join(f"Düsseldorf Süd,{size}\n" for size in SIZES)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "semicolons and decimal commas": GERMAN.encode(),
    "the same from Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "title rows": ("Inspection report\nWeek 12,\n\n" + CLEAN).encode(),
    "blank rows": (CLEAN.replace("10.4\n", "10.4\n\n,\n") + ",\n\n").encode(),
    "header in capitals": CLEAN.replace("site,size", "Site , SIZE ").encode(),
    "no last newline": CLEAN.rstrip().encode(),
}


def is_the_clean_answer(path):
    found = answer("predict {} size --model normal --by site", path)
    assert (found["groups"], found["n"]) == (["Düsseldorf Süd"], [8])
    return found["high"] == approx([11.3415655102])


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(form, tmp_path):
    (tmp_path / "sizes.csv").write_bytes(FORMS[form])
    assert is_the_clean_answer(tmp_path / "sizes.csv")


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [["Inspection report"], [], ["site", "size"], *(["Düsseldorf Süd", size] for size in SIZES)]:
        sheet.append(row)
    book.save(tmp_path / "sizes.xlsx")
    assert is_the_clean_answer(tmp_path / "sizes.xlsx")


def test_parquet_and_paths_in_python(tmp_path):
    pl.DataFrame({"site": "Düsseldorf Süd", "size": SIZES}).write_parquet(tmp_path / "sizes.parquet")
    assert is_the_clean_answer(tmp_path / "sizes.parquet")
    (tmp_path / "sizes.csv").write_text(GERMAN, encoding="utf-8")
    assert pre.Normal().fit("size", data=tmp_path / "sizes.csv").predict().median() == approx(10.15)


def test_labels_stay_text(tmp_path):
    rows = [f"{label},{size}" for label in ("007", "7", "NA") for size in (1, 2, 4)]
    (tmp_path / "codes.csv").write_text("\n".join(["code,size", *rows]))
    assert answer("predict {} size --model normal --by code", tmp_path / "codes.csv")["groups"] == ["007", "7", "NA"]


def test_a_late_fraction_is_not_rounded(tmp_path):
    (tmp_path / "late.csv").write_text("size\n" + "1\n3\n" * 20_000 + "2.5\n")
    found = answer("predict {} size --model normal", tmp_path / "late.csv")
    assert found["median"] == approx(80_002.5 / 40_001, rel=1e-10)


def test_what_is_ambiguous_is_asked_about(tmp_path):
    (tmp_path / "marks.csv").write_text("id;size\n1;1,234\n2;2,345\n3;3,456\n")
    assert "--decimal" in refusal("predict {} size --model normal", tmp_path / "marks.csv")
    assert answer("predict {} size --model normal --decimal ,", tmp_path / "marks.csv")["median"] == approx(2.345)
    (tmp_path / "sizes.csv").write_text(CLEAN + "Total,81.2\n", encoding="utf-8")
    assert "total" in refusal("predict {} size --model normal", tmp_path / "sizes.csv").lower()


@pytest.mark.parametrize(
    ("name", "column", "n", "mean"),
    [
        ("daily_pageviews.csv", "Pageviews", 850, 2766084.002),
        ("tire_survival.csv", "Survival", 34, 0.999706),
        ("airline_incidents.csv", "incidents_85_99", 56, 7.178571),
    ],
)
def test_real_files(name, column, n, mean, real_data):
    found = answer(f"predict {{}} {column} --model normal", real_data / name)
    assert (found["n"], found["median"]) == (n, approx(mean))


def test_yes_and_no(real_data):
    found = answer("predict {} sch.wide --model binomial --above 0", real_data / "school_survey.csv")
    assert found["probability"] == approx(152.5 / 201)


def test_labels_do_not_become_formulas(tmp_path):
    (tmp_path / "odd.csv").write_text("site,size\n" + "".join(f"=1+1,{size}\n" for size in SIZES))
    done = run("predict {} size --model normal --by site --format csv", tmp_path / "odd.csv")
    label = list(csv.reader(io.StringIO(done.stdout)))[1][0]
    assert "1+1" in label and not label.startswith("=")
