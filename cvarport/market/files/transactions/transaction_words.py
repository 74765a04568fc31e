"""What the words of a transaction say: its type, whether it was done, and which way the money went."""

import re
from functools import lru_cache

from cvarport.errors import DataError
from cvarport.market.files.lists.records import Record

IN, OUT, UNTOLD = 1, -1, 0
_PAYMENTS = (
    ("dividend", r"dividend|\bdivs?\b|distribution|withholding|return of capital|capital return"),
    ("interest", r"(?<!fixed )\binterest"),
    ("fee", r"\b(fees?|charges?|tax|gst|expenses?|brokerage(?! acc)|commission)\b"),
)
# The first that matches is the meaning. A trade or a transfer has yet to be given its direction.
_MEANINGS = (
    ("cancelled", r"cancel(?!lation fee)|reject"),
    ("balance", r"(opening|closing) balance|(brought|carried) forward"),
    ("corporate action", r"split|consolidation|bonus(?! interest)|merger|spin-?off|(name|code|ticker) change"),
    ("reinvestment", r"\bdrp\b|reinvest"),
    ("buy-back", r"\bbuy[- ]?back"),
    ("buy", r"^(b|bot)$|\b(buy|bought|purchased?)\b"),
    ("sell", r"^(s|sld)$|\b(sell|sold|sale)\b"),
    *_PAYMENTS,
    ("transfer", r"deposits? ?(&|and|/) ?withdrawals?"),
    ("deposit", r"deposit|contribution|subscription|application|\b(transfer|cash) in\b"),
    ("withdrawal", r"withdraw|redemption|\b(transfer|cash) out\b"),
    ("transfer", r"transfer|direct (credit|debit)|\b(eft|bpay|osko)\b"),
    ("trade", r"^(trades?|contract)$"),
)
# A trade counts from its own day, so one that only waits to settle is done. Order and Trade are a statement's levels.
_DONE = re.compile(
    r"(order |trade )?(fully )?(completed?|confirmed|filled|executed|settled|processed|matched|traded|paid)"
    r"( in full| \(100%\)|\W+chess)?|done|ok|success(ful)?|(un)?reconciled|unconfirmed|final(i[sz]ed)?|"
    r"allocated|contracted|actual|verified|valid|credited|debited|n/a|"
    r"posted|cleared|booked|received|reinvested|unsettled|(pending|awaiting) settlement|settlement pending|"
    r"order|trade|execution|\W*"
)
_NOT_DONE = re.compile(
    r"(order )?(cancell?ed|rejected|expired|declined|dishonou?red)\b.*|cancel|failed|unsuccessful|void(ed)?|"
    r"unfilled|not (filled|executed)|open|pending|working|placed|queued|purged|closedlot"
)
# "Dividend net of withholding tax" is a dividend, and not the tax.
_ASIDE = re.compile(
    r"\b(net of|gross of|after|before|less|no|nil|to cover|to pay) (\S+ ){0,2}?(withh|tax|fee|charge).*|"
    r"\btax (rate|credit|offset|statement|component|year)s?\b|\([^()]*withheld:? \$?\d[^()]*\)"
)
# These words reverse the usual direction of each kind of income, and of a fee.
_TAKEN = r"withh[oe]ld|\b(wht|fees?|charge[ds]?|expenses?)\b|\btax\b(?![- ](deferred|free|exempt))"
_CHARGED = {
    "dividend": re.compile(rf"{_TAKEN}|\bshort (dividend|position|sale)|\bon short"),
    "interest": re.compile(rf"{_TAKEN}|\b(debit|dr|loan(?! notes?)|margin|borrow\w*|overdra\w+|payable|costs?)\b"),
}
_REFUNDED = re.compile(r"rebate|refund|reclaim")
_EARNED = re.compile(r"interest (received|earned|income)|credit interest")
# A "transfer to" anything but the owner's bank may be to this very account.
_BANK = r"((my|your|linked|nominated|external) )*bank( account)?$"
_GOES_OUT = re.compile(rf"direct debit|\b(outgoing|outward)\b|transfer to {_BANK}")
_COMES_IN = re.compile(rf"direct credit|\b(incoming|inward)\b|transfer from {_BANK}")
_MAY_GO_OUT = re.compile(r"\bto\b|\b(bpay|payment)\b(?!.*\bfrom\b)")
_SAVINGS = re.compile(r"\b(cma|cash management|savings|term deposit)\b")
# A withdrawal for school fees or the owner's tax is no cost of the fund's.
_FUNDS_OWN_FEE = re.compile(
    r"\b(account\w*|admin\w*|advi[sc]\w+|audit|bank|brokerage|commission|custody|management|monthly|annual|"
    r"performance|platform|service|transaction|transfer)\b|^(deposit|withdrawal) (fees?|charges?)\b"
)


def _plain(words: str) -> str:
    return words.lower().replace("_", " ").strip()


def _words_of(record: Record) -> str:
    """A row's type and details, without any aside about what was taken from the amount."""
    return _ASIDE.sub("", _plain(f"{record['type']} {record['details']}"))


@lru_cache(maxsize=10_000)
def meaning_in(words: str) -> str:
    """The first of `_MEANINGS` that the words have. Empty if they have none."""
    return next((meaning for meaning, pattern in _MEANINGS if re.search(pattern, _plain(words))), "")


def meaning_of_type(record: Record) -> str:
    """The meaning of a row's type. A bank's types only say how money moved, so there the details may say what for."""
    meaning = meaning_in(record["type"])
    is_bank_flow = _plain(record["type"]) in ("deposit", "withdrawal")
    if meaning != "transfer" and not is_bank_flow:
        return meaning
    words = _words_of(record)
    payment = next((kind for kind, pattern in _PAYMENTS if re.search(pattern, words)), "")
    if not payment:
        return meaning
    if meaning == "transfer":
        return payment
    if payment == "fee" and not _FUNDS_OWN_FEE.search(words):
        return meaning
    # A withdrawal of dividends, or a deposit for fees, is still the owner's money.
    direction = IN if meaning == "deposit" else OUT
    return payment if direction == usual_direction(record, payment) else meaning


def with_active_as_done(records: list[Record], heading: str) -> list[Record]:
    """An active entry of a ledger is one that stands. An active order, as beside a filled one, may yet be done."""
    statuses = {_plain(record["status"]) for record in records} - {""}
    if "order" in heading.lower() or any(map(_DONE.fullmatch, statuses)):
        return records
    return [record | {"status": ""} if _plain(record["status"]) == "active" else record for record in records]


def was_done(record: Record) -> bool:
    """Whether the row's status says that it took place. A status that is not known is refused."""
    status = _plain(record["status"])
    if _DONE.fullmatch(status):
        return True
    if _NOT_DONE.fullmatch(status):
        return False
    raise DataError(
        f"{record['place']}: its status, {record['status'][:60]!r}, does not say whether it was done. Write Completed, "
        "with the quantity and amount that were done, or Cancelled."
    )


def marked_direction(record: Record) -> int:
    """The direction of a row that is marked as a debit or a credit, as its type or in a column of its own."""
    marks = {_plain(record[role]).rstrip(".") for role in ("debit_or_credit", "type")}
    if marks & {"debit", "dr"} or record["debit_or_credit"].upper() == "D":
        return OUT
    if marks & {"credit", "cr"} or record["debit_or_credit"].upper() == "C":
        return IN
    return UNTOLD


def worded_direction(record: Record) -> int:
    """The direction that words such as "direct debit" give, if they give only one."""
    words = _words_of(record)
    goes_out, comes_in = bool(_GOES_OUT.search(words)), bool(_COMES_IN.search(words))
    if goes_out == comes_in:
        return UNTOLD
    return OUT if goes_out else IN


def transfer_direction(record: Record) -> int:
    """The direction of a transfer, which its details may give by calling it a deposit or a withdrawal."""
    by_details = {"deposit": IN, "withdrawal": OUT}.get(meaning_in(record["details"]), UNTOLD)
    return by_details or worded_direction(record)


def may_go_out(record: Record) -> bool:
    """Whether a transfer's words hint at money out, as "Transfer to J Smith" does."""
    return bool(_MAY_GO_OUT.search(_words_of(record)))


def usual_direction(record: Record, meaning: str) -> int:
    """The direction of a dividend, interest or a fee, by what its words call it."""
    words = _words_of(record)
    if _REFUNDED.search(words):
        return IN
    if meaning == "fee":
        return OUT
    if _CHARGED[meaning].search(words):
        # Interest received on a loan is income, but the tax on it is not.
        is_earned = _EARNED.search(words) and not re.search(_TAKEN, words)
        return IN if is_earned else OUT
    # A bank means that it paid the fund, and a bookkeeper that the fund paid.
    if "interest paid" in words and meaning_in(record["type"]) != "deposit" and not _SAVINGS.search(words):
        return UNTOLD
    return IN
