"""Named moves of stocks, groups, drivers or the benchmark, carried to every holding."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from cvarport.dependence.fit import fit_dependence
from cvarport.dependence.model import Dependence, labelled
from cvarport.errors import DataError, NumericalError
from cvarport.margins.simulation import Law, Simulator
from cvarport.market.instruments import of_kind
from cvarport.numerics.arrays import Floats
from cvarport.risk.forecast import Forecast
from cvarport.risk.options import leverages_of
from cvarport.risk.sample import sample_cvar
from cvarport.risk.shocks import (
    DRIVERS_WIDENING,
    carried_to_all,
    elliptical_returns_given,
    returns_given,
    with_shared_far_tails,
)
from cvarport.risk.translation import Translation, translation_of
from cvarport.studies.settings import MeasureSettings
from cvarport.studies.subjects import subject_of

# With no shock named, the largest holding moves this much against the book. It is only a round number.
DEFAULT_SHOCK = -0.1
# The moves of a joint shock agree if some returns give them all to within this, which is only rounding.
MOVES_AGREE = 1e-9


class Shock(NamedTuple):
    """One day's moves that a stress takes as given.

    ``rows @ returns`` is `moves`. `asked` has each name with its move, as the user gave them.
    """

    asked: dict[str, float]
    is_joint: bool
    rows: Floats
    moves: Floats

    def direct_moves(self, forecast: Forecast) -> Floats:
        """The moves of instruments named one by one, of derivatives on them, and of what is in a moved currency."""
        single = np.count_nonzero(self.rows, axis=1) == 1
        named, by_rate = self.moves[single] @ self.rows[single], self.translation(forecast).moves
        return forecast.with_options_revalued(named[forecast.followed] + by_rate, by_rate)

    def translation(self, forecast: Forecast) -> Translation:
        """What its moves of exchange rates do to foreign holdings.

        A holding that it names has the move that was asked for, in the study's currency.
        """
        single = np.count_nonzero(self.rows, axis=1) == 1
        is_named = self.rows[single].any(axis=0)
        instruments = list(forecast.instruments)
        for place in np.flatnonzero(is_named).tolist():
            instruments[place] = instruments[place]._replace(currency="")
        return translation_of(self.asked, instruments, forecast.currency)

    def lone_stock(self, forecast: Forecast) -> str:
        """The fitted stock that it moves, if it moves nothing else."""
        place = int(self.rows[0].argmax())
        is_lone = np.count_nonzero(self.rows) == 1 and forecast.is_stock[place] and not forecast.links.is_linked[place]
        return forecast.tickers[place] if is_lone else ""


class ShockLoss(NamedTuple):
    """One book's loss on what the shock names, its expected loss in all, and its CVaR that day."""

    shock: Shock
    direct_loss: float
    expected_loss: float
    tail_loss: float
    expected_moves: Floats


class Shocks:
    """A study's shocks, and what they cost any book.

    With none named, the largest holding of the `lead` weights falls, or rises if it is short.
    """

    def __init__(self, forecast: Forecast, settings: MeasureSettings, lead: Floats) -> None:
        self.forecast = forecast
        self.settings = settings
        alone = settings.shock
        if not (alone or settings.joint_shock):
            alone = _default_shock(lead, forecast)
        self.shocks = [
            Shock({name: move}, False, rows, np.full(len(rows), move))
            for name, (rows, move) in _subjects("--shock", alone, forecast).items()
        ]
        if settings.joint_shock:
            self.shocks.append(_joint(_subjects("--joint-shock", settings.joint_shock, forecast)))
        self._simulators: dict[Law, Simulator] = {}
        self._fits_by_holdings: dict[tuple[str, ...], tuple[Simulator, Dependence]] = {}

    def losses(self, books: Sequence[Floats], dependence: Dependence, model: str | None) -> list[list[ShockLoss]]:
        """The loss of each book's weights under each shock.

        If the `model` of the `dependence` is named, it is fitted again on each book's own stocks to carry a stock's
        shock, so that stocks which are not held have no say in that.
        """
        by_book: list[list[ShockLoss]] = [[] for _ in books]
        for shock in self.shocks:
            # The options are revalued once for all the books that share the study's own draws.
            shared = cache(partial(self._revalued_returns, shock, dependence))
            direct_moves = shock.direct_moves(self.forecast)
            stock = shock.lone_stock(self.forecast)
            for weights, losses in zip(books, by_book, strict=True):
                drawn = None
                if stock and model:
                    drawn = self._among_holdings(stock, shock.moves[0], weights, model)
                returns = shared() if drawn is None else self._revalued(shock, drawn)
                # Any other shock leaves the rest of each return at the whole market's scale on volatility.
                scale = 1.0 if stock else self.forecast.next_day.yardstick.tail.multiple(weights)
                losses.append(self._loss(shock, direct_moves, returns, weights, scale))
        return by_book

    def _revalued(self, shock: Shock, returns: Floats) -> Floats:
        """The `returns`, with each option's worked out from its underlying's."""
        return self.forecast.with_options_revalued(returns, shock.translation(self.forecast).moves)

    def _revalued_returns(self, shock: Shock, dependence: Dependence) -> Floats:
        return self._revalued(shock, self._returns(shock, dependence))

    def _loss(self, shock: Shock, direct_moves: Floats, returns: Floats, weights: Floats, scale: float) -> ShockLoss:
        expected = returns.mean(axis=0)
        surprises = (returns - expected) @ weights * scale
        tail = float(sample_cvar(-expected @ weights - surprises, self.forecast.settings.confidence))
        direct = float(0.0 - direct_moves @ weights)
        return ShockLoss(shock, direct, float(0.0 - expected @ weights), tail, expected)

    def _returns(self, shock: Shock, dependence: Dependence) -> Floats:
        """Draws of the day's returns given the shock, (draws, instruments)."""
        forecast, margins = self.forecast, self.forecast.margins
        if stock := shock.lone_stock(forecast):
            # It goes through the model's copula, which may have more to say than a correlation.
            if dependence.law not in self._simulators:
                self._simulators[dependence.law] = with_shared_far_tails(Simulator.of_law(margins, dependence.law))
            simulator = self._simulators[dependence.law]
            drawn = returns_given(simulator, dependence, margins.tickers.index(stock), shock.moves[0], forecast.seed)
            return forecast.links.draw(drawn, 1, forecast.seed)
        moves_driver = shock.rows[:, forecast.is_driver].any()
        # The stocks' betas to a driver or a future's series are measured. A copula or a lasso would thin them out.
        is_measured = moves_driver or shock.rows[:, forecast.is_fitted_series].any()
        covariance = forecast.next_day.yardstick.covariance if is_measured else forecast.covariance_under(dependence)
        widening = DRIVERS_WIDENING if moves_driver else np.inf
        linear = elliptical_returns_given(covariance, dependence.nu, shock.rows, shock.moves, forecast.seed, widening)
        return shock.translation(forecast).compounded(linear, of_kind(forecast.instruments, "cash"))

    def _among_holdings(self, stock: str, move: float, weights: Floats, model: str) -> Floats | None:
        """Draws of the returns given one stock's move, from the model fitted to the book's own stocks.

        None if the study's own fit serves: the book holds every stock, or the model cannot be fitted again.
        """
        forecast = self.forecast
        is_held = forecast.in_fitted(np.abs(weights)) != 0
        each_fitted = zip(forecast.margins.tickers, is_held, strict=True)
        tickers = tuple(ticker for ticker, held in each_fitted if held or ticker == stock)
        if len(tickers) == is_held.size or model in self.settings.own_models:
            return None
        if tickers not in self._fits_by_holdings:
            margins = forecast.margins.among(list(tickers))
            try:
                fitted = fit_dependence(model, margins, self.settings) if len(tickers) > 1 else None
            except NumericalError:
                return None
            dependence = fitted or Dependence(labelled(np.ones((1, 1)), [stock]))
            self._fits_by_holdings[tickers] = (
                with_shared_far_tails(Simulator.of_law(margins, dependence.law)),
                dependence,
            )
        simulator, dependence = self._fits_by_holdings[tickers]
        drawn = returns_given(simulator, dependence, tickers.index(stock), move, forecast.seed)
        return carried_to_all(drawn, forecast.places(tickers), forecast.next_day.yardstick.covariance, forecast.seed)


def _default_shock(weights: Floats, forecast: Forecast) -> dict[str, float]:
    """A move against the largest holding. A book that has options and no stock is shocked through an underlying."""
    has_only_options = weights[forecast.is_option].any() and not weights[forecast.is_stock].any()
    exposures = weights * leverages_of(forecast.instruments)
    is_candidate = forecast.is_option if has_only_options else forecast.is_stock
    largest = np.where(is_candidate, np.abs(exposures), -1.0).argmax()
    move = -DEFAULT_SHOCK if exposures[largest] < 0 else DEFAULT_SHOCK
    return {forecast.instruments[largest].follows: move}


def _joint(subjects: dict[str, tuple[Floats, float]]) -> Shock:
    # A stock's own move takes the place of its group's.
    widest_first = sorted(subjects.values(), key=lambda subject: -len(subject[0]))
    by_row = {row.tobytes(): (row, move) for rows, move in widest_first for row in rows}
    rows = np.array([row for row, _ in by_row.values()])
    moves = np.array([move for _, move in by_row.values()])
    nearest_returns = np.linalg.lstsq(rows, moves)[0]
    if np.abs(rows @ nearest_returns - moves).max() > MOVES_AGREE:
        raise DataError("--joint-shock moves the benchmark and all its stocks, by amounts that do not agree.")
    return Shock({name: move for name, (_, move) in subjects.items()}, True, rows, moves)


def _subjects(option: str, moves: dict[str, float], forecast: Forecast) -> dict[str, tuple[Floats, float]]:
    """By its proper name, the rows of what each word names, and its move."""
    subjects = {}
    for word, move in moves.items():
        name, rows = subject_of(option, word, forecast)
        if name in subjects:
            raise DataError(f"{option}: {word} is given twice.")
        subjects[name] = (rows, move)
    return subjects
