"""Which shard holds a user or an item, and where in a Redis Cluster a shard lives.

A cluster's 16,384 hash slots are cut into `PLACES` equal ranges, each with a hash tag that falls in
it. Shards take evenly spaced places, so primaries with equal runs of slots hold equally many.
"""

from binascii import crc32
from functools import cache
from itertools import count

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

PLACES = 1_024


def shard_of_user(user: bytes, shards: int) -> int:
    return int.from_bytes(user) % shards


def shard_of_item(item_id: str, shards: int) -> int:
    return crc32(item_id.encode()) % shards


def places_of(shards: int) -> list[int]:
    """Rounded up, so that a shard on the border between two primaries goes to the later one."""
    return [-(-number * PLACES // shards) for number in range(shards)]


def hash_tag(place: int, *, is_cluster: bool) -> bytes:
    """The first shard of a single Redis needs none, so its keys are those of format 1."""
    return _tags()[place] if place or is_cluster else b""


@cache
def _tags() -> dict[int, bytes]:
    """For each place, the lowest number whose slot is in it."""
    tags: dict[int, bytes] = {}
    candidates = (b"{%d}" % number for number in count())
    while len(tags) < PLACES:
        tag = next(candidates)
        tags.setdefault(key_slot(tag) * PLACES // REDIS_CLUSTER_HASH_SLOTS, tag)
    return tags
