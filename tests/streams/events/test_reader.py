import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recallmodels.scale import Scale
from recallstream.errors import BadEvent
from recallstream.events import fields
from recallstream.events.kinds import KINDS, WRITES
from recallstream.events.reader import EventReader
from recallstream.store.changes import Changes
from recallstream.store.layout import UserHasher

IDS = {"request_id": "r", "user_id": "u", "item_id": "i"}
SMALLEST = {
    "item": IDS | {"hidden": False},
    "recommendation": IDS,
    "rating": IDS | {"rating": 3},
    "erasure": {"user_id": "u"},
    "feedback": IDS,
    "exposure": IDS | {"experiment": "e", "method": "m"},
    "trigger": IDS,
    "weights": {"recall": None},
    "prediction_request": {"request_id": "r", "user_id": "u", "item_ids": ["i"]},
}


def read(kind, scale="1,5", **changed):
    message = json.dumps(SMALLEST[kind] | changed).encode()
    return EventReader(Scale.parse(scale)).read(KINDS[kind], message, 0)[0]


def names(count):
    return [f"n{n}" for n in range(count)]


@pytest.mark.parametrize(
    ("kind", "field", "limit", "make"),
    [
        ("rating", "user_id", fields.MAX_ID_LENGTH, lambda n: "é" * n),
        ("item", "text", fields.MAX_TEXT_LENGTH, lambda n: "x" * n),
        ("item", "tags", fields.MAX_TAGS, names),
        ("item", "features", fields.MAX_FEATURES, lambda n: dict.fromkeys(names(n), 1)),
        ("prediction_request", "item_ids", fields.MAX_ITEMS_PER_REQUEST, names),
        ("trigger", "exclude", fields.MAX_EXCLUDED, names),
        ("trigger", "limit", fields.MAX_RECALLED, int),
    ],
)
def test_each_limit_is_reachable_and_one_more_is_refused_by_name(kind, field, limit, make):
    assert getattr(read(kind, **{field: make(limit)}), field) == make(limit)
    with pytest.raises(BadEvent, match=f"^{field}: .*{limit}") as refusal:
        read(kind, **{field: make(limit + 1)})
    assert len(str(refusal.value)) < 400


def test_times_may_run_a_little_ahead_but_no_further():
    hour = fields.now() / fields.SECOND + 3_600

    assert read("rating", time=hour).time
    with pytest.raises(BadEvent, match="future"):
        read("rating", time=hour + fields.MAX_FUTURE.total_seconds())
    with pytest.raises(BadEvent, match="before 1970"):
        read("rating", time="0001-01-01T00:00:00Z")


def test_an_event_that_was_in_the_future_when_sent_stays_refused():
    message = json.dumps(SMALLEST["rating"] | {"time": 1_700_000_000 + 3 * 86_400})

    with pytest.raises(BadEvent, match="future"):
        EventReader(Scale()).read(KINDS["rating"], message, 1_700_000_000 * fields.SECOND)


SENT, DAY = 1_700_000_000, 86_400


@pytest.mark.parametrize(
    ("erasure", "until"),
    [
        ({"user_id": "u"}, SENT + DAY),
        ({"item_id": "i"}, SENT),
        ({"user_id": "u", "time": SENT - 5}, SENT - 5),
        ({"user_id": "u", "time": SENT + 5}, SENT + 5),
        ({"user_id": "u", "time": SENT + 2 * DAY}, SENT + DAY),
        ({"item_id": "i", "time": "9999-01-01T00:00:00Z"}, SENT + DAY),
    ],
)
def test_how_far_an_erasure_reaches_depends_only_on_its_record(erasure, until):
    reader, sent = EventReader(Scale()), SENT * fields.SECOND

    assert reader.read(KINDS["erasure"], json.dumps(erasure), sent)[1] == until * fields.SECOND


@pytest.mark.parametrize("sent", [0, 10**17])
def test_an_erasure_whose_record_has_no_usable_timestamp_goes_by_the_clock(sent):
    before = fields.now()
    _, until = EventReader(Scale()).read(KINDS["erasure"], '{"user_id": "u"}', sent)

    assert before <= until - DAY * fields.SECOND <= fields.now()


HOSTILE = """
import resource
from recallmodels.scale import Scale
from recallstream.errors import BadEvent
from recallstream.events.kinds import KINDS
from recallstream.events.reader import EventReader

resource.setrlimit(resource.RLIMIT_DATA, (400_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for body in (
    b'"text":"' + b"x" * 50_000_000 + b'"',
    b'"unknown":' + b"[" * 900_000,
    b'"unknown":' + b'{"a":' * 150_000,
    b'"time":' + b"9" * 900_000,
    b'"tags":[' + b"[]," * 300_000 + b"0]",
    b'"features":{' + b",".join(b'"%x":{}' % n for n in range(90_000)) + b"}",
):
    try:
        EventReader(Scale()).read(KINDS["item"], b'{"item_id":1,' + body + b"}", 0)
    except BadEvent as error:
        print(len(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_huge_and_deep_messages_are_refused_under_a_cap_on_memory_and_time():
    done = subprocess.run([sys.executable, "-c", HOSTILE], capture_output=True, check=True)

    assert [int(length) < 500 for length in done.stdout.split()] == [True] * 6


@pytest.mark.parametrize(
    ("scale", "value"), [("0,1", 0), ("0.5,5,0.5", 0.5), ("-10,10,0.01", -9.87), ("1,5", 3.7)]
)
def test_ratings_on_any_scale_are_read_as_given(scale, value):
    assert read("rating", scale, rating=value).rating == value


def test_a_rating_must_be_present_to_be_withdrawn():
    assert read("rating", rating=None).rating is None
    with pytest.raises(BadEvent, match="rating: is required"):
        EventReader(Scale()).read(KINDS["rating"], json.dumps(IDS), 0)


@pytest.mark.parametrize("value", [True, 1.5, 1e300, "", None, ["a"], -(10**511)])
def test_only_text_and_whole_numbers_are_ids(value):
    with pytest.raises(BadEvent, match="user_id"):
        read("rating", user_id=value)


def test_an_event_on_the_wrong_topic_is_refused():
    with pytest.raises(BadEvent, match="type"):
        read("recommendation", type="rating")


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())
values = st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(st.text(), v), max_leaves=5)
known_fields = sorted({name for kind in KINDS.values() for name in kind.model.model_fields})


@pytest.mark.slow
@settings(max_examples=1_000)
@given(
    st.sampled_from(sorted(KINDS)),
    st.dictionaries(st.sampled_from(known_fields), values, max_size=2),
    st.none() | st.tuples(st.integers(0, 80), st.binary(max_size=4)),
)
def test_any_message_is_stored_or_refused_in_one_line(name, changed, damage):
    message = json.dumps(SMALLEST[name] | changed).encode()
    if damage:
        message = message[: damage[0]] + damage[1] + message[damage[0] + 1 :]
    changes, reason = Changes(UserHasher("k")), None
    try:
        event, time = EventReader(Scale()).read(KINDS[name], message, 0)
    except BadEvent as error:
        reason = str(error)

    if reason is not None:
        assert reason.isprintable()
        assert 0 < len(reason.encode()) < 3_000
    elif KINDS[name] in WRITES:
        changes.add(event, time)
        assert changes.size > 0 or name == "item"  # One that names no part changes nothing.
