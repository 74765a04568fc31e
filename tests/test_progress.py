"""A long step shows that it is still going."""

import io
import logging
import threading
import time

import pytest

from cvarport import progress


@pytest.fixture
def quick_clock(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0.001)


def test_a_long_step_shows_its_time(quick_clock, capsys):
    shown = ""
    with progress.showing_progress():
        logging.getLogger("cvarport").info("Thinking")
        for _ in range(5000):
            shown += capsys.readouterr().err
            if "Thinking\n  still working, " in shown:
                return
            time.sleep(0.002)
    pytest.fail(f"No clock in {shown!r}")


def test_a_short_step_shows_only_its_name(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 3600.0)
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0.001)
    with progress.showing_progress():
        logging.getLogger("cvarport").info("Thinking")
        time.sleep(0.02)
    assert capsys.readouterr().err == "Thinking\n"


def test_a_stream_that_logs_while_it_is_written_to_does_not_deadlock(monkeypatch):
    class Logging(io.StringIO):
        def write(self, text):
            if text == "Outer\n":
                logging.getLogger("cvarport").info("Inner")
            return super().write(text)

    stream = Logging()
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 3600.0)
    with progress.showing_progress():
        logging.getLogger("cvarport").info("Outer")
    assert stream.getvalue() == "Inner\nOuter\n"


def test_a_clock_that_cannot_be_written_does_not_hold_up_the_end(quick_clock, monkeypatch):
    blocked, released = threading.Event(), threading.Event()

    class Blocking(io.StringIO):
        def write(self, text):
            blocked.set()
            released.wait()

    monkeypatch.setattr("sys.stderr", Blocking())
    monkeypatch.setattr(progress, "LAST_WRITE_SECONDS", 0.01)
    handlers = list(logging.getLogger("cvarport").handlers)
    with progress.showing_progress():
        assert blocked.wait(60)
    released.set()
    assert logging.getLogger("cvarport").handlers == handlers
