"""Amounts and counts as a committee would say them."""

from cvarport.market.currencies import money

# From here up, cents are noise.
WHOLE_DOLLARS = 1000
# From here up, a rough amount is rounded to thousands.
WHOLE_THOUSANDS = 1e5
# A smaller share would be shown as 0.0%, so it is not worth a sentence.
LEAST_SHOWN = 5e-4


def amount(figure: float, currency: str | None) -> str:
    """A rough amount, such as "$1.25 million". It has no sign, which the sentence gives."""
    size = abs(figure)
    for unit, word in ((1e9, "billion"), (1e6, "million")):
        if round(size / unit, 3) >= 1:
            places = 2 if size < 10 * unit else 1
            return f"{money(size / unit, currency, places)} {word}"
    if size >= WHOLE_THOUSANDS:
        size = round(size, -3)
    return money(size, currency)


def exact_amount(figure: float, currency: str | None) -> str:
    """An amount to the dollar, or to the cent if it is small."""
    return money(figure, currency, 2 if abs(figure) < WHOLE_DOLLARS else 0)


def counted(number: int, noun: str, plural: str = "") -> str:
    """As in "one limit" or "3 limits"."""
    return f"one {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def loss_or_gain(loss: float, places: int = 1) -> str:
    """As in "a loss of 2.0%", or "a gain of 2.0%" for a loss below zero."""
    return f"a {'gain' if loss < 0 else 'loss'} of {abs(loss):.{places}%}"
