"""Labels as people type them: which are marks for missing, and which are one label spelt twice."""

import re
from collections.abc import Collection

import polars as pl

from oddsmith.tables.files.cells import LABEL_MARKS, compatible
from oddsmith.tables.files.hashing import may_repeat

BOOLEAN = "(?i-u)^(true|false)$"
TRUTH = {"true": ("true", "t", "yes", "y", "1"), "false": ("false", "f", "no", "n", "0")}
_TYPOGRAPHY = dict(zip("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--", strict=True))
_CAPITALS, _REGION, _NO_CODE = "^[A-Z]{2,5}$", "^..$|^(EMEA|APAC)$", "^([ACGT]{2}|YES|NO|OK)$"
_PLUS = r"^(\++|±)$"
_ODD_SPELLING = r"[^ -~]|\.$"


def label_marks(labels: pl.Series) -> Collection[str]:
    """Return the marks that mean missing in a column with these labels."""
    others = labels.filter(~labels.is_in(["", *LABEL_MARKS]))
    real = set()
    # Namibia or North America, among other codes. Not among genotypes, or YES and NO.
    codes = others.filter(~others.str.contains(_NO_CODE))
    if others.str.contains(_CAPITALS).all() and codes.str.contains(_REGION).any():
        real.add("NA")
    if others.str.contains(_PLUS).any():
        real.update(["-", "--"])
    return LABEL_MARKS - real


def label_key(labels: pl.Series) -> pl.Series:
    """Return what the spellings of one label have in common."""
    keys = compatible(labels, _TYPOGRAPHY).str.to_uppercase()
    return keys.str.replace(r"(\w)\.$", "$1") if keys.str.ends_with(".").any() else keys


def label_traits(labels: pl.Series) -> list[pl.Series]:
    """All that `label_marks` and `may_have_twins` see in a label."""
    patterns = (_CAPITALS, _REGION, _NO_CODE, _PLUS, _ODD_SPELLING, BOOLEAN)
    return [*map(labels.str.contains, patterns), *_cases(labels)]


def _cases(labels: pl.Series) -> list[pl.Series]:
    text = labels.str
    return [
        labels == case for case in (text.to_lowercase(), text.to_uppercase(), text.to_titlecase())
    ]


def may_have_twins(labels: pl.Series) -> bool:
    """No two plain labels of one letter case are spellings of the same."""
    return labels.str.contains(_ODD_SPELLING).any() or not any(c.all() for c in _cases(labels))


def merge_spellings(labels: pl.Series, counts: pl.Series) -> dict[str, str] | None:
    """Map each rarer spelling of a label to its commonest. None if letter case carries meaning."""
    if not may_repeat(keys := label_key(labels)).any():
        return {}
    tally = pl.DataFrame({"label": labels, "key": keys, "count": counts})
    tally = tally.group_by("label", "key").sum()
    twins = tally.filter(pl.col("key").is_duplicated())
    if twins.is_empty():
        return {}
    twins = twins.sort("count", "label", descending=[True, False])
    groups = twins.group_by("key", maintain_order=True).agg("label")["label"].to_list()
    if tally["label"].str.to_uppercase().n_unique() == 1 or any(map(_is_case_coded, groups)):
        return None
    return {spelling: group[0] for group in groups for spelling in group[1:]}


def _is_case_coded(spellings: list[str]) -> bool:
    """Whether these are genotypes (Aa), or identifiers with letters of either case (xQ3b, Xq3B)."""
    plain = [spelling.rstrip(".") for spelling in spellings]
    unusual = {s for s in plain if s not in (s.lower(), s.upper(), s.capitalize(), s.title())}
    genotype = any(re.fullmatch(r"(?i:(?:([a-z])\1)+)", s) and not s.isupper() for s in plain)
    return genotype or len(unusual) > 1
