"""The home currency, those that are quoted in hundredths, and how an amount is written."""

_IN_HUNDREDTHS = {"GBp": "GBP", "GBX": "GBP", "ZAc": "ZAR", "ZAC": "ZAR", "ILA": "ILS", "USX": "USD", "AUc": "AUD"}
HOME = "AUD"
# ISO's code for no currency, which a stock has while its own is not known.
UNKNOWN_CURRENCY = "XXX"
_CODES = (
    "AED ARS AUD BRL CAD CHF CLP CNH CNY COP CZK DKK EGP EUR FJD GBP HKD HUF IDR ILS INR ISK JPY KRW KWD KZT MAD MXN "
    "MYR NGN NOK NZD PEN PGK PHP PKR PLN QAR RON RUB SAR SEK SGD THB TRY TWD USD VND ZAR"
)
CURRENCIES = frozenset(_CODES.split())


def main_unit(code: str) -> tuple[str, float]:
    """The currency of a unit such as GBp, and what one of that unit is worth in it."""
    return (_IN_HUNDREDTHS[code], 0.01) if code in _IN_HUNDREDTHS else (code.upper(), 1.0)


def money(amount: float, currency: str | None, places: int = 0) -> str:
    """An amount as text, such as ``-$1,200`` or ``USD 50``. A dollar sign is only ever the Australian dollar's."""
    sign = "-" if round(amount, places) < 0 else ""
    symbol = "$" if currency in (None, HOME) else f"{currency} "
    return f"{sign}{symbol}{abs(amount):,.{places}f}"
