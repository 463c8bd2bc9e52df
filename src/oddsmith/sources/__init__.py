"""Where rows live. A `Source` does one thing: it sums a function over its blocks, in fixed order.

source = MemorySource(Block(design, outcome, weight, offset))
source = source_of(blocks)  # shards of them: on disk, or on a cluster
"""

from oddsmith.sources.base import Block, Source
from oddsmith.sources.memory import MemorySource
from oddsmith.sources.sharded import source_of

__all__ = ["Block", "MemorySource", "Source", "source_of"]
