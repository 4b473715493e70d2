"""A column that gives each value's unit of measurement, and conversion between metric prefixes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from predecide.core.arrays import Array, floats
from predecide.core.errors import InputError, listed
from predecide.data.cells import tidy
from predecide.data.remarks import Remarks

PREFIXES = {"G": 9, "M": 6, "k": 3, "h": 2, "": 0, "d": -1, "c": -2, "m": -3, "u": -6, "n": -9, "p": -12}
METRIC = re.compile(rf"([{''.join(PREFIXES)}]?)(g|L|m|mol|eq|s|Hz|Pa|bar|V|A|W|Wh|J|N|Bq|Ci|Sv|Gy|S|M|IU|U|Ω)([23]?)")
OTHERS = re.compile(
    r"(?i)%|pp[mbt]|°?[CFK]|deg ?[CF]|lbs?|oz|t|in(ch(es)?)?|ft|feet|mi(les)?|gal|psi|ntu|cfu|mpn|eur|usd|gbp|[€$£]"
    r"|sec(ond)?s?|min(ute)?s?|h|hrs?|hours?|days?|weeks?|months?|years?"
)
SPELT_OUT = {"kilo": "k", "centi": "c", "milli": "m", "micro": "u", "mc": "u", "gram(me)?s?": "g"} | {
    "met(er|re)s?": "m",
    "lit(er|re)s?": "L",
}
NAME = re.compile(r"(?i)units?|uom|units? of measure(ment)?|result[ _]?units?|einheit")  # of such a column
UNIT, TARGET, POWER = "unit", "target", "power"


def standard(unit: str) -> str:
    """One spelling for each unit. Capitals mean nothing in MG/L, but MPa is not mPa."""
    unit = re.sub(r"\s*/\s*", "/", unit).translate(str.maketrans("µμ²³", "uu23", "^"))
    for word, symbol in SPELT_OUT.items():
        unit = re.sub(f"(?i){word}", symbol, unit)
    unit = re.sub(r"(?i)\b([kmunp]?(g|mol)|pp[mbt])\b|(?<=/)[dmu]?l\b", lambda found: found[0].lower(), unit)
    return re.sub(r"(?<![A-Za-z])([dcmunk]?)l\b", r"\1L", unit)


def is_unit(label: str) -> bool:
    parts = re.sub(r" as \w+$", "", standard(label)).split("/")
    return bool(METRIC.fullmatch(last := parts[-1].lstrip("0123456789 ")) or OTHERS.fullmatch(last))


def are_units(labels: Iterable[str]) -> bool:
    """A column called "unit" may as well name machines A, B and C."""
    known = {label: is_unit(label) for label in labels if label}
    return bool(known) and (all(known.values()) or any(is_so and len(label) > 1 for label, is_so in known.items()))


def _decimal(unit: str) -> tuple[tuple[str, ...], int]:
    """A unit as what it measures, and the power of ten that its prefixes give."""
    unit, _, basis = unit.partition(" as ")
    measures, power = [basis], 0
    for place, part in enumerate(unit.split("/")):
        if metric := METRIC.fullmatch(part):
            power += PREFIXES[metric[1]] * int(metric[3] or 1) * (-1 if place else 1)
        elif part in ("ppm", "ppb"):
            power, part = power - (6 if part == "ppm" else 9), "parts"
        measures.append(metric[2] + metric[3] if metric else part.casefold())
    return tuple(measures), power


def factor_between(unit: str | None, wanted: str | None) -> float:
    """What turns a value in one unit into one in another. It is 1 if either is unknown."""
    if not (unit and wanted):
        return 1.0
    (measures, power), (wanted_measures, wanted_power) = _decimal(unit), _decimal(wanted)
    if measures != wanted_measures:
        raise InputError(f"The new rows are in {unit}, but those that were fitted are in {wanted}. Convert them.")
    return 10.0 ** (power - wanted_power)


def measure_of(unit: str) -> tuple[str, ...]:
    """What units share if they can be converted into each other."""
    return _decimal(standard(unit))[0]


@dataclass(frozen=True, eq=False)
class Units:
    """The units in the column `name`. `tally` has the labels of a group, a `UNIT` and how many values are in it."""

    name: str
    tally: pl.DataFrame
    converts: bool
    wanted: str | None  # the unit for every group, in place of each one's commonest

    @staticmethod
    def labels(groups: Sequence[pl.Series], units: pl.Series) -> pl.DataFrame:
        """The labels and the unit of each row, as `tally` has them."""
        cells = {f"by{place}": each.cast(pl.String) for place, each in enumerate(groups)} | {
            UNIT: units.cast(pl.String)
        }
        texts = pl.select(pl.lit("").alias("all"), *(tidy(pl.lit(each)).alias(name) for name, each in cells.items()))
        distinct = (texts := texts.fill_null(""))[UNIT].unique()
        return texts.with_columns(pl.col(UNIT).replace(distinct, list(map(standard, distinct))))

    @cached_property
    def _keys(self) -> list[str]:
        return [name for name in self.tally.columns if name not in (UNIT, "len")]

    @cached_property
    def _targets(self) -> pl.DataFrame:
        """The tally, with each group's unit and how many different ones it has."""
        named = self.tally.filter(pl.col(UNIT) != "").sort("len", UNIT, descending=[True, False])
        target = pl.lit(standard(self.wanted)) if self.wanted else pl.col(UNIT).first()
        groups = named.group_by(self._keys).agg(target.alias(TARGET), kinds=pl.len())
        return self.tally.join(groups, self._keys).sort(*self._keys, UNIT)

    def _group_in_words(self, unit: str, target: str) -> str:
        labels = self._targets.filter(unit=unit, target=target).select(self._keys).row(0)[1:]
        return f" for {listed(labels)}" if labels else ""

    @cached_property
    def _conversions(self) -> pl.DataFrame:
        """For each unit of each group, the power of ten that turns it into the group's own."""
        strays = self._targets.filter(pl.col(UNIT) != pl.col(TARGET), (pl.col(UNIT) != "") | (pl.col("kinds") > 1))
        powers = []
        for unit, target in (pairs := strays.select(UNIT, TARGET).unique(maintain_order=True)).rows():
            (measures, power), (wanted, wanted_power) = _decimal(unit), _decimal(target)
            if measures != wanted or not self.converts:
                group = self._group_in_words(unit, target)
                raise InputError(
                    f'Column "{self.name}" has both {target} and {unit or "a blank"}{group}. '
                    + (
                        f"To convert them, give --units {self.name}."
                        if measures == wanted
                        else "Only metric prefixes can be converted: keep them apart with --by or --where."
                    )
                    + " To take the numbers as they are, give --units none."
                )
            powers.append(power - wanted_power)
        return strays.join(pairs.with_columns(pl.Series(POWER, powers, pl.Float64)), [UNIT, TARGET])

    def converted(self, values: Array, labels: pl.DataFrame) -> Array:
        if self._conversions.is_empty():
            return values
        rows = labels.join(self._conversions, [*self._keys, UNIT], "left", maintain_order="left")
        power = rows[POWER].fill_null(0).to_numpy()
        return floats(values * 10 ** np.maximum(power, 0) / 10 ** np.maximum(-power, 0))  # so that 1 µg is 0.001 mg

    def remarks(self) -> Remarks:
        groups = self._targets.unique(self._keys)
        units = dict(zip((row[1:] for row in groups.select(self._keys).rows()), groups[TARGET], strict=True))
        kinds, phrases = sorted(set(units.values())), []
        if len(kinds) > 1 or (kinds and self.converts):
            phrases.append(f"in {kinds[0]}" if len(kinds) == 1 else f"each group in its own unit ({listed(kinds)})")
        if len(changed := self._conversions):
            phrases.append(f"{changed['len'].sum():,} converted from {listed(sorted(set(changed[UNIT])))}")
        return Remarks(tuple(phrases), units, self.name)
