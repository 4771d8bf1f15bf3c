"""When two spellings are one value, and when a word stands for a gap."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from unicodedata import normalize

GAP_WORDS = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>"})
# Among numbers or dates these can mean nothing else either. Among categories they can.
NUMBER_GAP_WORDS = GAP_WORDS | {"none", "nat", "-", "--", ".", "–", "—", "n.a.", "missing"}
FLAGS = frozenset({"y", "n", "no", "m", "f", "t", "ok"})
WHOLE = re.compile(r"([+-]?\d+)\.0*")
CODE = re.compile(r"[A-Z]{2,5}")


def tidy(spelling: str) -> str:
    """A spelling without its padding, and with accents joined to letters. "1.0" becomes "1", but "007" stays."""
    spelling = normalize("NFC", " ".join(spelling.split()))
    return whole[1] if (whole := WHOLE.fullmatch(spelling)) else spelling


def is_number_gap(spelling: str) -> bool:
    return spelling.strip().casefold() in NUMBER_GAP_WORDS


def case_matters(words: Iterable[str]) -> bool:
    """Whether short codes differ by case alone, as letters ("a", "A") and genotypes ("Aa") do."""
    short = [word.casefold() for word in set(words) if len(word) <= 2]
    short = [word for word in short if word not in FLAGS and word not in GAP_WORDS]
    return len(set(short)) < len(short)


def gap_words(words: Collection[str]) -> frozenset[str]:
    """The gap words of a column of categories. Among codes such as EU and APAC, NA is one more."""
    others = [word for word in words if word.casefold() not in GAP_WORDS]
    among_codes = len(others) > 1 and all(CODE.fullmatch(word) for word in others)
    return GAP_WORDS - {"na"} if among_codes and not FLAGS & {word.casefold() for word in others} else GAP_WORDS


def category_keys(spellings: Collection[str], gaps: Collection[str] | None = None) -> dict[str, str]:
    """For each spelling, the key that it shares with others of the same value. A gap's is ``""``."""
    words = {spelling: tidy(spelling) for spelling in spellings}
    gaps = gap_words(words.values()) if gaps is None else gaps
    keep_case = case_matters(words.values())
    return {
        spelling: "" if word.casefold() in gaps else word if keep_case else word.casefold()
        for spelling, word in words.items()
    }


def commonest_spellings(counts: Counter[str], keys: dict[str, str]) -> dict[str, str]:
    """How each key but the gap's is usually written."""
    usual: dict[str, str] = {}
    for spelling, _ in counts.most_common():
        if keys[spelling]:
            usual.setdefault(keys[spelling], tidy(spelling))
    return usual
