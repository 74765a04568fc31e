"""A long step shows that it is still going."""

import logging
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
