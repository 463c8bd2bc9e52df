"""Where rows live. A `Source` does one thing: it sums a function over its blocks, in fixed order.

source = MemorySource(Block(design, outcome, weight, offset))
"""

from oddsmith.sources.base import Block, Source
from oddsmith.sources.memory import MemorySource

__all__ = ["Block", "MemorySource", "Source"]
