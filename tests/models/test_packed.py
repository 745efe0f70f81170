"""Packed ids give what their strings would."""

import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recallmodels.numbering import UNKNOWN, PackedNumbering
from recallmodels.packed import IdTable, PackedIds

names = st.text("ab\0é茶\ud800", max_size=3)


@given(st.lists(names))
def test_packed_ids_read_back_whole_and_in_part(ids):
    packed = PackedIds.of(ids)

    assert list(packed) == [packed[n] for n in range(len(packed))] == ids
    assert list(packed[1::2]) == list(packed[np.arange(1, len(ids), 2)]) == ids[1::2]


@given(st.lists(st.lists(st.tuples(names, st.integers(-1, 3)), max_size=60), max_size=6))
def test_a_table_holds_what_a_dict_would(batches):
    table, plain = IdTable(np.int64(-1)), {}
    for batch in batches:
        table.put([name for name, _ in batch], [value for _, value in batch])
        plain.update(batch)

    assert table.get([*plain, "other"]).tolist() == [*plain.values(), -1]
    assert len(table) == sum(value != -1 for value in plain.values())


def test_a_numbering_finds_packed_ids_as_numbers_are_given_released_and_reused():
    numbering, chance = PackedNumbering(), np.random.default_rng(0)
    every = [f"é{n}" for n in range(3_000)]
    for changes in (1, 5, 4_000, 2, 9_000, 300):
        for name in map(every.__getitem__, chance.integers(len(every), size=changes)):
            if number := numbering.numbers.get(name):
                numbering.release(number)
            else:
                numbering.add(name)
        numbering = pickle.loads(pickle.dumps(numbering))

        expected = [numbering.numbers.get(name, UNKNOWN) for name in every]
        assert numbering.find(PackedIds.of(every)).tolist() == expected
