"""From a table of any length to the sample of a regression in a family."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from predecide.core.errors import InputError
from predecide.data.formulas.design import NOTHING_COMPLETE, Design
from predecide.data.formulas.formula import Formula
from predecide.data.formulas.records import Records, Source
from predecide.data.formulas.subsample import subsample
from predecide.data.rows import Role
from predecide.data.sample import Sample
from predecide.models.new_rows import groups_in_fit
from predecide.models.regression.calibration import calibrated
from predecide.models.regression.structure import FamilyRegression


class Reading:
    """The `design`, and `rows` from which to choose the families: all, or a weighted sample if they are too many."""

    def __init__(self, source: Source, known: Formula | Design, roles: Mapping[str, Role]) -> None:
        self._source, self._roles = source, roles
        if source.parts is None:
            self.design, self.rows, self._missing = source.read(known, roles)
            return
        self.design = source.design_of_parts(known, roles)
        parts = source.each_part(self.design, roles)
        self._whole = subsample(
            self.design, (Sample.of(Records.of(rows, -np.inf), rows, blanks) for rows, blanks in parts)
        )
        self.rows = self._whole.summary.as_rows(self._whole.roles, self._whole.groups)
        if not self.rows.size:
            raise InputError(NOTHING_COMPLETE)

    def sample_for(self, model: FamilyRegression) -> Sample[Records]:
        entries = model.summarise(self.rows)
        if self._source.parts is None:
            return Sample.of(entries, self.rows, self._missing)
        records = entries.pooled(self.rows.pooling)
        roles = {**self._roles, "values": replace(self._roles["values"], amend=model.roles["values"].amend)}

        def every_row() -> Iterator[Records]:
            for rows, _ in self._source.each_part(self.design, roles):
                own = replace(rows, groups=self.rows.groups, codes=groups_in_fit(rows, self.rows.groups))
                yield model.summarise(rows).pooled(own.pooling)

        return replace(self._whole, summary=calibrated(model, records, every_row))
