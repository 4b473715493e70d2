"""Formats, pictures and reports from the command line."""

import csv
import io
import os
from pathlib import Path

import pytest
from careless_commands import invoke
from run_command import capped, refusal, run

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
    assert [bool(row["why_skipped"]) for row in rows] == [False, False, False, True]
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


SUMMARY = "predict --n 30 --mean 5 --sd 1"


@pytest.mark.parametrize("option, name", [("--plot", "a.png"), ("--report", "a.html")])
def test_a_full_disk_leaves_the_old_file_whole(tmp_path, option, name):
    (tmp_path / name).write_text("old")
    assert "Cannot save" in refusal(f"{SUMMARY} {option} {{}}", tmp_path / name, preexec_fn=capped(RLIMIT_FSIZE=1000))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


@pytest.mark.parametrize("option, name", [("--plot", "a.png"), ("--report", "a.html")])
def test_an_interrupt_while_saving_leaves_nothing(tmp_path, monkeypatch, option, name):
    def write_half(path, content):
        with path.open("wb") as stream:
            stream.write(content[:100])
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", write_half)
    done = invoke([*SUMMARY.split(), option, str(tmp_path / name)])
    assert (done.exit_code, done.stderr.strip(), list(tmp_path.iterdir())) == (1, "Aborted!", [])


@pytest.mark.parametrize("form", ["text", "json", "csv"])
def test_a_closed_pipe_ends_quietly(form):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = run(f"{SUMMARY} --format {form}", stdout=pipe)
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.parametrize("line", [SUMMARY, f"{SUMMARY} --format csv", "--version"])
def test_a_full_standard_output_is_one_message(tmp_path, line):
    with (tmp_path / "out").open("w") as out:
        message = refusal(line, stdout=out, preexec_fn=capped(RLIMIT_FSIZE=5))
    assert message == "Error: Cannot finish: File too large.\n"


def test_a_label_that_the_terminal_cannot_show_is_spelled_out(tmp_path):
    (path := tmp_path / "sizes.csv").write_text("site,size\n" + "東,1\n東,2\n東,4\n", encoding="utf-8")
    done = run(PREDICT + " --encoding utf-8", path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and "\\u6771" in done.stdout


def test_a_title_heads_the_report_and_the_picture(tmp_path):
    page, picture = tmp_path / "a.html", tmp_path / "a.svg"
    invoke([*SUMMARY.split(), "--title", "Line 4 & 5", "--report", str(page), "--plot", str(picture)])
    assert "<h1>Line 4 &amp; 5</h1>" in page.read_text(encoding="utf-8")
    assert "Line 4 &amp; 5" in picture.read_text(encoding="utf-8")
    assert "--report" in invoke([*SUMMARY.split(), "--title", "Line 4"]).stderr
