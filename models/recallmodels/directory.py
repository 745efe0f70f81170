"""A hash table that gives each 64-bit key a small number, its slot, and reuses them."""

from typing import NamedTuple

import numpy as np

from recallmodels.arrays import NONE, BrokenInvariant, Ints, Slots
from recallmodels.jit import inner, routine, widened

# Fibonacci hashing, so that keys such as 1, 2, 3 spread as well as random ones.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Directory(NamedTuple):
    keys: Ints  # [slot]
    links: Slots  # [slot] -> the next slot of its bucket, or the next vacant one
    buckets: Slots  # [hash] -> first slot; the last entry heads the vacant slots


def directory_of(keys: Ints, size: int) -> Directory:
    """A directory of `size` slots in which the distinct `keys` have slots 0, 1, 2…"""
    links = np.arange(1, size + 1, dtype=np.int32)
    links[-1] = NONE
    directory = Directory(np.zeros(size, np.int64), links, np.full(size + 1, NONE, np.int32))
    directory.buckets[-1] = 0
    enrol_all(directory, keys)
    return directory


@inner
def is_full(directory: Directory) -> bool:
    return bool(directory.buckets[-1] == NONE)


@inner
def slot_of(directory: Directory, key: int) -> int:
    """The slot of `key`, or NONE."""
    slot: int = widened(directory.buckets[_bucket(directory, key)])
    while slot != NONE and directory.keys[slot] != key:
        slot = directory.links[slot]
    return slot


@inner
def enrol(directory: Directory, key: int) -> int:
    """Give a vacant slot to a new `key`, and return it."""
    slot: int = widened(directory.buckets[-1])
    if slot == NONE:
        raise BrokenInvariant("the directory has no vacant slot")
    bucket = _bucket(directory, key)
    directory.buckets[-1] = directory.links[slot]
    directory.links[slot] = directory.buckets[bucket]
    directory.buckets[bucket] = slot
    directory.keys[slot] = key
    return slot


@inner
def release(directory: Directory, slot: int) -> None:
    """Vacate `slot`, and wipe its key."""
    bucket = _bucket(directory, directory.keys[slot])
    before = directory.buckets[bucket]
    if before == slot:
        directory.buckets[bucket] = directory.links[slot]
    else:
        while before != NONE and directory.links[before] != slot:
            before = directory.links[before]
        if before == NONE:
            raise BrokenInvariant("a key is missing from the directory")
        directory.links[before] = directory.links[slot]
    directory.links[slot] = directory.buckets[-1]
    directory.buckets[-1] = slot
    directory.keys[slot] = 0


@routine
def look_up(directory: Directory, keys: Ints, slots: Slots) -> None:
    for n in range(len(keys)):
        slots[n] = slot_of(directory, keys[n])


@routine
def enrol_all(directory: Directory, keys: Ints) -> None:
    """`enrol` each of these new, distinct keys."""
    for key in keys:
        enrol(directory, key)


@inner
def _bucket(directory: Directory, key: int) -> int:
    mixed = np.int64((np.uint64(key) * GOLDEN) >> np.uint64(32))
    return (mixed * len(directory.keys)) >> 32  # type: ignore[return-value]
