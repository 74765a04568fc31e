"""Small seeded data and helpers shared by the tests."""

import re
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import cvarport
from cvarport.allocation.region import Region
from cvarport.mandates.fund import Fund
from cvarport.mandates.mandate import build_mandate
from cvarport.market.instruments import NO_GROUP, Instrument
from cvarport.market.labels import aligned_weights
from cvarport.risk.closed_form import ClosedFormRisk
from cvarport.risk.tails import FixedTail, gaussian_tail

ROOT = Path(__file__).parents[1]


class OutsideHostError(BaseException):
    """Not an Exception, because yfinance swallows those."""


def run_program(*command, timeout=600, **options):
    """As `subprocess.run`, with its output as text. If it overruns, what it started is killed too."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        except BaseException:
            kill_with_children(process)
            raise
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def kill_with_children(process):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for one in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                one.kill()


def first_line(process, timeout=300):
    """A process that prints none in time is killed, which ends the read."""
    timer = threading.Timer(timeout, kill_with_children, [process])
    timer.start()
    try:
        line = process.stdout.readline()
    finally:
        timer.cancel()
    assert line, f"the process ended, or printed nothing in {timeout} seconds"
    return line


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def package_extended_as_in(*headings):
    """A copy of the package in this folder, with what these sections of the manual add to it.

    Each of their blocks is a new file, or with a ``+`` a line for an existing one.
    """
    shutil.copytree(ROOT / "cvarport", "cvarport")
    sections = re.split(r"^## ", (ROOT / "docs/development/adding.md").read_text(encoding="utf-8"), flags=re.MULTILINE)
    by_heading = dict(section.split("\n", 1) for section in sections)
    text = "".join(by_heading[heading] for heading in headings)
    for block in blocks(text, "py"):
        Path(block.splitlines()[0].removeprefix("# ")).write_text(block, encoding="utf-8")
    for block in blocks(text, "diff"):
        name, after, added = block.splitlines()
        path = Path(name.removeprefix("--- "))
        code = path.read_text(encoding="utf-8")
        assert code.count(after[1:]) == 1, f"{path} no longer has the line that the manual shows"
        path.write_text(code.replace(after[1:], f"{after[1:]}\n{added[1:]}"), encoding="utf-8")


def margins_of(log_returns, **settings):
    return cvarport.fit_margins(cvarport.Returns.from_log_returns(log_returns), cvarport.MarginSettings(**settings))


def changed(margins, **settings):
    return margins.with_settings(margins.settings.model_copy(update=settings))


def make_market(days=600, stocks=5, seed=0, end="2024-06-28"):
    """Closes and volumes of liquid stocks with a common factor."""
    rng = np.random.default_rng(seed)
    shocks = 0.6 * rng.standard_t(6, (days, 1)) + 0.8 * rng.standard_t(6, (days, stocks))
    dates = pd.bdate_range(end=end, periods=days, name="Date")
    tickers = [chr(65 + n % 26) * 3 + (str(n // 26) if n >= 26 else "") for n in range(stocks)]
    close = pd.DataFrame(10 * np.exp(np.cumsum(shocks * np.linspace(0.01, 0.025, stocks), axis=0)), dates, tickers)
    return close, pd.DataFrame(rng.lognormal(13, 0.3, close.shape).round(), dates, tickers)


def random_correlation(rng, size):
    loadings = rng.normal(0.4, 0.4, (size, 3))
    covariance = loadings @ loadings.T + np.diag(rng.uniform(0.4, 1.2, size))
    scale = np.sqrt(np.diag(covariance))
    return covariance / np.outer(scale, scale)


def gaussian_risk(mean, covariance, tickers=None):
    tickers = list(tickers) if tickers is not None else [f"S{n}" for n in range(len(mean))]
    return ClosedFormRisk(tickers, 0.95, np.asarray(mean), np.asarray(covariance), FixedTail(gaussian_tail(0.95)))


def random_risk(rng, size):
    volatility = rng.uniform(0.01, 0.04, size)
    return gaussian_risk(rng.normal(0, 3e-4, size), random_correlation(rng, size) * np.outer(volatility, volatility))


def mandate_of(tickers, limits=None, *, groups=None, liquidity=None, current=None, budget=1.0, **fund):
    """For a fund of one dollar, so that `liquidity` is the daily turnover over its value."""
    turnover = {} if liquidity is None else liquidity
    stocks = [
        Instrument(one, "stock", (groups or {}).get(one, NO_GROUP), "", turnover.get(one, np.nan)) for one in tickers
    ]
    fund = Fund(tuple(stocks), value=1.0, **fund)
    if current is not None:
        fund = fund.holding(aligned_weights(current, fund.tickers))
    return build_mandate(fund, limits or cvarport.Limits(), budget)


def region_of(*arguments, **options):
    return Region.of(mandate_of(*arguments, **options))


def read_table(folder, name):
    return pd.read_csv(Path(folder) / "tables" / f"{name}.csv")


def table_bytes(folder):
    return {path.name: path.read_bytes() for path in (Path(folder) / "tables").iterdir()}


def findings(returns, ticker):
    return [(row.date, row.action) for row in returns.findings if row.ticker == ticker]


def simulate_garch(params, days, seed=0):
    mu, phi, theta, omega, alpha, beta, nu = params
    returns, variance, error = [mu], omega / (1 - alpha - beta), 0.0
    for shock in np.random.default_rng(seed).standard_t(nu, days) * np.sqrt((nu - 2) / nu):
        variance = omega + alpha * error**2 + beta * variance
        mean = mu + phi * (returns[-1] - mu) + theta * error
        error = np.sqrt(variance) * shock
        returns.append(mean + error)
    return np.array(returns[1:])


def annual_covariance(close):
    """Of log returns, as docs/method/method.md states it for beta and tracking error."""
    log = np.log(close).diff().to_numpy()[1:]
    decay = 0.5 ** (np.arange(len(close))[::-1] / 60)
    weights = (0.75 * decay / decay.sum() + 0.25 / len(close))[1:]
    largest = 6 * np.sqrt(weights @ log**2)
    log = np.clip(log, -largest, largest)
    return 252 * (log.T * weights) @ log
