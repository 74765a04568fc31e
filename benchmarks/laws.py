"""The laws that all orders obey, on random books and mandates: laws.py [CASES [FIRST_SEED [real] [options]]]

Each law is checked from the tables and the words, by plain arithmetic, another run or another solver. With ``real`` the
prices are from the folder in CVARPORT_SHARED. With ``options`` each book has some.
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
from random_books import LIMITS, Case, random_case, real, simulated
from scipy import optimize

import cvarport

MOST_REVERSED = 0.01
MOST_WORSE = 0.005
# A cure may leave out slight orders for 1.5% more cost.
MOST_DEARER = 0.02


@dataclass
class Trial:
    """Each law's method gives None if the law does not bear on the case, and otherwise whether it holds."""

    case: Case
    notes: dict = field(default_factory=dict)

    def run(self, holdings=None, **changes):
        case = self.case
        return cvarport.compare(case.prices, holdings=holdings or case.book, **case.options | changes)

    @cached_property
    def study(self):
        return self.run()

    @cached_property
    def again(self):
        return self.run(self.study.holdings_after, cash=0)

    @cached_property
    def words(self):
        return " ".join(cvarport.summary(self.study).split())

    def frozen_holdings_keep_their_weights(self):
        if not self.case.frozen:
            return None
        frozen = list(self.case.frozen)
        now = self.study.tables["trade_weights"].set_index("ticker")["weight_now"][frozen]
        targets = self.study.tables["weights"].pivot(index="ticker", columns="portfolio", values="weight")
        return bool(targets.loc[frozen].sub(now, axis=0).abs().max(axis=None) < 1e-9) and not any(
            orders_of(self.study)[frozen]
        )

    def a_frozen_breach_is_not_chased(self):
        if not (self.case.frozen and self.case.options.get("max_risk_share", 1) < 1):
            return None
        lifted = self.run(stock_risk_shares=dict.fromkeys(self.case.frozen, (None, 1.0)))
        return bool((orders_of(lifted) - orders_of(self.study)).abs().sum() < 1e-3 * self.case.value)

    def no_risk_is_added_for_a_share_out_of_reach(self):
        broken = [one for one in self.study.portfolio.breaches if "--max-risk-share" in one.limit]
        if not broken:
            return None
        theirs = {"stock_risk_shares": {one.subject: (None, 1.0) for one in broken}}
        if "default" in broken[0].limit:
            # As the user's cap, with the same aim. Beside a derivative ours is another figure, which no option states.
            if self.study.mandate.fund.is_derivative.any():
                return None
            theirs["max_risk_share"] = self.study.mandate.cap / (1 - self.study.settings.headroom)
        lifted = self.run(**theirs)
        now, target, otherwise = (*stages(self.study)["cvar"][:2], stages(lifted)["cvar"]["target"])
        self.notes["now, target, lifted"] = now, target, otherwise
        return target <= (1 + MOST_WORSE) * max(now, otherwise)

    def orders_that_nothing_requires_are_worth_their_cost(self):
        verdicts = [is_worth_it(study) for study in (self.study, self.again) if needs_nothing(study)]
        return all(verdicts) if verdicts else None

    def a_second_run_reverses_next_to_nothing(self):
        return None if is_held_back(self.study) else self._reverses_little()

    def nor_does_one_with_a_fresh_allowance(self):
        return self._reverses_little() if is_held_back(self.study) else None

    def _reverses_little(self):
        first, second = orders_of(self.study).align(orders_of(self.again), fill_value=0.0)
        reversed_share = np.minimum(first.abs(), second.abs())[first * second < 0].sum() / self.case.value
        self.notes["reversed"] = round(reversed_share, 4)
        return reversed_share < MOST_REVERSED

    def a_looser_mandate_is_no_worse(self):
        options, looser = self.case.options, self.case.looser
        # Our own cap follows the limits on holdings, so those mandates are not one inside the other.
        moves_cap = "max_risk_share" not in options and looser.keys() & {"max_holdings", "min_position"}
        if not looser or moves_cap or not has_its_aims(self.study):
            return None
        other = self.run(**looser)
        tight, loose = (minimised(study, self.study) for study in (self.study, other))
        if "max_cvar" in looser and other.portfolio.invested > (1 + MOST_WORSE) * self.study.portfolio.invested:
            tight, loose = (-study.portfolio.invested for study in (self.study, other))  # cash is the first to be cut
        self.notes["tight, loose"] = tight, loose
        return loose <= tight + MOST_WORSE * abs(tight) + 1e-9 and other.exit_status <= self.study.exit_status

    def money_that_can_be_raised_is_raised(self):
        options, before = self.case.options, stages(self.study).loc["now"]
        if before["cash"] >= 0:
            return None
        trades = self.study.tables["trades"].set_index("ticker").drop(list(self.case.frozen))
        held = (trades["shares_now"] * trades["price"])[trades["currency"] == "AUD"].clip(lower=0)
        held = held[held.index.isin(self.case.prices.groups)]
        turnover = (self.case.prices.close * self.case.prices.volume).tail(60).mean()[held.index]
        sales = np.minimum(held, options.get("max_order_adv", np.inf) * turnover)
        sales = sales[(sales == held) | (sales > 1.1 * options.get("min_order", 0) + trades["price"][held.index])]
        is_too_fine = (
            options.get("max_turnover", 1) * before["value"] < options.get("min_order", 0) > -before["cash"] / 2
        )
        if 0.9 * sales.sum() < -before["cash"] or is_too_fine:
            return None
        return self.study.holdings_after.cash >= 0

    def a_hedge_is_no_worse_than_cash(self):
        if "hedge" not in self.case.options or self.case.book.others:
            return None
        options = {name: value for name, value in self.case.options.items() if name != "hedge"}
        with_cash = cvarport.compare(self.case.prices, holdings=self.case.book, **options | {"benchmark": "XJO"})
        return self.study.exit_status <= with_cash.exit_status

    def a_cure_is_the_cheapest(self):
        study = self.study
        is_plain = not self.case.options.keys() & {"max_holdings", "min_position", "min_brokerage", "hedge"}
        if not (study.settings.cure and is_plain and has_its_aims(study) and orders_of(study).any()):
            return None
        ours, theirs = cure_costs(study)
        self.notes["ours, theirs"] = ours, theirs
        return ours <= (1 + MOST_DEARER) * theirs

    def the_exit_status_is_that_of_risk(self):
        limits = {name: value for name, value in self.case.options.items() if name in LIMITS}
        limits |= {"benchmark": "XJO"} if "hedge" in self.case.options else {}
        checked = cvarport.assess(self.case.prices, holdings=self.study.holdings_after, models="sample", **limits)
        if abs(checked.tables["risk"]["cvar"][0] - stages(self.study)["cvar"]["after"]) > 1e-11:
            # An index that is a hedge is fitted beside the stocks, so without a future `risk` has another forecast.
            return None if "hedge" in self.case.options else False
        is_short = self.study.holdings_after.cash < -0.005
        says_so = self.words.startswith("LIMIT BREACHED"), "CASH SHORT" in self.words
        return says_so == (checked.breached, is_short) and (self.study.exit_status == 3 or not any(says_so))

    def what_is_said_of_the_target_is_true(self):
        study, words = self.study, self.words
        levels = study.mandate.without_defaults().levels(target_of(study), study.yardstick)
        is_met = not any(level.is_breached for level in levels)
        if "The target meets" in words and not is_met:
            return False
        if "NOT FULLY INVESTED" in words and study.holdings_after.cash < max(1e-3 * self.case.value, 500):
            return False
        is_invested = study.holdings_after.cash < 1e-3 * self.case.value
        if study.rebalance.conflict and study.exit_status == 0 and is_invested:
            return False
        frozen = [level.subject for level in levels if level.is_breached and level.subject in self.case.frozen]
        has_cause = study.rebalance.conflict is not None or (frozen and "cannot be traded" in words)
        # Orders that end inside every limit have no conflict to explain, and must not claim one.
        return is_met or bool(has_cause) or study.exit_status == 0

    def advice_works(self):
        conflict = self.study.rebalance.conflict
        if not (conflict and conflict.remedies):
            return None
        changes = {}
        for old, new in conflict.remedies[0].items():
            changes[old.setting] = changed(changes.get(old.setting, self.case.options[old.setting]), old, new)
        other = self.run(**changes)
        is_met = other.tables["limits"].query("portfolio == @other.settings.leading and breached")
        is_met = is_met[~is_met["subject"].isin(self.case.frozen) & ~is_met["limit"].str.contains("default|long only")]
        self.notes["advice"] = changes
        return is_met.empty and not (self.study.rebalance.idle and other.rebalance.idle)


FRESH_ALLOWANCE = "2. The same, after a rule for orders held the first"
LAWS = {
    "1. A frozen holding keeps its weight": Trial.frozen_holdings_keep_their_weights,
    "1. Its breach is not chased": Trial.a_frozen_breach_is_not_chased,
    "1. No risk is added for a share out of reach": Trial.no_risk_is_added_for_a_share_out_of_reach,
    "2. Orders are worth their cost": Trial.orders_that_nothing_requires_are_worth_their_cost,
    "2. A second run reverses under 1%": Trial.a_second_run_reverses_next_to_nothing,
    FRESH_ALLOWANCE: Trial.nor_does_one_with_a_fresh_allowance,
    "3. A looser mandate is no worse": Trial.a_looser_mandate_is_no_worse,
    "4. Money that can be raised is raised": Trial.money_that_can_be_raised_is_raised,
    "4. A hedge gives way to cash": Trial.a_hedge_is_no_worse_than_cash,
    "5. A cure is the cheapest": Trial.a_cure_is_the_cheapest,
    "6. The exit status is that of risk": Trial.the_exit_status_is_that_of_risk,
    "6. What is said of the target is true": Trial.what_is_said_of_the_target_is_true,
    "6. The advice works": Trial.advice_works,
}


def orders_of(study):
    return study.tables["trades"].set_index("ticker")["value_traded"]


def stages(study):
    return study.tables["trade_summary"].set_index("stage")


def target_of(study):
    return study.portfolio.weights.to_numpy()


def cost_of(study, weights):
    """As a share of the value, from the manual's formula."""
    fund, settings = study.mandate.fund, study.settings
    moves = np.abs(weights - fund.current)
    impact = settings.impact * study.yardstick.volatility * np.sqrt(moves * fund.value / fund.turnovers)
    return float(moves @ (np.where(fund.is_stock, settings.cost_bps, 2) / 1e4 + np.nan_to_num(impact) * fund.is_stock))


def minimised(study, reference):
    """The cost of a cure. Otherwise the model's CVaR, at the reference's tail, and the weighted costs, for each dollar
    in stocks; but with a hedge, the cash."""
    weights, fund = target_of(study), study.mandate.fund
    if study.settings.cure:
        return cost_of(study, weights) / (1 + MOST_DEARER) if study is not reference else cost_of(study, weights)
    if study.settings.hedge and study.settings.max_cvar:
        return -fund.invested(weights)
    risk = reference.runs["sample"].risk.with_tail_of(target_of(reference))
    borrow = np.maximum(-weights, 0) @ fund.is_stock * study.settings.borrow_bps / 1e4 / 12
    return (risk.cvar(weights) + study.settings.cost_weight * (cost_of(study, weights) + borrow)) / fund.invested(
        weights
    )


def has_its_aims(study):
    """Whether the target has all its headroom, our own cap and, unless it may hold cash, all its money invested."""
    mandate, weights = study.mandate, target_of(study)
    mandate = mandate.without_defaults() if study.settings.cure else mandate
    invested = mandate.fund.invested(weights) - mandate.budget
    may_hold_cash = study.settings.cure or study.settings.max_cvar
    return is_at_aims(mandate, weights) and weights.any() and invested < 1e-6 and (may_hold_cash or invested > -1e-6)


def is_at_aims(mandate, weights):
    return min(room_to_aims(mandate, weights), default=0.0) > -1e-5


def room_to_aims(mandate, weights):
    levels = mandate.levels(weights, mandate.fund.yardstick)
    return [
        level.headroom - level.limit.headroom_of(mandate.headroom) * abs(level.bound)
        for level in levels
        if not mandate.is_of_frozen(level)
    ]


def is_held_back(study):
    """Whether the orders used up their turnover, or a largest order, or had to open a holding with a whole parcel.

    A second run has a fresh allowance of the first two, and may trim the holding, so its problem is another one.
    """
    levels = study.tables["limits"].query("portfolio == @study.settings.leading")
    is_used_up = levels["limit"].str.contains("--max-turnover|--max-order-adv") & levels["binding"]
    trades = study.tables["trades"].set_index("ticker").query("shares_now == 0 and shares_traded > 0")
    wanted = study.portfolio.weights[trades.index] * stages(study)["value"]["now"]
    return bool(is_used_up.any() or (study.settings.min_weight and (wanted < 500).any()))


def needs_nothing(study):
    """Whether the book has its aims, and no cash to raise or invest, nor a hedge to lift."""
    mandate = study.mandate
    is_invested = abs(mandate.fund.invested(mandate.current) - mandate.budget) < 2e-3 and not mandate.fund.flow
    is_funded = mandate.fund.invested(mandate.current) <= mandate.budget
    return is_invested and is_funded and not study.settings.hedge and is_at_aims(mandate, mandate.current)


def is_worth_it(study):
    trades, summary = study.tables["trades"], stages(study)
    if trades["value_traded"].abs().sum() < 4e-3 * summary["value"]["now"]:
        return True  # no more than the cash that was idle
    cost = trades[["cost", "impact"]].sum(axis=None) / summary["value"]["now"]
    invested = 1 - summary["cash"] / summary["value"]
    cvars = summary["cvar"] / invested * invested["now"]
    return cvars["now"] - cvars["after"] >= study.settings.cost_weight * cost


def cure_costs(study):
    """Ours, and the least that SLSQP finds at the same aims, from the book and from our own answer."""
    mandate, ours = study.mandate.without_defaults(), target_of(study)
    now, size = mandate.current, ours.size
    is_free = ~mandate.frozen
    least = cost_of(study, ours)

    def weights(moves):
        return now + moves[:size] - moves[size:]

    # A short that is held stays short or is closed, so that every portfolio has the same levels.
    def room(moves):
        held = np.where(now < 0, np.minimum(weights(moves), -1e-12), np.maximum(weights(moves), 1e-12))
        return 100 * np.array([*room_to_aims(mandate, held), mandate.budget - mandate.fund.invested(held)])

    bounds = [(0, free * (1 if held >= 0 else -held)) for free, held in zip(is_free, now, strict=True)]
    bounds += [(0, free * (held if held >= 0 else mandate.may_short)) for free, held in zip(is_free, now, strict=True)]
    for start in (now, ours):
        found = optimize.minimize(
            lambda moves: (
                (cost_of(study, now + moves[:size]) + cost_of(study, now + moves[size:])) / cost_of(study, ours)
            ),
            np.concatenate([np.maximum(start - now, 0), np.maximum(now - start, 0)]),
            bounds=bounds,
            constraints={"type": "ineq", "fun": room},
            options={"maxiter": 25},
        )
        if room(found.x).min() > -1e-5:
            least = min(least, cost_of(study, weights(found.x)))
    return cost_of(study, ours), least


def changed(option, old, new):
    """The option's value with one of its limits moved, or taken out."""
    if old.setting in ("buy_only", "no_trade"):
        return False if old.setting == "buy_only" else []
    if not isinstance(option, dict):
        return 0 if new is None else type(option)(new.bound) if old.measure == "count" else new.bound
    bound = new and new.bound
    return option | {old.name: (bound, None) if old.is_floor else (None, bound)} if new else {}


def verdicts_of(case):
    """By law, and the figures behind them."""
    trial = Trial(case)
    return {law: holds(trial) for law, holds in LAWS.items()}, trial.notes


def _tried(seed, market, with_options):
    case = random_case(seed, market, with_options)
    try:
        verdicts, notes = verdicts_of(case)
    except Exception as error:
        verdicts, notes = {"No error": False}, repr(error)
    return verdicts, f"{case} {notes}"


def main(cases=600, first=0, *words):
    seeds = range(int(first), int(first) + int(cases))
    tried = partial(_tried, market=real if "real" in words else simulated, with_options="options" in words)
    checked, broken = Counter(), Counter()
    with ProcessPoolExecutor() as pool:
        for verdicts, said in pool.map(tried, seeds):
            checked.update(law for law, holds in verdicts.items() if holds is not None)
            failed = [law for law, holds in verdicts.items() if holds is not None and not holds]
            broken.update(failed)
            if failed:
                print(f"{'; '.join(failed)}: {said}", flush=True)
    print(
        pd.DataFrame({"Cases that it bears on": checked, "Broken": broken})
        .fillna(0)
        .astype(int)
        .sort_index()
        .to_string()
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
