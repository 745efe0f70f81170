"""What a set of events should leave in the store, worked out from the whole set at once."""

import json

from recallstream.events import Erasure, Item, Rating, Recommendation
from recallstream.store.layout import encode_content


class PlainStore:
    def __init__(self, cap):
        self.cap, self.events = cap, []

    def _of(self, kind):
        return [(event, time) for event, time in self.events if type(event) is kind]

    def erased_until(self, **subject):
        [(field, name)] = subject.items()
        return max((t for e, t in self._of(Erasure) if getattr(e, field) == name), default=-1)

    def ratings(self):
        """(user, item) → (time, value), where None is a withdrawal."""
        found = {}
        live = [
            (e, time)
            for e, time in self._of(Rating)
            if time
            > max(self.erased_until(user_id=e.user_id), self.erased_until(item_id=e.item_id))
        ]
        for e, time in sorted(live, key=lambda x: (x[1], x[0].rating is None, x[0].rating)):
            found[e.user_id, e.item_id] = (time, e.rating)
        return found

    def history(self, user_id):
        """(time, taken, item), oldest first."""
        rows = {}
        for e, time in self._of(Recommendation):
            if e.user_id == user_id and time > self.erased_until(user_id=user_id):
                rows[time, e.item_id] = rows.get((time, e.item_id), False) or bool(e.taken)
        return [(time, rows[time, item], item) for time, item in sorted(rows)][-self.cap :]

    def content(self, item_id):
        own = [(vars(e), t) for e, t in self._of(Item) if e.item_id == item_id]
        inline = [
            (vars(e.item), t)
            for e, t in self._of(Recommendation)
            if e.item_id == item_id and e.item
        ]
        for versions in (own, inline):
            live = [
                encode_content(c, t) for c, t in versions if t > self.erased_until(item_id=item_id)
            ]
            if live:
                return json.loads(max(live)[8:])
        return None
