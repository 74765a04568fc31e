"""Named moves of stocks, groups, drivers or the benchmark, carried to every holding."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvarport.dependence.model import Dependence
from cvarport.errors import DataError
from cvarport.margins.simulation import Law, Simulator
from cvarport.market.tickers import name_some, normalise_ticker
from cvarport.numerics.arrays import Floats
from cvarport.risk.sample import sample_cvar
from cvarport.risk.shocks import elliptical_returns_given, returns_given, with_shared_far_tails
from cvarport.settings import percent, suggestion
from cvarport.studies.exposure.books import Exposure, stacked
from cvarport.studies.exposure.coverage import Coverage
from cvarport.studies.settings import ExposureSettings

DEFAULT_SHOCK = -0.1
BENCHMARK = "benchmark"


class Shock(NamedTuple):
    """``rows @ returns`` is `moves`. `size` is the one move, unless several are joined."""

    name: str
    size: float
    rows: Floats
    moves: Floats

    @property
    def direct_moves(self) -> Floats:
        """Of the series that it names one by one."""
        single = np.count_nonzero(self.rows, axis=1) == 1
        return np.asarray(self.moves[single] @ self.rows[single])


class _Target(NamedTuple):
    name: str
    rows: Floats


def named_shocks(coverage: Coverage, settings: ExposureSettings, lead: Floats) -> list[Shock]:
    """With none named, the largest holding of the `lead` weights falls."""
    alone = settings.shock
    if not (alone or settings.joint_shock):
        alone = {coverage.names[lead.argmax()]: DEFAULT_SHOCK}
    shocks = [
        Shock(target.name, move, target.rows, np.full(len(target.rows), move))
        for target, move in _targets("--shock", alone, coverage)
    ]
    if joint := _targets("--joint-shock", settings.joint_shock, coverage):
        # A stock's own move takes the place of its group's.
        moves = {
            row.tobytes(): (row, move)
            for target, move in sorted(joint, key=lambda one: -len(one[0].rows))
            for row in target.rows
        }
        name = " and ".join(f"{target.name} {'+' * (move > 0)}{percent(move)}" for target, move in joint)
        rows, sizes = map(np.array, zip(*moves.values(), strict=True))
        if np.abs(rows @ np.linalg.lstsq(rows, sizes)[0] - sizes).max() > 1e-9:
            raise DataError("--joint-shock moves the benchmark and all its stocks, by amounts that do not agree.")
        shocks.append(Shock(name, np.nan, rows, sizes))
    return shocks


def _targets(option: str, moves: dict[str, float], coverage: Coverage) -> list[tuple[_Target, float]]:
    found: dict[str, tuple[_Target, float]] = {}
    for word, move in moves.items():
        target = _target(option, word, coverage)
        if target.name in found:
            raise DataError(f"{option}: {word} is given twice.")
        found[target.name] = (target, move)
    return list(found.values())


def _target(option: str, word: str, coverage: Coverage) -> _Target:
    each = np.eye(len(coverage.names))
    ticker = normalise_ticker(word)
    group = next((group for group in coverage.groups.values() if group.casefold() == word.casefold()), None)
    if group and ticker in coverage.names and word not in (group, ticker):
        raise DataError(f"{option} {word} could be the group {group} or the ticker {ticker}. Spell it as one of those.")
    if group and (word != ticker or ticker not in coverage.names):
        return _Target(group, each[[coverage.groups.get(name) == group for name in coverage.names]])
    if ticker in coverage.names:
        return _Target(ticker, each[[coverage.names.index(ticker)]])
    if word.casefold() == BENCHMARK and coverage.benchmark is not None:
        return _Target(BENCHMARK, coverage.benchmark[None])
    known = [*coverage.names, *dict.fromkeys(coverage.groups.values())]
    raise DataError(
        f"{option} names {word}, which is not among the eligible or held stocks, the groups "
        f"({name_some(dict.fromkeys(coverage.groups.values())) or 'none'}), --drivers or the benchmark."
        + suggestion(word, known)
    )


def shock_tables(
    books: dict[Dependence, list[Exposure]],
    by_stock: list[Exposure],
    shocks: list[Shock],
    coverage: Coverage,
    settings: ExposureSettings,
) -> dict[str, pd.DataFrame]:
    """Each model's books under each shock. Those also in `by_stock` get their loss on each holding."""

    @cache
    def simulator(law: Law) -> Simulator:
        plain = Simulator.of_law(coverage.margins, law)
        return with_shared_far_tails(plain) if settings.extrapolation == "bounded" else plain

    totals = []
    parts = []
    for dependence, owned in books.items():
        for shock in shocks:
            stock = int(shock.rows[0].argmax())
            # One of the model's own stocks goes through its copula, which may have more to say than a correlation.
            if np.count_nonzero(shock.rows) == 1 and stock < len(coverage.margins.tickers):
                drawn = returns_given(simulator(dependence.law), dependence, stock, shock.moves[0], settings.seed)
                returns = coverage.satellites.beside(drawn, 1, settings.seed)
            else:
                covariance = coverage.covariance_under(dependence)
                returns = elliptical_returns_given(covariance, dependence.nu, shock.rows, shock.moves, settings.seed)
            expected = returns.mean(axis=0)
            for book in owned:
                totals.append(
                    {
                        **book.labels,
                        "ticker": shock.name,
                        "shock": shock.size,
                        "direct_loss": 0.0 - shock.direct_moves @ book.weights,
                        "expected_loss": 0.0 - expected @ book.weights,
                        "tail_loss": float(sample_cvar(-returns @ book.weights, settings.confidence)),
                    }
                )
                if book in by_stock:
                    figures = {"weight": book.weights, "expected_move": expected, "loss": -expected * book.weights}
                    table = pd.DataFrame({"scenario": shock.name, "ticker": coverage.names, **figures})
                    parts.append(book.labelled(table[book.weights != 0]))
    return {"stress_shock": pd.DataFrame(totals), "stress_stocks": stacked(parts)}
