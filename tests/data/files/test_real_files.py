"""Public files, unedited, give the figures that are published with them."""

import numpy as np
import pytest
from pytest import approx

import predecide as pre
from predecide.data.tables import columns_of

GERMAN = {"missing": ["-", "."]}


@pytest.mark.parametrize(
    ("name", "column", "options", "detected", "below", "mean"),
    [
        ("rain_ammonium.csv", "NH4.Orig.mg.per.L", {}, 56, 46, 0.0317679),
        ("groundwater_wells.csv", "Result", {"where": "Constituent=Nitrate"}, 125, 11, 47.28704),
        ("lab_results_wide.xlsx", "Atrazine", {"qualifier": "none"}, 12, 0, 0.0304167),
        ("lab_results_wide.xlsx", "Atrazine", {"qualifier": "@3"}, 11, 1, (12 * 0.0304167 - 0.019) / 11),
        ("river_discharge.tsv", "01_00060_00003", {}, 31, 0, 383.7742),
        ("district_unemployment_de.csv", "@14", GERMAN, 415, 0, 7.456867),
        ("district_unemployment_de.csv", "Arbeitslosenquote bez. auf alle Erwerbspers.", GERMAN, 415, 0, 7.456867),
        ("district_unemployment_de.csv", "@14", GERMAN | {"where": r"@2~\d{5}"}, 397, 0, 7.369270),
        ("milk_small_areas.csv", "direct_est", {}, 43, 0, 0.969488),
    ],
)
def test_figures(name, column, options, detected, below, mean, real_data):
    values, sides = columns_of(pre.File(real_data / name, **options), [column])[column].limits()
    is_limit = sides < 0
    values = values[~is_limit & ~np.isnan(values)]
    assert (len(values), is_limit.sum(), values.mean()) == (detected, below, approx(mean, rel=3e-6))


def test_names_in_different_header_rows(real_data):
    fit = pre.Normal().fit(
        "Atrazine", data=pre.File(real_data / "lab_results_wide.xlsx", qualifier="none"), by="SiteID"
    )
    assert (fit.n.tolist(), fit.missing.tolist()) == ([12], [0])


def test_outer_spaces_in_labels(real_data):
    wells = columns_of(pre.File(real_data / "groundwater_wells.csv", where={"Constituent": "Toluene"}), ["WellName"])
    assert (len(wells["WellName"]), len(wells["WellName"].labels().keys)) == (391, 28)


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("rain_ammonium.csv", 102, 7),
        ("groundwater_wells.csv", 1844, 6),
        ("lab_results_wide.xlsx", 12, 10),
        ("river_discharge.tsv", 31, 5),
        ("district_unemployment_de.csv", 526, 19),
        ("school_survey.csv", 200, 39),
        ("milk_small_areas.csv", 43, 6),
        ("tire_survival.csv", 34, 9),
        ("airline_incidents.csv", 56, 8),
        ("daily_pageviews.csv", 850, 2),
    ],
)
def test_the_table_is_found_without_names(name, rows, columns, real_data):
    found = pre.inspect(real_data / name)
    assert (found.rows, len(found.summaries)) == (rows, columns)
