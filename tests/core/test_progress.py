import io
import sys
import time

from predecide.core import progress


class Screen(io.StringIO):
    def isatty(self):
        return True


def test_a_clock_shows_on_a_terminal_and_wipes_itself(monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    monkeypatch.setattr(progress, "PATIENCE", 0.0)
    clock = progress.Clock()
    for _ in range(3000):
        if "Working" in screen.getvalue():
            break
        time.sleep(0.01)
    clock.stop()
    *shown, wiped, end = screen.getvalue().split("\r")
    assert ("Working for" in "".join(shown), wiped.strip(), end) == (True, "", "")


def test_nothing_shows_in_a_pipe(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0.0)
    clock = progress.Clock()
    assert list(progress.tracked(range(5), "Counting")) == [0, 1, 2, 3, 4]
    clock.stop()
    assert capsys.readouterr().err == ""
