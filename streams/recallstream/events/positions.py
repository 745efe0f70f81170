"""How far each partition has been read. Kafka gives these, and Redis stores them."""

from collections.abc import Sequence

Positions = dict[str, int]
"""`topic:partition` → the offset of the next event to read."""


def lag(watermarks: Positions, positions: Positions) -> int:
    """How many offsets the positions are short of the watermarks."""
    return sum(max(end - positions.get(name, 0), 0) for name, end in watermarks.items())


def lowest(of_shards: Sequence[Positions]) -> Positions:
    """How far all of them have come. One that lacks a partition has read none of it."""
    names = {name for positions in of_shards for name in positions}
    return {name: min(positions.get(name, 0) for positions in of_shards) for name in names}
