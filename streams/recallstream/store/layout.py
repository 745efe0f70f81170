"""The names of the keys and the bytes in them. docs/architecture.md has the table.

Every stored value starts with its event time, as eight big-endian bytes of microseconds, so
one bytewise comparison both picks the latest event and breaks ties.
"""

import hashlib
import math
import struct
from collections.abc import Mapping
from typing import Any

from recallstream.events.positions import Positions

FORMAT_VERSION = "2"

TIME = struct.Struct(">q")
RATING = struct.Struct(">qd")
RATING_FIELDS = [("time", ">i8"), ("value", ">f8")]
"""The same, for numpy."""
USER_RATING = struct.Struct(">8sqd")
ROW = struct.Struct(">q?")
"""A row of a history or of a user's trials: time, whether taken, and then the item or request."""

WITHDRAWN = math.copysign(math.nan, -1)
"""Its bytes sort above every rating's, so a withdrawal wins a tie."""

USER_BYTES = 8
TRIAL_CAP = 10_000


class Keys:
    """One shard's. The prefix can't hold a colon, so no store's keys match another's pattern."""

    def __init__(self, prefix: str, hash_tag: bytes = b"") -> None:
        self.base = base = prefix.encode() + b":" + hash_tag
        self.meta = base + b"meta"
        self.positions = base + b"positions"
        self.feed = base + b"feed"
        self.inline = base + b"inline"
        self.erased_users = base + b"erased-users"
        self.erased_items = base + b"erased-items"
        self.unswept_users = base + b"unswept-users"
        self.unswept_items = base + b"unswept-items"
        self.trial_users = base + b"trial-users"
        self.absent = base + b"absent"
        """Never written. `Shard.call` says what it is for."""
        # These three are only in the first shard.
        self.workers = base + b"workers"
        self.imports = base + b"imports"
        self.weights = base + b"weights"
        # This is followed by a call's token, and is gone when the call ends.
        self.scratch = base + b"S"
        # This is followed by an item's id.
        self.item = base + b"I"
        # Each of these is followed by a user's hash.
        self.ratings = base + b"R"
        self.takes = base + b"K"
        self.untaken = base + b"H"
        self.trials = base + b"T"


class UserHasher:
    """User ids never reach Redis: this keyed hash stands for them everywhere."""

    def __init__(self, secret: str) -> None:
        self.secret = secret
        key = hashlib.blake2s(secret.encode()).digest()
        self._keyed = hashlib.blake2s(key=key, digest_size=USER_BYTES)
        # No user has the empty id.
        self.fingerprint = self("").hex()

    def __call__(self, user_id: str) -> bytes:
        state = self._keyed.copy()
        state.update(user_id.encode())
        return state.digest()


def time_of(value: bytes) -> int:
    return int.from_bytes(value[: TIME.size])


def row_order(row: bytes) -> tuple[bytes, bytes]:
    """Rows go by time and then by item. Two that differ only in being taken are the same row."""
    return row[: TIME.size], row[ROW.size :]


def decode_row(row: bytes) -> tuple[int, bool, str]:
    time, taken = ROW.unpack_from(row)
    return time, taken, row[ROW.size :].decode()


def decode_positions(stored: Mapping[Any, Any]) -> Positions:
    # On Redis 7.2.0 to 7.2.4, release 0.1.0 could store an offset as 1e+8.
    return {name.decode(): int(float(offset)) for name, offset in stored.items()}
