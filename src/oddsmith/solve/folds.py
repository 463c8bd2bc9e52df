"""Folds that depend on the rows and their order, and not on how they are split into blocks."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, distinct, scrambled
from oddsmith.shards import Shards
from oddsmith.sources import Block

# Row numbers, or a function that finds them in a block.
Choice = Array | Callable[[Block], Array]
Fold = tuple[Choice, Choice]  # the training rows and the test rows
Grouped = tuple[Block, Array]  # with a key for each row, which is equal within a group

_MOST_GROUPS_TO_DEAL = 100_000  # beyond that, chance balances the folds as well
_DEALT_ONE_BY_ONE = 32


class Dealt(NamedTuple):
    """Blocks whose rows have their `fold`, and the folds that have rows."""

    blocks: Shards[Block]
    folds: Sequence[Fold]


def _dealt(blocks: Shards[Block], count: int) -> Dealt:
    blocks = blocks.keep()
    (sizes,) = blocks.sum(lambda block: (np.bincount(block.fold, minlength=count),), True)
    used = np.flatnonzero(sizes).tolist()
    return Dealt(blocks, [(partial(_rows, k, False), partial(_rows, k, True)) for k in used])


def _rows(fold: int, is_test: bool, block: Block) -> Array:
    return np.flatnonzero((block.fold == fold) == is_test)


def by_class_rank(
    blocks: Shards[Block], n_classes: int, count: int, rule: Callable[[Array, Array, int], Array]
) -> Dealt:
    """`rule(ranks, class sizes, class)` gives the folds of a class's rows, by their order in it."""
    counts = np.array(blocks.each(lambda b: np.bincount(b.outcome, minlength=n_classes), True))
    sizes = counts.sum(axis=0)

    def deal(block: Block, before: Array, own: Array) -> Block:
        fold = np.empty(block.design.n_rows, np.int32)
        classes = np.split(block.outcome.argsort(kind="stable"), own.cumsum()[:-1])
        for k in np.flatnonzero(own).tolist():
            fold[classes[k]] = rule(before[k] + np.arange(own[k]), sizes, k)
        return block.in_folds(fold)

    return _dealt(blocks.map(deal, [*(counts.cumsum(axis=0) - counts)], [*counts]), count)


def stratified_folds(blocks: Shards[Block], n_classes: int, count: int) -> Dealt:
    """Shuffled folds that share out every class evenly."""

    def rule(ranks: Array, sizes: Array, k: int) -> Array:
        return np.asarray((sizes[:k].sum() + _shuffled(ranks, int(sizes[k]))) % count)

    return by_class_rank(blocks, n_classes, count, rule)


def _shuffled(ranks: Array, size: int) -> Array:
    """Where a fixed permutation of `range(size)` puts some numbers.

    Each step is one-to-one on so many bits, and is repeated until the result is in range.
    """
    bits = max(size - 1, 3).bit_length()
    places, open_ = ranks.astype(np.uint64), np.arange(len(ranks))
    while open_.size:
        x = places[open_]
        for factor in scrambled(np.arange(3)) | 1:
            x = (x * factor + 1) & (2**bits - 1)
            x ^= x >> (bits + 1) // 2
        places[open_] = x
        open_ = open_[x >= size]
    return places.astype(np.int64)


def repeated_folds(blocks: Shards[Block], count: int) -> Dealt:
    """A row that stands for many goes to the folds as they would: some of them to each."""

    def deal(block: Block, start: int) -> Block:
        shares = _shares(block.weight, scrambled(start + np.arange(len(block.outcome))), count)
        rows, fold = np.nonzero(shares)
        return block.rows(rows).with_weight(shares[rows, fold]).in_folds(fold)

    return _dealt(blocks.map(deal, _starts(blocks.each(lambda b: len(b.outcome), True))), count)


def _starts(sizes: list[int]) -> list[int]:
    return list((np.cumsum(sizes) - sizes).tolist())


def _shares(repeats: Floats, seeds: Array, count: int) -> Floats:
    """Multinomial counts, each row's from its own seed. Large ones are drawn as normal."""
    from scipy.special import ndtri

    shares = np.zeros((len(repeats), count))
    for copy in range(int(min(repeats.max(initial=0), _DEALT_ONE_BY_ONE))):
        rows = np.flatnonzero(repeats > copy)
        shares[rows, scrambled(seeds[rows] + copy) % count] += 1
    rows = np.flatnonzero(repeats > _DEALT_ONE_BY_ONE)
    left = repeats[rows] - _DEALT_ONE_BY_ONE
    for fold in range(count):
        p, luck = 1 / (count - fold), (scrambled(~seeds[rows] + fold) >> 12) / 2**52 + 2**-53
        drawn = np.round(left * p + np.sqrt(left * p * (1 - p)) * ndtri(luck)).clip(0, left)
        shares[rows, fold] += drawn
        left = left - drawn
    return shares


def grouped_folds(grouped: Shards[Grouped], n_classes: int, n_groups: int, count: int) -> Dealt:
    """Whole groups, dealt out by the rarest class that each has, and then by size."""
    if n_groups > _MOST_GROUPS_TO_DEAL:
        return _dealt(grouped.map(lambda g: g[0].in_folds(scrambled(g[1]) % count)), count)

    def describe(part: Grouped) -> tuple[Array, Array]:
        return np.bincount(part[0].outcome, minlength=n_classes), distinct(part[1])

    class_counts, keys_by_shard = zip(*grouped.each(describe, True), strict=True)
    keys, scarcity = (
        distinct(np.concatenate(keys_by_shard)),
        np.sum(class_counts, axis=0).argsort().argsort(),
    )

    def measure(part: Grouped, start: int) -> tuple[Array, Array, Array, Array]:
        own, first, group, sizes = np.unique(part[1], True, True, True)
        rarest = np.full(len(own), n_classes)
        np.minimum.at(rarest, group, scarcity[part[0].outcome])
        return own, start + first, sizes, rarest

    starts = _starts([int(counts.sum()) for counts in class_counts])
    firsts, sizes, rarest = np.array([[np.inf], [0], [n_classes]]).repeat(len(keys), axis=1)
    for own, first, size, rare in grouped.map(measure, starts).each(lambda found: found, True):
        at = np.searchsorted(keys, own)
        firsts[at], rarest[at] = np.minimum(firsts[at], first), np.minimum(rarest[at], rare)
        sizes[at] += size
    shuffled = np.random.default_rng(0).permutation(np.argsort(firsts))
    fold = np.argsort(shuffled[np.lexsort((-sizes[shuffled], rarest[shuffled]))]) % count
    return _dealt(grouped.map(lambda g: g[0].in_folds(fold[np.searchsorted(keys, g[1])])), count)
