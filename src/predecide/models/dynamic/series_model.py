"""The settings of a model of a series, and its words. `Dynamic` adds the reading of rows."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from predecide.core import checks
from predecide.core.arrays import Mask, floats
from predecide.core.errors import InputError
from predecide.data.rows import Role, Rows
from predecide.data.series.history import History
from predecide.data.series.stamps import VALUES
from predecide.data.summaries.summary import Moments
from predecide.inference.population import Population
from predecide.models.dynamic.noise import FEWEST
from predecide.models.dynamic.smoothing import LONGEST_SEASON, USUAL_LENGTHS
from predecide.models.model import Model

if TYPE_CHECKING:
    from predecide.inference.leave_out.base import LeftOut
    from predecide.inference.leave_out.cases import Cases


@dataclass(frozen=True, kw_only=True)
class SeriesModel(Model[Moments]):
    season: int | None = None
    trend: bool | None = None
    period: str = field(default="period", init=False, repr=False, compare=False)  # what the data call one

    roles: ClassVar[Mapping[str, Role]] = {"values": VALUES}
    follows_time: ClassVar[bool] = True

    def __post_init__(self) -> None:
        checks.one_of("trend", self.trend, (None, True, False))
        if self.season is not None:
            object.__setattr__(self, "season", season := int(checks.positive_count.one("season", self.season)))
            if season > LONGEST_SEASON:
                raise InputError(
                    f"season must be at most {LONGEST_SEASON}, but it is {season:,}. For a longer one, merge the rows "
                    "into longer periods, with every and combine."
                )

    @abstractmethod
    def _for_history(self, history: History) -> "SeriesModel":
        """The model that a fit to this history holds."""

    def summarise(self, rows: Rows) -> Moments:
        return Moments(floats(1), rows["values"], floats(0))

    def problems(self, summary: Moments) -> Mapping[str, Mask]:
        return {
            f"a series needs at least {FEWEST} values": np.asarray(summary.n < FEWEST),
            "all its values are equal": np.asarray((summary.scatter == 0) & (not self.is_counted)),
        }

    def population(self, summary: Moments) -> Population:
        raise InputError("This needs rows that are alike, but those of a series depend on their order. Name a family.")

    def left_out(self, fit: Any, cases: "Cases") -> "LeftOut":
        from predecide.models.dynamic.left_out import FromEarlierPeriods

        return FromEarlierPeriods(fit, cases)

    def describe(self) -> str:
        return self._describe_with(self.season)

    def _describe_with(self, season: int | None) -> str:
        parts = ["a drifting level", {None: "perhaps a trend", True: "a trend", False: "no trend"}[self.trend]]
        lengths = season or f"{', '.join(map(str, USUAL_LENGTHS[:-1]))} or {USUAL_LENGTHS[-1]}"
        return f"Dynamic: {', '.join(parts)} and " + ("no season" if season == 1 else f"perhaps a season of {lengths}")

    def describe_data(self, summary: Moments) -> str:
        return f"{np.sum(summary.n):,.0f} values"

    def describe_next(self, m: str) -> str:
        return f"the next {m} {self.period}s"
