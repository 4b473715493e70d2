"""Reading in blocks gives just what the `csv` module gives row by row, and is used for what people export."""

import random

import numpy as np
import pytest

import predecide as pre
from predecide.data.array_column import ArrayColumn
from predecide.data.files import blocks, located, text
from predecide.data.tables import columns_of, parts_of

ODD_ROWS = [
    *("", ";;", " ; ;", '"";"";""', "\xa0;;", "# stop", "# stop;;", '"# stop";;', " # a;b", "#1;2,5;x", "# a;2,5;x"),
    *("site;size;note", '"site";"size";"note"', "site; size; note", "A;;", "Source: us;;", "A;NA;", "Süd;;да"),
    *("007;+07;x", "A;1e3 ;x", ";nan;", "A; ;x"),
    *('"a;b";1,5;"say ""x"""', '"two\nlines";2;x', '"two\r\nlines";2;x', " A; 3,5; x", "\ufeffA;1;x", "x^;1;x"),
]
FAULTS = [
    "A;1\nB;2;x;y",
    "A",
    "A;1",
    "A;1;x;",
    "A;1;x;y",
    '5" pipe;1;x',
    '"open;1;x',
    '"a"b;1;x',
    'A; "1,5";x',
    "A;1.5;x",
    "A;lost;x",
    "A;1,25;x",
    "A;5%;x",
    "A;<2;x",
    "A;1;x;y\nB;2",
]
FOOTERS = ["", "\n\nSource: us", "\nB;;\nC;;", "\n;;\nThat is all;;" + "\n;;" * 60, "\nTotal;7;", "\nQuelle: a;b;c;d"]


def untidy(rng):
    end, notes = rng.choice(["", "", "", ";"]), rng.choice([["ok", ""], ["ok"]])
    fraction = rng.choice([",5", ".5", ""])
    rows = [f"{rng.choice('AB')};{rng.randrange(99)}{fraction};{rng.choice(notes)}{end}" for _ in range(60)]
    for row in rng.choices(ODD_ROWS, k=rng.randrange(6)) + rng.choices(FAULTS, k=rng.random() < 0.3):
        rows.insert(rng.randrange(4, len(rows)), row)
    content = rng.choice(["", '"Best" of\n\n']) + "site;size;note\n" + "\n".join(rows) + rng.choice(FOOTERS)
    return (content + rng.choice(["", "\n"])).replace("\n", rng.choice(["\n", "\n", "\r\n", "\r\r\n", "\r"]))


def reading(file, names):
    try:
        site, size, *_ = parts_of(file, names, numeric=["size"])[0].values()
        codes, keys = site.labels()
        return size.origin.lines.tolist(), [keys[code] for code in codes], str(size.numbers().tolist())
    except pre.InputError as error:
        return str(error)


def test_untidy_files_are_read_alike(tmp_path, monkeypatch, count=120):
    rng, answers = random.Random(0), 0
    monkeypatch.setattr(text, "TAIL", 32)
    monkeypatch.setattr(located, "GLANCE", 3)
    for _ in range(count):
        (path := tmp_path / "t.csv").write_bytes(untidy(rng).encode())
        file = pre.File(path, rows=rng.choice([None, None, None, "..40", "9.."]))
        names = ["site", "size", "note"][: rng.choice([2, 3])]
        monkeypatch.setattr(text, "SMALL", np.inf)
        expected = reading(file, names)
        monkeypatch.setattr(text, "SMALL", 0)
        monkeypatch.setattr(blocks, "BLOCK", rng.choice([100, 1000]))
        assert reading(file, names) == expected, path.read_bytes()
        answers += not isinstance(expected, str)
    assert answers > count / 2


@pytest.mark.parametrize("fraction", ["", ".25"])
def test_plain_numbers_are_parsed_at_once_and_labels_stay_as_written(tmp_path, fraction):
    rows = [f"{'007' if row % 2 else '7'},{row}{fraction},ok" for row in range(20_000)]
    rows[9_000], rows[-1] = "7,NA,", "007,,ok"
    (path := tmp_path / "t.csv").write_text("\n".join(["lot,x,note", *rows]))
    lot, x = parts_of(path, ["lot", "x"], ["lot"], numeric=["lot", "x"])[0].values()
    expected = np.arange(20_000) + float(fraction or 0)
    expected[[9_000, -1]] = np.nan
    assert isinstance(x, ArrayColumn) and lot.labels().keys == ["007", "7"]
    np.testing.assert_array_equal(x.numbers(), expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1.5\na,2.5,x,y", "Row 9002 has 2 fields"),
        ("a,2.5,x,y\na,1.5", "Row 9002 has 4 fields"),
        ("a,1.5x,ok", 'row 9002: "1.5x" is not a number'),
        ("a,15%,ok", "has no %, but other cells have"),
    ],
)
def test_a_fault_among_plain_numbers_is_named(tmp_path, rows, message):
    """A short row beside a long one leaves the count of separators as it should be."""
    (path := tmp_path / "t.csv").write_text("g,x,note\n" + "a,1.5,ok\n" * 9_000 + rows + "\nb,2.5,ok" * 9_000)
    with pytest.raises(pre.InputError, match=message):
        pre.Normal().fit("x", data=path, by="g")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_an_ordinary_export_is_not_read_row_by_row(tmp_path, monkeypatch, end):
    rows = ['"Süd; alt";1.234,5;"5"" pipe"', "Nord;NA;", ";;", "", "Nord;0,25;ok"] * 10_000
    lines = ["Bericht;;", "Werk;Größe;Notiz", *rows, "Summe;12.347.500,00;", "", "Quelle: Labor"]
    (path := tmp_path / "t.csv").write_bytes(end.join(lines).encode("cp1252"))
    slowly, as_frames = [], text.as_frames
    monkeypatch.setattr(text, "as_frames", lambda *a, **k: (slowly.append(f) or f for f in as_frames(*a, **k)))
    size = columns_of(pre.File(path, where="Werk!=Summe"), ["Größe"])["Größe"].numbers()
    np.testing.assert_array_equal(size, [1234.5, np.nan, 0.25] * 10_000)
    assert sum(map(len, slowly)) < 2_000
    with pytest.raises(pre.InputError, match="it is a total"):
        pre.Normal().fit("Größe", data=path)
