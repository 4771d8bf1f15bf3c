"""When two spellings are one value, and when a word stands for a gap."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from unicodedata import normalize

ERRORS = frozenset({"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"})  # Excel's
GAP_WORDS = ERRORS | {"", "?", "na", "n/a", "nan", "null", "<na>"}
# Among numbers or dates these can mean nothing else either. Among categories they can.
NUMBER_GAP_WORDS = GAP_WORDS | {"none", "nat", "-", "--", ".", "–", "—", "n.a.", "missing"}
FLAGS = frozenset({"yes", "no", "ok", "true", "false"})
INITIALS = ({"y", "n", "u"}, {"m", "f", "u"}, {"t", "f", "u"})  # of answers, with one for unknown
WHOLE = re.compile(r"([+-]?\d+)\.0*")
CODE = re.compile(r"[A-Z]{2,5}")


def few(count: int, total: int) -> bool:
    """Whether so many cells of a column are strays, which decide nothing about it."""
    return 20 * count <= total or (count <= 2 and 4 * count <= total)


def tidy(spelling: str) -> str:
    """A spelling without its padding, and with accents joined to letters. "1.0" becomes "1", but "007" stays."""
    spelling = normalize("NFC", " ".join(spelling.split()))
    return whole[1] if "." in spelling and (whole := WHOLE.fullmatch(spelling)) else spelling


def is_number_gap(spelling: str) -> bool:
    return spelling.strip().casefold() in NUMBER_GAP_WORDS


def cased_words(words: Iterable[str]) -> set[str]:
    """The short codes, folded, that differ by case alone, as letters ("a", "A") and genotypes ("Aa") do."""
    short = Counter(word.casefold() for word in set(words) if len(word) <= 2)
    letters = {word for word in short if len(word) == 1 and word.isalpha()}
    same = FLAGS | GAP_WORDS | (letters if any(letters <= initials for initials in INITIALS) else set())
    return {word for word, count in short.items() if count > 1} - same


def gap_words(words: Collection[str], lone_code: bool) -> frozenset[str]:
    """The gap words of a column of categories. Among codes such as EU and APAC, NA is one more."""
    others = {word for word in words if word.casefold() not in GAP_WORDS} if "NA" in words else {""}
    codes = [word for word in others if CODE.fullmatch(word) and word.casefold() not in FLAGS]
    return GAP_WORDS - {"na"} if 2 * len(codes) >= len(others) and (others or lone_code) else GAP_WORDS


def category_keys(
    spellings: Collection[str], gaps: Collection[str] | None = None, lone_code: bool = False
) -> dict[str, str]:
    """For each spelling, the key that it shares with others of the same value. A gap's is ``""``.

    With `lone_code`, NA is a code if nothing stands beside it, so that a model can still take it for either.
    """
    words = {spelling: tidy(spelling) for spelling in spellings}
    gaps = gap_words(words.values(), lone_code) if gaps is None else gaps
    cased = cased_words(words.values())
    return {
        spelling: "" if (folded := word.casefold()) in gaps else word if folded in cased else folded
        for spelling, word in words.items()
    }


def commonest_spellings(counts: Counter[str], keys: dict[str, str]) -> dict[str, str]:
    """How each key but the gap's is usually written."""
    usual: dict[str, str] = {}
    for spelling, _ in counts.most_common():
        if keys[spelling]:
            usual.setdefault(keys[spelling], tidy(spelling))
    return usual
