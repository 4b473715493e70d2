import io
import multiprocessing
import os
import sys
import time

import pytest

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


def test_a_long_call_from_python_shows_one_clock_and_wipes_it_even_on_an_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    monkeypatch.setattr(progress, "PATIENCE", 0.0)

    @progress.clocked
    def long_work():
        progress.clocked(float)(1)  # an inner call must not stop the clock
        for _ in range(3000):
            if "Working" in screen.getvalue():
                raise KeyboardInterrupt
            time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        long_work()
    *shown, wiped, end = screen.getvalue().split("\r")
    assert ("Working for" in "".join(shown), wiped.strip(), end) == (True, "", "")


def test_quick_calls_show_nothing_and_survive_a_stream_that_cannot_say_what_it_is(monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    assert progress.clocked(abs)(-2) == 2
    monkeypatch.setattr(sys, "stderr", object())
    assert (progress.clocked(abs)(-2), screen.getvalue()) == (2, "")


def test_an_interrupt_as_the_clock_starts_does_not_leave_it_running(monkeypatch):
    class Interrupted(Screen):
        def isatty(self):
            raise KeyboardInterrupt

    monkeypatch.setattr(sys, "stderr", Interrupted())
    with pytest.raises(KeyboardInterrupt):
        progress.clocked(abs)(-2)
    assert not progress._DISPLAY.is_taken


@pytest.mark.skipif(not hasattr(os, "fork"), reason="only a forked process inherits a lock")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_process_that_is_forked_while_the_clock_is_drawn_does_not_hang(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Screen())
    child = multiprocessing.get_context("fork").Process(target=progress.clocked(abs), args=(-2,), daemon=True)
    with progress._DISPLAY._lock:
        child.start()
    child.join(10)
    assert child.exitcode == 0
