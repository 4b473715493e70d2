"""A chart calls a quantity what the user's table does."""

import pandas as pd

import predecide as pre

TABLE = pd.DataFrame({"ferritin": [1.0, 2.5, 2.0, 3.1, 1.7, 5.0, 4.2, 6.3, 2.9, 5.5]})
WELL, ILL = TABLE.iloc[:5], TABLE.iloc[5:]


def test_a_marker_is_named_by_its_series_or_its_fits():
    assert "ferritin" in pre.cutoff(WELL.ferritin, ILL.ferritin, prevalence=0.3).chart().x_label
    fits = (pre.Normal().fit("ferritin", data=rows) for rows in (WELL, ILL))
    assert pre.ordinary_range(*fits, prevalence=0.3).chart().x_label == "ferritin"


def test_series_named_after_their_classes_do_not_name_the_marker():
    found = pre.cutoff(WELL.ferritin.rename("well"), ILL.ferritin.rename("ill"), prevalence=0.3)
    assert "the marker" in found.chart().x_label


def test_areas_and_reuse_name_their_column():
    assert pre.small_areas("ferritin", se=1, data=TABLE).chart().x_label == "ferritin"
    assert pre.reuse.interval("ferritin", 0.8, data=TABLE).chart().x_label == "ferritin"
