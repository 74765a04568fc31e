"""Amounts and counts as a committee would say them."""

from cvarport.market.currencies import money

# From here up, cents are noise.
WHOLE_DOLLARS = 1000


def amount(figure: float, currency: str | None) -> str:
    """Without its sign, which the sentence gives."""
    size = abs(figure)
    for unit, word in ((1e9, "billion"), (1e6, "million")):
        if round(size / unit, 3) >= 1:
            return f"{money(size / unit, currency, 2 if size < 10 * unit else 1)} {word}"
    return money(round(size, -3) if size >= 1e5 else size, currency)


def exact_amount(figure: float, currency: str | None) -> str:
    return money(figure, currency, 2 if abs(figure) < WHOLE_DOLLARS else 0)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"one {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def loss_or_gain(loss: float, places: int = 1) -> str:
    return f"a {'gain' if loss < 0 else 'loss'} of {abs(loss):.{places}%}"
