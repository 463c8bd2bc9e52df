"""Designs with the same columns, one below the other."""

from collections.abc import Sequence

import numpy as np

from oddsmith.design.base import Design
from oddsmith.design.dense import DenseDesign
from oddsmith.design.sparse import SparseDesign
from oddsmith.design.table import TableDesign


def joined(designs: Sequence[Design]) -> Design:
    """A copy, which holds on to no other rows of the originals."""
    tables = [design for design in designs if isinstance(design, TableDesign)]
    if len(tables) == len(designs):
        return TableDesign.joined(tables)
    if sparse := [design for design in designs if isinstance(design, SparseDesign)]:
        return SparseDesign.joined(sparse)
    return DenseDesign(np.vstack([design.to_array() for design in designs], dtype=designs[0].dtype))
