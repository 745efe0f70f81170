"""A history read from Redis' replies is the one that the library would be given."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recallmodels.arrays import BrokenInvariant
from recallmodels.recall import Catalogue, Content, History
from recallmodels.scale import Scale
from recallstream.answering.history import history_of
from recallstream.answering.models import Models
from recallstream.events import Recall, Trigger
from recallstream.settings import load_settings
from recallstream.store.histories import StoredHistory
from recallstream.store.layout import RATING, ROW, UserHasher
from recallstream.store.wire import pack_array
from tests.streams.store.driving import scored

ITEMS = ["a", "ab", "b", "é", "\r\n$1"]
items, times = st.sampled_from(ITEMS), st.integers(0, 4)
rows = st.sets(st.tuples(times, items)).map(sorted)
ratings = st.dictionaries(items, st.tuples(times, st.sampled_from([1, 2.5, 5, math.nan])))


def stored(takes, untaken, rated, void_until=-1):
    lists = [
        [ROW.pack(time, flag) + item.encode() for time, item in some]
        for flag, some in ((True, takes), (False, untaken))
    ]
    fields = {item.encode(): RATING.pack(*rating) for item, rating in rated.items()}
    size = len(takes) + len(untaken) + len(rated)
    return StoredHistory(b"".join(map(pack_array, [*lists, fields])), size, void_until)


def plain_history(takes, untaken, rated, cap, void_until):
    history = History()
    for time, item in sorted({*takes, *sorted({*takes, *untaken})[-cap:]}):
        if time > void_until:
            history.add(item, time, taken=(time, item) in takes)
    for item, (time, value) in rated.items():
        if time > void_until:
            history.rate([item], [time], [value], Scale())
    return history


def contents(history):
    catalogue = Catalogue()
    for item in ITEMS[1:]:
        catalogue.put(item, Content())
    columns = [column.tolist() for column in history.rows(catalogue)]
    return list(history.item_ids), columns, history.recommendations, history.takes


@given(rows, rows, ratings, st.integers(1, 30), st.integers(-1, 3))
def test_lists_are_merged_capped_and_cut_at_an_erasure(takes, untaken, rated, cap, void_until):
    takes, untaken = takes[-cap:], untaken[-cap:]

    found = history_of(stored(takes, untaken, rated, void_until), cap, Scale())

    expected = plain_history(takes, untaken, rated, cap, void_until)
    assert contents(found) == contents(expected)
    for history in (found, expected):
        history.add("b", 9)
    assert contents(found) == contents(expected)


def test_a_row_of_another_format_is_refused():
    replies = pack_array([b"short"]) + pack_array([]) * 2
    with pytest.raises(BrokenInvariant, match="not in our format"):
        history_of(StoredHistory(replies, 1), 10, Scale())


def test_an_answer_has_just_the_fields_of_the_contract():
    models = Models(load_settings(), UserHasher("key"))
    for item in ITEMS:
        models.catalogue.put(item, Content("green tea"))
    trigger = Trigger(request_id="r", user_id="u", item_id="a", explain=True)

    answer = scored(models, trigger, 10**10, {"u": stored([(1, "b")], [], {})}).encode()

    contract = Recall.model_validate_json(answer, extra="forbid", strict=True)
    assert None not in vars(contract.items[0]).values()
    assert json.loads(contract.encode()) == json.loads(answer)
