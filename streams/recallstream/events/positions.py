"""How far each partition has been read. Kafka gives these, and Redis stores them."""

from collections.abc import Sequence

Positions = dict[str, int]
"""`topic:partition@id` → the offset of the next event to read.

A topic that is made again has another id, and so starts from 0. A plain name, with no id, is from
release 0.1 or from a broker that gives none.
"""


def with_id(plain: str, topic_id: str | None) -> str:
    return f"{plain}@{topic_id}" if topic_id else plain


def former_names(name: str, positions: Positions) -> list[str]:
    """What the partition was called in the topics that were deleted before this one."""
    plain, has_id, _ = name.partition("@")
    return [n for n in positions if n != name and n.startswith(plain + "@")] if has_id else []


def stored_under(name: str, positions: Positions) -> str:
    """`name`, or its plain form while that is further on and no other id has taken it over."""
    plain = name.partition("@")[0]
    is_ahead = positions.get(plain, 0) > positions.get(name, 0)
    return plain if is_ahead and not former_names(name, positions) else name


def position_of(name: str, positions: Positions) -> int:
    return positions.get(stored_under(name, positions), 0)


def lag(watermarks: Positions, positions: Positions) -> int:
    """How many offsets the positions are short of the watermarks."""
    if watermarks.items() <= positions.items():  # Nearly always, and far quicker to see.
        return 0
    return sum(max(end - positions.get(name, 0), 0) for name, end in watermarks.items())


def lowest(of_shards: Sequence[Positions]) -> Positions:
    """How far all of them have come. One that lacks a partition has read none of it."""
    if len(of_shards) == 1:
        return dict(of_shards[0])
    names = {name for positions in of_shards for name in positions}
    return {name: min(positions.get(name, 0) for positions in of_shards) for name in names}


def highest(of_shards: Sequence[Positions], name: str) -> int:
    """How far any of them has come."""
    return max(positions.get(name, 0) for positions in of_shards)
