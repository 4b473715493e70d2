"""Formats, pictures and reports from the command line."""

import csv
import io

import pytest
from run_command import refusal, run

PREDICT = "predict {} size --model normal --by site"


@pytest.fixture
def odd_labels(tmp_path):
    rows = [f"{label},{size}" for label in ("=1+1", "-5", "@x") for size in (1, 2, 4)]
    (tmp_path / "sizes.html").write_text("\n".join(["site,size", *rows, "alone,3"]))
    return tmp_path / "sizes.html"


def test_csv_keeps_labels_inert_and_says_what_was_skipped(odd_labels):
    done = run(PREDICT + " --format csv", odd_labels)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["site"] for row in rows] == ["-5", "'=1+1", "'@x", "alone"]
    assert (float(rows[0]["median"]), rows[3]["median"]) == (pytest.approx(7 / 3), "")
    assert "alone" in done.stderr


def test_a_picture_and_a_report_are_saved(odd_labels, tmp_path):
    line = "estimate {} size --model normal --by site --about mean --plot {} --report {}"
    assert run(line, odd_labels, tmp_path / "a.png", tmp_path / "a.html").returncode == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "predecide estimate" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.html", "a.png", "sizes.html"]


def test_the_input_is_never_overwritten(odd_labels):
    before = odd_labels.read_bytes()
    assert "input" in refusal("estimate {} size --model normal --about mean --report {}", odd_labels, odd_labels)
    assert odd_labels.read_bytes() == before


def test_a_bad_target_is_refused(odd_labels, tmp_path):
    assert ".png" in refusal(PREDICT + " --plot {}", odd_labels, tmp_path / "a.bmp")
    assert "folder" in refusal(PREDICT + " --report {}", odd_labels, tmp_path / "absent" / "a.html")
