"""Named moves of stocks, groups, drivers or the benchmark, carried to every holding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvarport.dependence.model import Dependence
from cvarport.errors import DataError
from cvarport.margins.simulation import Law, Simulator
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast
from cvarport.risk.sample import sample_cvar
from cvarport.risk.shocks import DRIVERS_WIDENING, elliptical_returns_given, returns_given, with_shared_far_tails
from cvarport.studies.settings import MeasureSettings
from cvarport.studies.subjects import subject_of

DEFAULT_SHOCK = -0.1


class Shock(NamedTuple):
    """``rows @ returns`` is `moves`. `asked` has each name with its move, as the user gave them."""

    asked: dict[str, float]
    is_joint: bool
    rows: Floats
    moves: Floats

    def direct_moves(self, forecast: Forecast) -> Floats:
        """Of the instruments that it names one by one, and of the futures on them."""
        single = np.count_nonzero(self.rows, axis=1) == 1
        sources = forecast.places([one.follows for one in forecast.instruments])
        return np.asarray(self.moves[single] @ self.rows[single])[sources]


class ShockLoss(NamedTuple):
    """One book's loss on what the shock names, its expected loss in all, and its CVaR that day."""

    shock: Shock
    direct_loss: float
    expected_loss: float
    tail_loss: float
    expected_moves: Floats


class Shocks:
    """With none named, the largest holding of the `lead` weights falls, or rises if it is short."""

    def __init__(self, forecast: Forecast, settings: MeasureSettings, lead: Floats) -> None:
        self.forecast = forecast
        alone = settings.shock
        if not (alone or settings.joint_shock):
            largest = int(np.where(forecast.is_stock, np.abs(lead), -1.0).argmax())
            alone = {forecast.tickers[largest]: -DEFAULT_SHOCK if lead[largest] < 0 else DEFAULT_SHOCK}
        self.shocks = [
            Shock({name: move}, False, rows, np.full(len(rows), move))
            for name, (rows, move) in _subjects("--shock", alone, forecast).items()
        ]
        if settings.joint_shock:
            self.shocks.append(_joint(_subjects("--joint-shock", settings.joint_shock, forecast)))
        self._simulators: dict[Law, Simulator] = {}

    def losses(self, books: Sequence[Floats], dependence: Dependence) -> list[list[ShockLoss]]:
        """For each book's weights, under each shock."""
        found: list[list[ShockLoss]] = [[] for _ in books]
        for shock in self.shocks:
            returns = self._returns(shock, dependence)
            expected = returns.mean(axis=0)
            for weights, losses in zip(books, found, strict=True):
                surprises = (returns - expected) @ weights * self._own_scale(shock, weights)
                tail = float(sample_cvar(-expected @ weights - surprises, self.forecast.settings.confidence))
                direct = float(0.0 - shock.direct_moves(self.forecast) @ weights)
                losses.append(ShockLoss(shock, direct, float(0.0 - expected @ weights), tail, expected))
        return found

    def _own_scale(self, shock: Shock, weights: Floats) -> float:
        """What a driver leaves unexplained is drawn at the whole market's scale on volatility, not at the book's."""
        return self.forecast.next_day.yardstick.tail.multiple(weights) if self._moves_driver(shock) else 1.0

    def _moves_driver(self, shock: Shock) -> bool:
        return bool(shock.rows[:, self.forecast.is_driver].any())

    def _returns(self, shock: Shock, dependence: Dependence) -> Floats:
        forecast, margins = self.forecast, self.forecast.margins
        moves_driver = self._moves_driver(shock)
        if moves_driver or shock.rows[:, forecast.is_fitted_series].any():
            # The stocks' betas to a driver or a future's series are measured. A copula or a lasso would thin them out.
            covariance = forecast.next_day.yardstick.covariance
            widening = DRIVERS_WIDENING if moves_driver else np.inf
            return elliptical_returns_given(covariance, dependence.nu, shock.rows, shock.moves, forecast.seed, widening)
        ticker = forecast.tickers[int(shock.rows[0].argmax())]
        if np.count_nonzero(shock.rows) > 1 or ticker not in margins.fits:
            covariance = forecast.covariance_under(dependence)
            return elliptical_returns_given(covariance, dependence.nu, shock.rows, shock.moves, forecast.seed)
        # One of the model's own stocks goes through its copula, which may have more to say than a correlation.
        if dependence.law not in self._simulators:
            self._simulators[dependence.law] = with_shared_far_tails(Simulator.of_law(margins, dependence.law))
        simulator = self._simulators[dependence.law]
        drawn = returns_given(simulator, dependence, margins.tickers.index(ticker), shock.moves[0], forecast.seed)
        return forecast.links.draw(drawn, 1, forecast.seed)


def _joint(subjects: dict[str, tuple[Floats, float]]) -> Shock:
    # A stock's own move takes the place of its group's.
    widest_first = sorted(subjects.values(), key=lambda subject: -len(subject[0]))
    by_row = {row.tobytes(): (row, move) for rows, move in widest_first for row in rows}
    rows, moves = map(np.array, zip(*by_row.values(), strict=True))
    if np.abs(rows @ np.linalg.lstsq(rows, moves)[0] - moves).max() > 1e-9:
        raise DataError("--joint-shock moves the benchmark and all its stocks, by amounts that do not agree.")
    return Shock({name: move for name, (_, move) in subjects.items()}, True, rows, moves)


def _subjects(option: str, moves: dict[str, float], forecast: Forecast) -> dict[str, tuple[Floats, float]]:
    """By its proper name, the rows of what each word names, and its move."""
    found = {}
    for word, move in moves.items():
        name, rows = subject_of(option, word, forecast)
        if name in found:
            raise DataError(f"{option}: {word} is given twice.")
        found[name] = (rows, move)
    return found
