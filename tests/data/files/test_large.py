"""Large files, and data sets of several files. The limits are lowered, so that small files stand for large ones."""

import itertools

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from engine_suite import FITS, STRUCTURES, TABLE, assert_same_sample

import predecide as pre
from predecide.cli.main import main
from predecide.data import limits
from predecide.data.tables import columns_of

FRAME = pl.from_pandas(TABLE)


@pytest.fixture
def large(monkeypatch):
    def lower():
        for name, value in {"LARGE_BYTES": 10, "LARGE_ROWS": 10, "PART": 700}.items():
            monkeypatch.setattr(limits, name, value)

    return lower


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    FRAME.write_csv(folder / "t.csv")
    FRAME.write_parquet(folder / "t.parquet")
    return folder


def written(path, cells, header="g,x"):
    """Rows enough to be scanned, of which some are replaced. They are counted as in the file."""
    lines = [header, *(f"{'ab'[row % 2]},{row % 7}.25" for row in range(20_000))]
    for number, line in cells.items():
        lines[number - 1] = line
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("case", FITS)
def test_parts_add_up_to_the_whole(folder, large, case, name):
    model, column, options = FITS[case]
    whole = model.fit(column, data=folder / name, **options)
    large()
    found = model.fit(column, data=folder / name, **options)
    assert_same_sample(found, whole, rtol=1e-8)  # near 10⁹, each part's mean is rounded to 1e-7 of the sd
    assert whole.sample.batches and not found.sample.batches


@pytest.mark.parametrize("case", STRUCTURES)
def test_every_structure_answers_from_parts(folder, large, monkeypatch, case):
    whole = STRUCTURES[case](folder / "t.csv")
    large()
    monkeypatch.setattr(limits, "MOST_OF_FILE", len(TABLE) // 2)
    np.testing.assert_allclose(STRUCTURES[case](folder / "t.csv"), whole, rtol=1e-4, atol=1e-4)


def test_a_category_may_first_come_in_a_later_part(tmp_path, large):
    FRAME.sort("answer", "lot").write_csv(path := tmp_path / "t.csv")
    model = pre.Regression("y ~ x * answer + C(lot)")
    large()
    found, expected = model.fit(path), model.fit(TABLE)
    assert found.coefficients == pytest.approx(expected.coefficients, rel=1e-9)
    assert (found.n, found.missing) == (expected.n, expected.missing)


def test_a_bad_cell_is_named_by_its_row_in_the_file(tmp_path, large):
    large()
    with pytest.raises(pre.InputError, match='Column "x", row 15000: "oops" is not a number'):
        pre.Normal().fit("x", data=written(tmp_path / "t.csv", {15_000: "a,oops"}))
    with pytest.raises(pre.InputError, match='Column "x", row 15000: -1 is not allowed'):
        pre.LogNormal().fit("x", data=written(tmp_path / "t.csv", {15_000: "a,-1"}))
    for by, (line, fields) in itertools.product([None, "g"], {"a,1,5": 3, "1": 1}.items()):
        with pytest.raises(pre.InputError, match=f"Row 15000 has {fields} field"):
            pre.Normal().fit("x", data=written(tmp_path / "t.csv", {15_000: line}), by=by)


@pytest.mark.parametrize(("line", "missing"), [("a,n/a", 1), ("a,", 1), ("", 0)])
@pytest.mark.parametrize("by", [None, "g"], ids=["one column", "every column"])
def test_no_row_is_lost_or_doubled_when_the_quick_reading_ends(tmp_path, large, line, missing, by):
    large()
    fit = pre.Normal().fit("x", data=written(tmp_path / "t.csv", {15_000: line}), by=by)
    expected = np.delete(np.arange(20_000) % 7 + 0.25, 14_998)
    assert (np.sum(fit.n), np.sum(fit.missing)) == (19_999, missing)
    assert np.sum(fit.n * fit.posterior("mean").median()) == pytest.approx(expected.sum(), rel=1e-12)


def test_a_total_is_noticed(tmp_path, large):
    large()
    total = np.sum(np.arange(19_999) % 7 + 0.25)
    with pytest.raises(pre.InputError, match="row 20001: it is a total"):
        pre.Normal().fit("x", data=written(tmp_path / "t.csv", {20_001: f"Total,{total}"}))
    assert pre.Normal().fit("x", data=written(tmp_path / "t.csv", {20_001: "Total,2.5"})).n == 20_000


def test_an_outcome_that_most_parts_lack_is_no_slip(tmp_path, large):
    large()
    path = written(tmp_path / "t.csv", {9_000: "won,1"})
    assert pre.Binomial().fit("g", data=pre.File(path, success="won")).sample.summary.events == 1
    with pytest.raises(pre.InputError, match='no row has "wno"'):
        pre.Binomial().fit("g", data=pre.File(path, success="wno"))


def test_a_few_rows_of_a_large_file_are_kept_for_the_checks(tmp_path, large):
    large()
    path = written(tmp_path / "t.csv", {10: "c,1", 9_000: "c,2", 19_000: "c,4"})
    (rows,) = pre.Normal().fit("x", data=pre.File(path, where="g=c")).sample.batches
    assert rows.origins["values"].lines.tolist() == [10, 9_000, 19_000]


def test_work_that_needs_every_row_is_refused(folder, large, monkeypatch):
    large()
    monkeypatch.setattr(limits, "MOST_OF_FILE", 1_000)
    monkeypatch.setattr(limits, "MOST_DISTINCT", 1_000)
    with pytest.raises(pre.InputError, match=r"more than 1,000.* --model"):
        pre.Weibull().fit("time (h)", data=folder / "t.parquet")
    with pytest.raises(pre.InputError, match=r"more than 1,000.* --model"):
        columns_of(pre.File(folder / "t.csv"), ["x"])


def test_a_folder_or_a_pattern_stands_for_its_parquet_files(tmp_path):
    FRAME.select("lot", "y").write_parquet(tmp_path / "set", partition_by="lot")
    (tmp_path / "set" / "_SUCCESS").touch()
    for path in sorted((tmp_path / "set").rglob("*.parquet")):
        pl.read_parquet(path, hive_partitioning=False).select("y").write_parquet(path)
    expected = TABLE.groupby("lot")["y"].mean().tolist()
    for path in (tmp_path / "set", tmp_path / "set" / "*", tmp_path / "**" / "*.parquet"):
        fit = pre.Normal().fit("y", data=path, by="lot")
        assert fit.posterior("mean").median() == pytest.approx(expected, rel=1e-12)
    assert pre.Normal().fit("y", data=tmp_path / "set" / "lot=[01]", by="lot").groups == [0, 1]


def test_a_data_set_that_is_not_all_alike_is_refused(tmp_path):
    with pytest.raises(pre.InputError, match="the folder has no files"):
        pre.Normal().fit("y", data=tmp_path)
    with pytest.raises(pre.InputError, match="no file matches it"):
        pre.Normal().fit("y", data=tmp_path / "*.parquet")
    FRAME.select("y").write_parquet(tmp_path / "a.parquet")
    FRAME.select("x").write_parquet(tmp_path / "b.parquet")
    with pytest.raises(pre.InputError, match="Cannot read"):
        pre.Normal().fit("y", data=tmp_path)
    FRAME.write_csv(tmp_path / "c.csv")
    with pytest.raises(pre.InputError, match=r'c\.csv" is not Parquet'):
        pre.Normal().fit("y", data=tmp_path)


def test_the_default_model_streams_a_file_of_any_length(folder, large, monkeypatch):
    arguments = ["predict", str(folder / "t.parquet"), "time (h)", "--by", "lot"]
    whole = CliRunner().invoke(main, arguments)
    large()
    assert "LogNormal" in whole.output
    assert CliRunner().invoke(main, arguments).output == whole.output
    monkeypatch.setattr(limits, "MOST_OF_FILE", 1_000)
    assert CliRunner().invoke(main, arguments).output == whole.output


@pytest.mark.parametrize("formula", ["y ~ poly(x, 4)", "y ~ poly(x, 2) + (1 | trials)"])
def test_polynomials_and_random_intercepts_stream(folder, large, monkeypatch, formula):
    model = pre.Regression(formula, family=pre.Normal())
    whole = model.fit(folder / "t.parquet", by="lot")
    large()
    monkeypatch.setattr(limits, "MOST_OF_FILE", 1_000)
    streamed = model.fit(folder / "t.parquet", by="lot")
    assert str(streamed) == str(whole)
    assert not streamed.sample.batches
