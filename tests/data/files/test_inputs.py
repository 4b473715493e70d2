"""What users bring: files that are easy to misread or to refuse, and pickling.

The data are made up. An awkward input must give the answer of its tidy twin, or that of a closed form in SciPy.
"""

import base64
import datetime as dt
import gzip
import math
import multiprocessing
import pickle
import re
import zipfile
import zlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from run_command import answer, refusal, run
from scipy import stats

import predecide as pre
from predecide import losses
from predecide.data.tables import columns_of

SIZES = [9.8, 10.4, 10.1, 9.5, 10.9, 10.2, 9.7, 10.6]
HOURS, FAILED = [150, 340, 410, 560, 720, 800, 800, 950], [1, 1, 0, 1, 1, 0, 0, 1]


def write(path, *rows):
    lines = (row if isinstance(row, str) else ",".join(map(str, row)) for row in rows)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def workbook(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def figures(fit):
    return np.ravel([fit.predict().median(), *fit.prediction_interval()])


def reported(found):
    return np.ravel([found["median"], found["low"], found["high"]])


def t_figures(values, m=1):
    """The median and 95% limits of the mean of the next m normal values."""
    n, mean = len(values), np.mean(values)
    return [mean, *stats.t.interval(0.95, n - 1, mean, np.std(values, ddof=1) * math.sqrt(1 / m + 1 / n))]


def printed(line, *paths):
    done = run(line, *paths)
    assert done.returncode == 0, done.stderr
    return done.stdout


def labelled(text, label):
    """The line of a printout that has this label, with any indented lines under it."""
    return re.search(rf"^{label} +(.*(?:\n +\S.*)*)", text, re.MULTILINE).group(1)


# Once read wrong in silence


def test_qualifier_codes(tmp_path):
    flags = ["", "<", "U", "UJ", "ND", ">", "J", "E", "=", ""]
    values = [12, 1, 2, 1.5, 3, 900, 4.5, 310, 85, 33]
    low = [12, 0, 0, 0, 0, 900, 4.5, 310, 85, 33]
    high = [12, 1, 2, 1.5, 3, math.inf, 4.5, 310, 85, 33]
    path = write(tmp_path / "lab.csv", "remark,result", *zip(flags, values, strict=True))
    fit = pre.LogNormal().fit("result", data=pre.File(path, qualifier="remark"))
    assert fit.censoring == {"exact": 5, "running": 1, "below": 4, "within": 0}
    assert figures(fit) == approx(figures(pre.LogNormal().fit(low, upper=high)), rel=1e-5)
    write(path, "remark,result", *zip(flags, values, strict=True), "QX,40")
    with pytest.raises(pre.InputError, match="QX"):
        pre.LogNormal().fit("result", data=pre.File(path, qualifier="remark"))


def test_a_column_of_signs_that_was_not_named(tmp_path):
    signs, values = ["", "<", "", "<", "", "", "<", ""], [2.6, 2, 3.1, 2, 5.8, 2.2, 2, 4.4]
    path = write(tmp_path / "lab.csv", "remark,nitrate", *zip(signs, values, strict=True))
    line = "predict {} nitrate --model lognormal"
    stop = refusal(line, path)
    assert "--qualifier remark" in stop and "--qualifier none" in stop
    censored = pre.LogNormal().fit(values, below_limit=[sign == "<" for sign in signs])
    assert reported(answer(line + " --qualifier remark", path)) == approx(figures(censored), rel=1e-5)
    assert reported(answer(line + " --qualifier none", path)) == approx(np.exp(t_figures(np.log(values))))
    assert "--qualifier remark" in labelled(printed("inspect {}", path), "Try")


def test_censored_is_no_longer_an_option(tmp_path):
    path = write(tmp_path / "lab.csv", "lead,Censored", "2,TRUE", "3.6,FALSE", "2,TRUE", "2.7,FALSE", "5.9,FALSE")
    stop = refusal("predict {} lead --censored Censored --model lognormal", path)
    assert "--running" in stop and "--below-limit" in stop


def test_units_that_vary_within_a_group(tmp_path):
    east = [(1.2, "mg/L"), (900, "ug/l"), (1.5, "mg/l"), (1.1, "mg/L"), (1400, "ug/l"), (0.8, "mg/L")]
    west = [(31, "ug/l"), (0.044, "mg/L"), (28, "ug/l"), (39, "ug/L")]
    rows = [("east", *row) for row in east] + [("west", *row) for row in west]
    path = write(tmp_path / "wells.csv", "well,result,Units", *rows)
    line = "predict {} result --by well --model normal"
    stop = refusal(line, path)
    assert "Units" in stop and "--units" in stop
    tidy = np.transpose([t_figures([1.2, 0.9, 1.5, 1.1, 1.4, 0.8]), t_figures([31, 44, 28, 39])])
    assert reported(answer(line + " --units Units", path)) == approx(tidy.ravel())
    write(path, "result,Units", *zip(SIZES, ["mg/L", "mg/l"] * 4, strict=True))
    assert figures(pre.Normal().fit("result", data=path)) == approx(t_figures(SIZES))


PARTS = [(f"P{number}", size) for number, size in enumerate(SIZES, 1)]
SUMMARIES = {
    "mean and sd below": [*PARTS, ("Mean", 10.15), ("SD", 0.475)],
    "n, median, min and max below": [*PARTS, ("n", 8), ("Median", 10.15), ("Min", 9.5), ("Max", 10.9)],
    "total and max below": [*PARTS, ("Total", 81.2), ("Max", 10.9)],
    "mean and sd above": [("Mean", 10.15), ("SD", 0.475), *PARTS],
    "an unlabelled sum above": [("", 81.2), *PARTS],
}


@pytest.mark.parametrize("layout", SUMMARIES)
def test_rows_of_summaries_are_never_data(layout, tmp_path):
    """Skipping them is right, and so is a stop that names the way out."""
    path = write(tmp_path / "parts.csv", "part,size", *SUMMARIES[layout])
    try:
        fit = pre.Normal().fit("size", data=path)
    except pre.InputError as stop:
        assert re.search("--rows|--where", str(stop))
    else:
        assert figures(fit) == approx(t_figures(SIZES))


def test_numeric_cells_are_never_reinterpreted(tmp_path):
    cells = [1.234, 1.251, 1.948, "<0,05", 1.262, 2.317]
    path = workbook(tmp_path / "lab.xlsx", [("sample", "zinc"), *zip("abcdef", cells, strict=True)])
    tidy = pre.Normal().fit([1.234, 1.251, 1.948, "<0.05", 1.262, 2.317])
    assert figures(pre.Normal().fit("zinc", data=path)) == approx(figures(tidy), rel=1e-5)


def test_formulas_that_were_never_worked_out(tmp_path):
    pytest.importorskip("xlsxwriter")
    table = pd.DataFrame({"gross": [12.1, 12.4, 11.9, 12.6, 12.2], "net": [10.1, 10.4, 9.9, "=A5-2", "=A6-2"]})
    table.to_excel(tmp_path / "weights.xlsx", index=False, engine="xlsxwriter")
    with pytest.raises(pre.InputError, match=r"(?i)formula"):
        pre.Normal().fit("net", data=tmp_path / "weights.xlsx")
    assert pre.Normal().fit("gross", data=tmp_path / "weights.xlsx").n == 5


@pytest.mark.parametrize("labels", [(2023, 2024), (dt.date(2024, 3, 1), dt.date(2024, 3, 2))], ids=["numbers", "dates"])
def test_merged_labels_fill_down(labels, tmp_path):
    column = [labels[0], None, None, None, labels[1], None, None, None]
    rows = [("period", "size"), *zip(column, SIZES, strict=True)]
    fit = pre.Normal().fit("size", data=workbook(tmp_path / "parts.xlsx", rows, ["A2:A5", "A6:A9"]), by="period")
    assert fit.n.tolist() == [4, 4]
    assert fit.predict().median() == approx([9.95, 10.35])


@pytest.mark.parametrize("error", ["#N/A", "#REF!"])
def test_a_spreadsheet_error_is_not_a_failure(error, tmp_path):
    rows = [("part", "outcome"), ("a", "pass"), ("b", "fail"), ("c", error), ("d", "pass"), ("e", "pass")]
    with pytest.raises(pre.InputError, match=error):
        pre.Binomial().fit("outcome", data=pre.File(workbook(tmp_path / "tests.xlsx", rows), success="pass"))


def test_an_option_given_twice(tmp_path):
    path = tmp_path / "months.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        for month, sizes in {"Jan": SIZES[:5], "Feb": SIZES[5:], "Mar": [20.5, 21.5]}.items():
            pd.DataFrame({"size": sizes}).to_excel(book, sheet_name=month, index=False)
    assert reported(answer("predict {} size --model normal --sheet Jan --sheet Feb", path)) == approx(t_figures(SIZES))
    assert "--level" in refusal("predict {} size --model normal --sheet Jan --level 0.9 --level 0.99", path)


def test_partition_folders_are_labels(tmp_path):
    for lot, sizes in {"007": SIZES[:4], "7": SIZES[4:]}.items():
        (tmp_path / f"lot={lot}").mkdir()
        pl.DataFrame({"size": sizes}).write_parquet(tmp_path / f"lot={lot}" / "part.parquet")
    fit = pre.Normal().fit("size", data=tmp_path, by="lot")
    assert sorted(fit.groups) == ["007", "7"]
    assert [fit["007"].predict().median(), fit["7"].predict().median()] == approx([9.95, 10.35])


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
def test_equal_keys_that_print_differently(engine):
    """Rounding leaves both 0.0 and -0.0, which are one group."""
    rng = np.random.default_rng(1)
    offset = rng.uniform(-1.4, 1.4, 300)
    table = pl.DataFrame({"bin": offset.round(), "size": 500 + 10 * offset + rng.normal(size=300)})
    if engine == "duckdb":
        pytest.importorskip("pyarrow")
    lazy = table.lazy() if engine == "polars" else pytest.importorskip("duckdb").from_arrow(table.to_arrow())
    tidy = np.transpose([t_figures(table["size"].to_numpy()[offset.round() == key]) for key in (-1, 0, 1)])
    assert figures(pre.Normal().fit("size", data=lazy, by="bin")) == approx(tidy.ravel(), rel=1e-8)


@pytest.mark.parametrize("model", ["Auto", "Weibull"])
def test_a_running_unit_of_age_zero(model):
    without = getattr(pre, model)().fit(HOURS, failed=FAILED)
    fit = getattr(pre, model)().fit([*HOURS, 0], failed=[*FAILED, 0])
    assert fit.model_name == without.model_name
    assert fit.predict().cdf([100, 500, 1500]) == approx(without.predict().cdf([100, 500, 1500]), rel=1e-4)


def test_a_marker_that_is_low_in_the_ill(tmp_path):
    """By hand: any cut between 22 and 38 misses one of five ill and no one well."""
    well, ill = [38, 52, 60, 75, 110], [6, 11, 15, 22, 56]
    rows = [(x, "well") for x in well] + [(x, "ill") for x in ill]
    line = "cutoff {} ferritin --class status --positive ill --prevalence 0.5"
    line += " --false-positive-cost 1 --false-negative-cost 1"
    path = write(tmp_path / "clinic.csv", "ferritin,status", *rows)
    found = answer(line, path)
    assert (found["direction"], found["value"], found["expected_loss"]) == ("below", approx(30), approx(0.1))
    assert "ferritin < 30" in printed(line, path)
    assert pre.cutoff(well, ill, prevalence=0.5).direction == "below"
    assert pre.cutoff(well, ill, prevalence=0.5, direction="above").direction == "above"


def test_next_is_a_total_for_counts(tmp_path):
    """Under the default priors the totals are beta-binomial and negative binomial."""
    bad = [11, 14, 9, 10, 6, 8, 15, 9, 13, 10]
    path = write(tmp_path / "samples.csv", "bad,tested", *((x, 80) for x in bad))
    line = "predict {} bad --trials tested --model binomial"
    found, total = answer(line + " --next 50 --above 12", path), stats.betabinom(50, 105.5, 695.5)
    assert reported(found) == approx(total.ppf([0.5, 0.025, 0.975]), abs=1)
    assert found["probability"] == approx(total.sf(12), rel=1e-5)
    assert reported(answer(line, path)) == approx(stats.betabinom(80, 105.5, 695.5).ppf([0.5, 0.025, 0.975]), abs=1)
    assert re.search(r"\b80\b", printed(line, path))
    week = stats.nbinom(105.5, 10 / 17).ppf([0.5, 0.025, 0.975])
    assert reported(answer("predict {} bad --model poisson --next 7", path)) == approx(week, abs=1)
    write(path, "size", *zip(SIZES))
    assert reported(answer("predict {} size --model normal --mean-of 5", path)) == approx(t_figures(SIZES, 5))


def test_check_finds_no_outliers_in_clean_data(tmp_path):
    """Under the laws that made these eight files, the oddest row of each has a p-value above 0.8."""

    def outliers(values):
        return answer("check {} x", write(tmp_path / "clean.csv", "x", *zip(values)))["outliers"]

    rng = np.random.default_rng(4)
    counts = [rng.negative_binomial(0.5, 0.5 / 3.5, 365) for _ in range(4)]
    amounts = [rng.gamma(2, 5, 600).round(3) for _ in range(4)]
    assert sum(outliers(values)["p_value"] < 0.05 for values in counts + amounts) <= 2
    slip = outliers([*counts[0], 5000])
    assert slip["most_extreme"] == 365 and slip["p_value"] < 0.05


# Once refused, though clear


def test_greater_than_in_a_cell(tmp_path):
    cells = ["18", "<1", "96", ">2419.6", "520", "41", ">2419.6", "130"]
    low, high = [18, 0, 96, 2419.6, 520, 41, 2419.6, 130], [18, 1, 96, math.inf, 520, 41, math.inf, 130]
    tidy = figures(pre.LogNormal().fit(low, upper=high))
    path = write(tmp_path / "beach.csv", "day,coliforms", *enumerate(cells, 1))
    assert figures(pre.LogNormal().fit("coliforms", data=path)) == approx(tidy, rel=1e-5)
    assert figures(pre.LogNormal().fit(cells)) == approx(tidy, rel=1e-5)


def test_a_status_in_words_or_codes(tmp_path):
    rows = [(age, "SF"[f], ["Running", "Failed"][f], 1 + f, "DU"[1 - f]) for age, f in zip(HOURS, FAILED, strict=True)]
    path = write(tmp_path / "pumps.csv", "hours,status,state,code,flag", *rows)
    tidy = figures(pre.Weibull().fit(HOURS, failed=FAILED))
    for failed in ("status=F", "state=Failed", "code=2"):
        assert figures(pre.Weibull().fit("hours", failed=failed, data=path)) == approx(tidy, rel=1e-5)
    line = "predict {} hours --model weibull"
    assert reported(answer(line + " --failed status=F", path)) == approx(tidy, rel=1e-5)
    assert reported(answer(line + " --running status=S", path)) == approx(tidy, rel=1e-5)
    below = figures(pre.Weibull().fit(HOURS, below_limit=[not f for f in FAILED]))
    assert reported(answer(line + " --below-limit flag=U", path)) == approx(below, rel=1e-5)
    assert re.search(r"--failed .?status=", refusal(line + " --failed status", path))


def test_percents_and_money(tmp_path):
    path = write(
        tmp_path / "batches.csv",
        "yield,scrap,cost,price,mixed",
        '91.2%,20 %,"$5,100.00","1.250,00 €",$12.00',
        '53.5%,12 %,$980.50,"990,50 €",$15.50',
        '70.8%,7.5 %,"$12,340.25","2.105,75 €",€14.00',
        '82.1%,15 %,"$4,000.00","1.480,00 €",$11.25',
    )
    tidy = {
        "yield": [0.912, 0.535, 0.708, 0.821],
        "scrap": [0.2, 0.12, 0.075, 0.15],
        "cost": [5100, 980.5, 12340.25, 4000],
        "price": [1250, 990.5, 2105.75, 1480],
    }
    for column, values in tidy.items():
        assert figures(pre.Normal().fit(column, data=path)) == approx(t_figures(values))
    line = "predict {} yield --model normal --below 55%"
    assert answer(line, path)["probability"] == approx(pre.Normal().fit(tidy["yield"]).predict().cdf(0.55))
    assert re.search(r"(?i)percent|fraction|%", labelled(printed(line, path), "Data"))
    with pytest.raises(pre.InputError, match="mixed"):
        pre.Normal().fit("mixed", data=path)


def test_durations_are_hours(tmp_path):
    hours = [30.5, 3.25, 71.0, 18.75, 26.0]
    spans = [dt.timedelta(hours=each) for each in hours]
    path = workbook(tmp_path / "repairs.xlsx", [("job", "downtime"), *zip("abcde", spans, strict=True)])
    for data in (path, pd.DataFrame({"downtime": spans}), pl.DataFrame({"downtime": spans})):
        fit = pre.Normal().fit("downtime", data=data)
        assert figures(fit) == approx(t_figures(hours))
        assert "hours" in labelled(str(pre.forecast(fit)), "Data")


def test_dates(tmp_path):
    """Read the wrong way round, or compared as text, other rows would pass the condition."""
    days = [dt.date(2024, *day) for day in [(1, 9), (3, 25), (5, 12), (6, 8), (7, 1), (8, 2), (10, 3), (12, 4)]]
    paths = [workbook(tmp_path / "days.xlsx", [("date", "size"), *zip(days, SIZES, strict=True)])]
    for number, form in enumerate(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"]):
        cells = [day.strftime(form) for day in days]
        paths.append(write(tmp_path / f"days{number}.csv", "date,size", *zip(cells, SIZES, strict=True)))
    for path in paths:
        fit = pre.Normal().fit("size", data=pre.File(path, where="date>=2024-07-01"))
        assert figures(fit) == approx(t_figures(SIZES[4:]))
    cells = [day.replace(day=min(day.day, 12)).strftime("%d/%m/%Y") for day in days]
    unsettled = write(tmp_path / "unsettled.csv", "date,size", *zip(cells, SIZES, strict=True))
    assert "--date-format" in refusal("predict {} size --model normal --where 'date>=2024-07-01'", unsettled)
    assert pre.Normal().fit("size", data=unsettled).n == 8  # the dates are not in use


def test_where_compares_numbers_and_dates(tmp_path):
    loads = [5, 9, 20, 50, 50.5, 100, 300, 1000]
    days = [f"2024-{month:02}-01" for month in range(3, 11)]
    path = write(tmp_path / "rig.csv", "date,load,size", *zip(days, loads, SIZES, strict=True))
    kept = {"load>50": SIZES[4:], "load>=50": SIZES[3:], "load<50": SIZES[:3], "load<=50": SIZES[:4]}
    for condition, sizes in (kept | {"date<2024-07-01": SIZES[:4]}).items():
        assert figures(pre.Normal().fit("size", data=pre.File(path, where=condition))) == approx(t_figures(sizes))
    found = answer("predict {} size --model normal --where 'date>=2024-05-01' --where 'load<300'", path)
    assert reported(found) == approx(t_figures(SIZES[2:6]))


def test_one_column_for_each_group(tmp_path):
    north, south = SIZES[:5], SIZES[5:]
    wide = write(tmp_path / "wide.csv", "day,north,south", *zip(range(1, 6), north, [*south, "", ""], strict=True))
    tall = write(tmp_path / "tall.csv", "site,size", *(("north", x) for x in north), *(("south", x) for x in south))
    fit = pre.Normal().fit(["north", "south"], data=wide)
    assert list(fit.groups) == ["north", "south"]
    assert figures(fit) == approx(np.transpose([t_figures(north), t_figures(south)]).ravel())
    found = answer("compare {} north south --model normal --better higher", wide)
    tidy = answer("compare {} size --arm site --model normal --better higher", tall)
    assert (found["groups"], found["probability_largest"]) == (tidy["groups"], approx(tidy["probability_largest"]))


def by_a_pattern(folder):
    write(folder / "week1.csv", "size", *zip(SIZES[:3]))
    write(folder / "week2.csv", "size", *zip(SIZES[3:]))
    write(folder / "trial.csv", "size", "55.5", "60.5")
    return folder / "week*.csv"


def compressed(folder):
    (folder / "sizes.csv.gz").write_bytes(gzip.compress(write(folder / "a.csv", "size", *zip(SIZES)).read_bytes()))
    return folder / "sizes.csv.gz"


def old_workbook(folder):
    """The column "size" with SIZES, as saved by xlwt 1.3."""
    packed = """
        eNrtWE1oE0EU/mazSTaxTXZrKrRCCQWrtr0UL17a9QftyVLtQRFBU7tgaUkl9mIPWq05CkJPipdCL16qgviDHvQmKFT0IChCokdPogUPbdY3b3
        fbtO6hAS1a5lvmzcub7828Zd5MZvbNvFWaud9cxhr0IIKKm0CsyiaoJIIfJqjddaUa1AYVV+G/QsKgiYxF8bT+dVzOoZzvMjTc01+QBD5TOYXz
        6BvLO9kNxAGOISdkDN0kBW6TJYUmjqqB5VmWW1neZeYzlvvYcp1lN3FL4iTm7b72vX4Wn9BauS0F2e8j9vnAli404qXM4ss3hMeNYn9hODf6bz
        a06HWYBc1br5N3CrnREjI0gbNYcLPAj2ClPs8q+8baBcj+c7U9HmKf1nRgEu4ZTvAiJeSDiLcIB845znjXItK86cpCzAvDE05S7sG8Zs1Va7ae
        c7mO5BA5Sd3ijDZpV1688+3tkcF++zRbJnmf9jrdIQOAiyvSg5xT3JJYbm9njw6WV7nX7aw3s8xQHlLd1t/oK4enmHONW9tonD2Md/bOKn0X6c
        WvRx+3FL/Yu0mf6y1PZObe2zNopZGHyF8+U+gUneLWTYkndlALf+V/Ytn02y5gaKYfu+v/ZaWxhCSrFkvJEGsYl7Qk2ywMpD2GFsLQmHHQ9BiR
        EEaEGa/8PvQQhs6MjymPEQ1hRJmxxfIYsRBGjBnf/VHiIYw4Mzp8hhHCMJgxTe/SozXgoXw12jVXkISCgoKCgoKCgsLmhDz3yuNfxLti8PlTnj
        Dj/nedJSoV9Zlk0+IYxugZp4vpIeSpLuBiTfmzDVER9CXW6RN8L5Q4TqMXMIJBjmOk5vyl+6Cofp91O5p/bgnVOn6lljj/8vi/ACtQzBA=
    """
    (folder / "sizes.xls").write_bytes(zlib.decompress(base64.b64decode(packed)))
    return folder / "sizes.xls"


def open_document(folder):
    kind, urn = "application/vnd.oasis.opendocument.spreadsheet", "urn:oasis:names:tc:opendocument:xmlns"
    cells = ['office:value-type="string"><text:p>size</text:p>']
    cells += [f'office:value-type="float" office:value="{x}"><text:p>{x}</text:p>' for x in SIZES]
    rows = "".join(f"<table:table-row><table:table-cell {cell}</table:table-cell></table:table-row>" for cell in cells)
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "table", "text"))
    with zipfile.ZipFile(folder / "sizes.ods", "w") as book:
        book.writestr("mimetype", kind)
        book.writestr(
            "META-INF/manifest.xml",
            f'<manifest:manifest xmlns:manifest="{urn}:manifest:1.0" manifest:version="1.2">'
            f'<manifest:file-entry manifest:full-path="/" manifest:media-type="{kind}"/>'
            '<manifest:file-entry manifest:full-path="content.xml" manifest:media-type="text/xml"/>'
            "</manifest:manifest>",
        )
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces} office:version="1.2"><office:body><office:spreadsheet>'
            f'<table:table table:name="Sheet1">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return folder / "sizes.ods"


def strict_workbook(folder):
    usual = workbook(folder / "usual.xlsx", [["size"], *zip(SIZES)])
    spaces = rb"schemas\.openxmlformats\.org/(spreadsheetml|officeDocument)/2006/(main|relationships)"
    with zipfile.ZipFile(usual) as source, zipfile.ZipFile(folder / "strict.xlsx", "w") as book:
        for name in source.namelist():
            book.writestr(name, re.sub(spaces, rb"purl.oclc.org/ooxml/\1/\2", source.read(name)))
    return folder / "strict.xlsx"


@pytest.mark.parametrize("saved", [by_a_pattern, compressed, old_workbook, open_document, strict_workbook])
def test_other_kinds_of_file(saved, tmp_path):
    assert figures(pre.Normal().fit("size", data=saved(tmp_path))) == approx(t_figures(SIZES))


def test_a_second_row_of_names(tmp_path):
    rows = [(f"X{number}", f"Area {number}", size) for number, size in enumerate(SIZES)]
    path = write(tmp_path / "areas.csv", "ID,NAME,R01", "Area code,Area name,Share of homes that are empty", *rows)
    fit = pre.Normal().fit("R01", data=path)
    assert (fit.n, fit.missing) == (8, 0)
    assert figures(fit) == approx(t_figures(SIZES))


def test_a_long_windows_file_with_one_special_character(tmp_path):
    rng = np.random.default_rng(3)
    readings = rng.normal(500, 2, 5000).round(2)
    rows = [f"{oven},{x:.2f}" for oven, x in zip(rng.choice(["A", "B"], 5000), readings, strict=True)]
    (tmp_path / "ovens.csv").write_bytes("\r\n".join(["Oven,Temp °C", *rows, ""]).encode("cp1252"))
    assert figures(pre.Normal().fit("Temp °C", data=tmp_path / "ovens.csv")) == approx(t_figures(readings))


# Elsewhere

FITS = {
    "automatic": lambda: pre.Auto().fit(SIZES),
    "automatic counts": lambda: pre.Auto().fit([0, 7, 2, 15, 1, 4, 0, 9, 3, 22]),
    "groups": lambda: pre.Normal().fit("size", data={"line": list("aaaabbbb"), "size": SIZES}, by="line"),
    "lifetimes": lambda: pre.Weibull().fit(HOURS, failed=FAILED),
    "ranges": lambda: pre.Poisson(pre.Prior(mean=pre.between(6, 11), n=8)).from_summary(events=172, exposure=20),
    "regression": lambda: pre.Regression("size ~ log(age)").fit({"size": SIZES, "age": HOURS}).at({"age": [600]}),
}


@pytest.mark.parametrize("kind", FITS)
def test_fits_distributions_and_results_can_be_pickled(kind):
    fit = FITS[kind]()
    for thing in (fit, fit.predict(), pre.forecast(fit), pre.decide(fit.predict(), 10, losses.Constant(under=3))):
        assert str(pickle.loads(pickle.dumps(thing))) == str(thing)
    assert str(pre.forecast(pickle.loads(pickle.dumps(fit)), 0.8)) == str(pre.forecast(fit, 0.8))


def test_a_process_pool():
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        fit = pool.submit(pre.Auto().fit, SIZES).result(timeout=60)
        ahead = pool.submit(pre.forecast, fit).result(timeout=60)
    assert [ahead.median, ahead.low, ahead.high] == approx(figures(pre.Auto().fit(SIZES)))


# Other members of the same kinds


def sizes_in(path, column="size", **options):
    return pre.Normal().fit(column, data=pre.File(path, **options))


def followed(line, *paths):
    """The answer once the first option that a refusal offers is added."""
    option = re.search(r"--[a-z-]+ (\"[^\"]+\"|'[^']+'|\S+?)(?=[,;]|\.?\s|\.$)", refusal(line, *paths))[0]
    return answer(f"{line} {option}", *paths)


@pytest.mark.parametrize(
    "rows",
    [
        [*PARTS, ("Std. Dev.", 0.475)],
        [*PARTS, ("", ""), ("Average:", 10.2), ("St Dev", 0.5), ("CV (%)", 4.68), ("Range", 1.4), "Source: us"],
        [("N", 8), ("Minimum", 9.5), *PARTS, ("Total", 81.2)],
        [*PARTS[:-1], ("SD", 10.6), ("Total", 81.2)],
    ],
)
def test_the_rows_offered_leave_out_every_summary(rows, tmp_path):
    found = followed("predict {} size --model normal", write(tmp_path / "parts.csv", "part,size", *rows))
    assert reported(found) == approx(t_figures(SIZES))


def test_summaries_under_each_group(tmp_path):
    rows = [*PARTS[:4], ("Mean", 9.95), ("SD", 0.387), *PARTS[4:], ("Mean", 10.35), ("SD", 0.52)]
    path = write(tmp_path / "parts.csv", "part,size", *rows)
    with pytest.raises(pre.InputError, match=r"row 6.*3 more.*--where"):
        sizes_in(path)
    assert figures(sizes_in(path, where=["part!=Mean", "part!=SD"])) == approx(t_figures(SIZES))


@pytest.mark.parametrize(
    ("labels", "values"),
    [("ND OH SC SD", [3.5, 2.5, 4.5, 6]), ("Y N Y N", [1, 5, 2, 3]), ("Ann Max Bo Cy", [1, 5, 5, 3])],
)
def test_a_state_a_flag_and_a_name_are_data(labels, values, tmp_path):
    assert sizes_in(write(tmp_path / "a.csv", "label,size", *zip(labels.split(), values, strict=True))).n == 4


def test_signs_that_come_late_and_past_the_units(tmp_path):
    rows = [(size, "mg/L", "") for size in SIZES * 100] + [(9, "mg/L", "u")]
    path = write(tmp_path / "lab.csv", "size,unit,lab flag", *rows)
    assert followed("predict {} size --model normal", path)["n"] == 801
    assert sizes_in(path, qualifier="lab flag").censoring["below"] == 1


def test_units_that_are_machines_or_cannot_be_converted(tmp_path):
    path = write(tmp_path / "a.csv", "unit,size", *zip("ABCABCAB", SIZES, strict=True))
    assert sizes_in(path).n == 8
    write(path, "unit,size", *zip(["kg", "lb"] * 4, SIZES, strict=True))
    with pytest.raises(pre.InputError, match="Only metric"):
        sizes_in(path, units="unit")
    assert sizes_in(path, units="none").n == 8
    write(path, "unit,size", ("MG/L", 1), ("µg/L", 2000), ("mg/dL", 0.4), ("mg/l", 3))
    assert figures(sizes_in(path, units="unit")) == approx(t_figures([1, 2, 4, 3]))


def test_arms_in_different_units_are_not_compared(tmp_path):
    rows = [("a", "kg", x) for x in (1.1, 1.2, 1.4)] + [("b", "g", x) for x in (900, 950, 800)]
    path = write(tmp_path / "a.csv", "arm,unit,size", *rows)
    found = followed("compare {} size --arm arm --model normal --better higher", path)
    assert found["probability_largest"][0] > 0.9
    assert answer("predict {} size --by arm --model normal", path)["unit"] == ["kg", "g"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$5,100", "$12,000", "($1,250)"], [5100, 12000, -1250]),
        (["-£3.50", "£ 12", "4"], [-3.5, 12, 4]),
        (["12,5 %", "0", "<1%"], [0.125, 0, 0.01]),
        (["1.250 €", "3.100 €"], "--decimal"),
        (["91%", "85"], "no %"),
    ],
)
def test_more_percents_and_money(cells, expected, tmp_path):
    path = write(tmp_path / "a.tsv", "id\tx", *(f"a\t{cell}" for cell in cells))
    column = columns_of(pre.File(path), ["x"])["x"]
    if isinstance(expected, str):
        with pytest.raises(pre.InputError, match=expected):
            column.limits()
    else:
        assert column.limits()[0] == approx(expected)


@pytest.mark.parametrize(
    "form", ["%d.%m.%y", "%m/%d/%y %I:%M %p", "%d-%b-%y", "%d %B %Y", '"%b %d, %Y"', "%Y/%m/%d", "%Y-%m-%dT%H:%M:%SZ"]
)
def test_more_dates(form, tmp_path):
    days = [dt.datetime(2024, month, 25, 14, 30) for month in range(3, 11)]
    path = write(tmp_path / "a.csv", "date,size", *zip((day.strftime(form) for day in days), SIZES, strict=True))
    assert figures(sizes_in(path, where="date<=2024-06-25")) == approx(t_figures(SIZES[:4]))
    assert sizes_in(path, where="date!=2024-06-25").n == 7


def test_the_date_format_that_is_offered_and_day_numbers(tmp_path):
    path = write(tmp_path / "a.csv", "date,size", *((f"01/{at + 3:02}/24", x) for at, x in enumerate(SIZES)))
    assert followed("predict {} size --model normal --where 'date<2024-07-01'", path)["n"] == 4
    write(path, "date,size", *((45470 + at, x) for at, x in enumerate(SIZES)))  # 45474 is 1 July 2024
    assert sizes_in(path, where="date<2024-07-01").n == 4


def test_a_merged_measurement_counts_once(tmp_path):
    rows = [("site", "size"), ("a", 1.5), ("a", None), ("b", 2.5), ("b", 4)]
    assert sizes_in(workbook(tmp_path / "a.xlsx", rows, ["B2:B3"])).n == 3


def test_a_fault_in_one_of_several_files_is_placed(tmp_path):
    write(tmp_path / "a.csv", "id,size", "x,1", "y,2")
    write(tmp_path / "b.csv", "size;id", "3;x", "lost;y")
    with pytest.raises(pre.InputError, match=r"row 3 of .*b\.csv"):
        sizes_in(tmp_path / "*.csv")


def test_a_first_row_that_lacks_its_value_is_no_row_of_names(tmp_path):
    with pytest.raises(pre.InputError, match="row 2"):
        sizes_in(write(tmp_path / "a.csv", "part,size", ("first part", "not measured"), *PARTS))


def test_a_mistyped_status_is_refused():
    data = {"hours": HOURS, "state": ["Failed" if each else "Running" for each in FAILED]}
    with pytest.raises(pre.InputError, match="Failed, Running"):
        pre.Weibull().fit("hours", failed="state=F", data=data)


@pytest.mark.parametrize("name", ["dose_µg", "a b", "1st dose", "class"])
def test_any_name_inside_a_call(name):
    spelt = name if name == "dose_µg" else f"`{name}`"
    fit = pre.Regression(f"y ~ log({spelt})").fit({"y": SIZES, name: HOURS})
    assert fit.coefficients[f"log({spelt})"] == approx(np.polyfit(np.log(HOURS), SIZES, 1)[0])


@pytest.mark.parametrize(
    "keys", [pl.Series([1, 2]).cast(pl.Int128), pl.Series([dt.timedelta(1), dt.timedelta(2)]), pl.Series([False, True])]
)
@pytest.mark.parametrize("lazy", [False, True])
def test_keys_of_rarer_types(keys, lazy):
    table = pl.DataFrame({"key": keys.gather([0] * 4 + [1] * 4), "size": SIZES})
    fit = pre.Normal().fit("size", data=table.lazy() if lazy else table, by="key")
    assert fit.predict().median() == approx([9.95, 10.35])


def test_a_true_flag_in_parquet(tmp_path):
    pl.DataFrame({"ok": [True] * 5 + [False] * 3, "size": SIZES}).write_parquet(tmp_path / "a.parquet")
    assert sizes_in(tmp_path / "a.parquet", where={"ok": True}).n == 5


def test_a_circular_distribution_and_a_very_far_tail():
    expected = stats.vonmises_line(2).expect(lambda x: x - 0.3, lb=0.3)
    assert pre.decide(stats.vonmises(2), 0.3, losses.Linear()).expected_loss["below"] == approx(expected)
    assert pre.Normal().fit([1, 2]).predict().isf(1e-160) == approx(math.sqrt(0.75) / math.pi * 1e160)
