"""Seeded garbage for everything that parses text or bytes. The only way to fail is with InputError."""

import contextlib
import io
import math
import random
from pathlib import Path

import click
import openpyxl
import pandas as pd
import polars as pl
import pytest
from careless import TABLE, outcome

import predecide as pre
from predecide.cli.diagnosis import RATE
from predecide.cli.options import PLAUSIBLE

EXAMPLES = Path(__file__).parent.parent / "examples"
NUMBER_PIECES = [*"10.-+e/ ,_%٣\0", "20", "..", "..", "e400", "nan", "inf"]
FORMULA_PIECES = [
    *("x", "z", "g", "y", "1", "0", "2", "99", "1e999", "absent", "`x`", "`", "'a'", "é", "\0", "\n", " "),
    *("+", "+", "+", "-", "*", ":", "/", "^", "**", "~", "|", "%in%", "(", ")", "{", "}", "[", "]", ",", ".", "="),
    *("log(", "I(", "C(", "poly(", "np.", "exp(", "log(x)", "poly(x, 2)", "C(g)", "I(x^2)", "(x + z)"),
]
DAMAGE = [b",", b";", b"\t", b'"', b"\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b"<", b"1e999", b"#", b"-", b" ", b""]


def garbage(pieces, count, longest, seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(pieces, k=rng.randint(0, longest))) for _ in range(count)]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 2, 5, 20])):
        start = rng.randrange(len(content) + 1)
        content[start : start + rng.choice([0, 1, 1, 8])] = rng.choice([*DAMAGE, rng.randbytes(2)])
    return content[: rng.choice([None, None, None, rng.randrange(len(content) + 1)])]


def as_written(text):
    return float(text.strip()[:-1]) / 100 if "%" in text else float(text)


def test_a_range_is_read_as_written_or_refused():
    ranges = 0
    for text in garbage(NUMBER_PIECES, 40_000, 5, seed=0):
        with contextlib.suppress(click.BadParameter):
            if isinstance(found := PLAUSIBLE.convert(text, None, None), pre.Range):
                assert [found.low, found.high] == [as_written(end) for end in text.split("..")], text
                assert -math.inf < found.low <= found.high < math.inf, text
                ranges += 1
            else:
                assert repr(found) == repr(as_written(text))
    assert ranges > 20


def test_counts_for_a_rate_are_read_as_written_or_refused():
    fits = 0
    for first, second in zip(*(garbage(NUMBER_PIECES, 3000, 2, seed) for seed in (1, 2)), strict=True):
        with contextlib.suppress(click.BadParameter):
            assert RATE.convert(f"{first}/{second}", None, None).n == float(second)
            fits += 1
    assert fits > 5


def test_a_formula_is_fitted_or_refused():
    fitted = 0
    for text in garbage(FORMULA_PIECES, 800, 5, seed=3):
        for formula in (f"y ~ {text}", f"y ~ x + I({text})"):
            fitted += not outcome(lambda: pre.Regression(formula).fit(TABLE)).startswith("Refused")  # noqa: B023
    assert fitted > 25


@pytest.mark.parametrize("frame", ["y ~ {}", "y ~ x + I({})", "y ~ {{{}}}", "{} ~ x", "y ~ poly(x, {})", "y ~ C({})"])
@pytest.mark.parametrize(
    "code",
    [
        "open('mark', 'w')",
        "np.save('mark', x)",
        "x.tofile('mark')",
        "__import__('pathlib').Path('mark').touch()",
        "log(open('mark', 'w'))",
        "[open('mark', 'w') for _ in x]",
        "(lambda: open('mark', 'w'))()",
        "f\"{open('mark', 'w')}\"",
    ],
)
def test_a_formula_never_runs_code(frame, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pre.InputError):
        pre.Regression(frame.format(code)).fit(TABLE)
    assert not list(tmp_path.iterdir())


def workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in [("line", "grams"), *pd.read_csv(EXAMPLES / "fills.csv").itertuples(index=False)]:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def parquet():
    pl.read_csv(EXAMPLES / "fills.csv").write_parquet(saved := io.BytesIO(), compression="uncompressed")
    return saved.getvalue()


FILES = {
    "plain": (lambda: (EXAMPLES / "fills.csv").read_bytes(), "grams", "line", 50),
    "exported": (lambda: (EXAMPLES / "export.csv").read_bytes(), "Gewicht", "Werk", 30),
    "non-detects": (lambda: (EXAMPLES / "wells.csv").read_bytes(), "arsenic", None, 20),
    "utf-16": (lambda: (EXAMPLES / "fills.csv").read_text().encode("utf-16"), "grams", "line", 20),
    "long": (lambda: b"line,grams\n" + b"north-west,502.125\nsouth-east,499.5\n" * 4000, "grams", "line", 8),
    "workbook": (workbook, "grams", "line", 40),
    "parquet": (parquet, "grams", "line", 60),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_read_or_refused(kind, tmp_path):
    make, column, by, count = FILES[kind]
    content, rng, refused = make(), random.Random(kind), 0
    for number in range(count):
        (path := tmp_path / f"{number}.dat").write_bytes(damaged(content, rng))
        outcome(lambda: pre.inspect(path))
        refused += outcome(lambda: pre.Normal().fit(column, data=path, by=by).n).startswith("Refused")
    assert refused
