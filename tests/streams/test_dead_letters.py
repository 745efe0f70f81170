import json
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from recallstream.errors import BadEvent
from recallstream.events.timestamps import first_time
from recallstream.kafka.dead_letters import dead_letter
from recallstream.kafka.inspector import open_inspector
from recallstream.kafka.topics import ensure_topics
from recallstream.operations.letters import Selection, read_letters
from tests.servers.stack import eventually, item, item_ids, rating
from tests.servers.theirs import config, create_topics, publish

HOUR_AGO = int(time.time()) - 3_600
THEN = (HOUR_AGO - 60) * 1_000
HEADERS = [("trace", b"abc"), ("recallstream-dead-truncated", b"the producer's own")]


def letter(stack, topic, value, kind="invalid_field"):
    record = SimpleNamespace(
        topic=stack.prefix + topic,
        partition=1,
        offset=42,
        timestamp=THEN,
        key=b"k",
        value=value,
        headers=HEADERS,
    )
    return dead_letter(stack.settings, record, BadEvent(kind, f"because \x07{kind}"))


async def post(stack, *letters):
    """Write letters as a worker does, refused an hour ago and a second apart."""
    await ensure_topics(stack.settings)
    for n, each in enumerate(letters):
        options = {"key": each.key, "headers": each.headers, "timestamp": (HOUR_AGO + n) * 1_000}
        stack.send_raw("dead-letters", each.value, **options)
        if n == 0:  # A new topic may refuse the first, which others would then overtake.
            stack.flush()
    stack.flush()


def rfc_3339(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def listed(stack, *flags):
    lines = stack.run("dead-letters", "list", "--json", *flags, check=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def arrived(stack, topic, count):
    eventually(lambda: len(stack.records(topic)) >= count, what=f"{count} on {topic}")
    return stack.records(topic)


@pytest.mark.slow
async def test_list_filters_and_never_prints_control_characters(has_apache_kafka, stack):
    await post(
        stack,
        letter(stack, "ratings", b"\x1b]0;title\x07\xff\r\n\xc2\x9b", "not_json"),
        letter(stack, "ratings", None, "empty"),
        letter(stack, "items", b"{}"),
        letter(stack, "items", b"x", "not_json"),
    )
    publish(stack, "dead-letters", b"a stray message")

    def offsets(*flags):
        return [each["offset"] for each in listed(stack, *flags)]

    text = stack.run("dead-letters", "list", check=True).stdout
    assert f"{rfc_3339(HOUR_AGO)}: not_json, from {stack.prefix}ratings:1 at offset 42" in text
    assert r"\x1b]0;title\x07\xff\r\n\x9b" in text
    assert "a stray message" in text
    assert text.replace("\n", "").isprintable()
    assert offsets("--kind=not_json", "--kind=empty", "--topic=ratings") == [0, 1]
    assert offsets("--from-offset=1", "--to-offset=3", f"--topic={stack.prefix}items") == [2, 3]
    assert offsets(f"--since={HOUR_AGO + 1}", f"--until={rfc_3339(HOUR_AGO + 3)}") == [1, 2]


async def test_resend_keeps_the_original_and_refuses_by_name(has_apache_kafka, stack):
    await post(
        stack,
        letter(stack, "ratings", b"first"),
        letter(stack, "ratings", b"first"),
        letter(stack, "ratings", b"x" * 20_000).if_too_large(),
        letter(stack, "recalls", b"for no topic of events"),
        letter(stack, "items", b"x" * 2_000_000),
    )

    dry = stack.run("dead-letters", "resend", "--dry-run", "--to-offset=0", check=True)
    done = stack.run("dead-letters", "resend")

    assert dry.stdout == f"Offset 0 would be resent: 1 to {stack.prefix}ratings\n"
    assert (done.returncode, done.stderr) == (1, "1 resent, 1 skipped, 3 refused.\n")
    _, repeat, truncated, unknown, large = done.stdout.splitlines()
    assert repeat == "Offset 1 skipped: it repeats an earlier letter"
    assert truncated.startswith("Offset 2 refused: it is truncated")
    assert truncated.endswith(f"{stack.prefix}ratings:1 at offset 42")
    assert "no rule maps" in unknown
    assert "MessageSizeTooLarge" in large
    [sent] = arrived(stack, "ratings", 1)
    assert (sent.value(), sent.key()) == (b"first", b"k")
    assert sent.headers() == [*HEADERS, ("recallstream-first-timestamp", b"%d" % THEN)]
    assert sent.timestamp()[1] >= (HOUR_AGO + 3_600) * 1_000, "or retention could take it unread"


@pytest.mark.slow
async def test_a_resent_letter_keeps_its_time_also_when_it_fails_again(has_apache_kafka, stack):
    ratings = (json.dumps(rating("7", name, 1)).encode() for name in ("pot", "cup"))
    await post(stack, *(letter(stack, "ratings", value) for value in (*ratings, b"not JSON")))
    stack.start_worker()
    stack.send(rating("7", "pot", 5, time=THEN + 1), rating("7", "cup", 5, time=THEN - 1))

    stack.run("dead-letters", "resend", check=True)
    arrived(stack, "dead-letters", 4)
    again = stack.run("dead-letters", "resend", check=True)

    assert again.stderr == "3 resent, 1 skipped, 0 refused.\n"
    predictions = stack.predict("x", "pot", "cup", method="community")["predictions"]
    assert [each["rating"] for each in predictions] == pytest.approx([5, 1])

    asked = json.dumps({"request_id": "late", "user_id": "7"}).encode()
    await post(stack, letter(stack, "triggers", asked))
    stack.run("dead-letters", "resend", "--topic=triggers", check=True)
    assert arrived(stack, "recalls", 1)[0].headers() == HEADERS


@pytest.mark.parametrize("value", [None, b"", b"-5", b"soon", b"9" * 5_000])
def test_a_first_timestamp_that_is_no_time_is_ignored(value):
    record = SimpleNamespace(timestamp=THEN, headers=[("recallstream-first-timestamp", value)])

    assert first_time(record) == THEN * 1_000


async def test_reading_ends_at_the_offsets_where_it_began(stack):
    first = letter(stack, "ratings", b"")
    await post(stack, *(replace(first, value=b"%d" % n) for n in range(1_500)))
    values = []

    async with open_inspector(stack.settings) as browser:
        async for batch in read_letters(stack.settings, browser, Selection()):
            values += [each.value for _, each in batch]
            publish(stack, "dead-letters", b"failed again")

    assert values == [b"%d" % n for n in range(1_500)]


def test_a_wrong_prefix_is_not_taken_for_no_letters(stack):
    done = stack.run("dead-letters", "list")

    assert done.returncode == 1
    assert f"has no topic {stack.prefix}dead-letters" in done.stderr


def rules(time_path):
    ids = {"user_id": "who.id", "item_id": "what.sku"}
    slate = ids | {"item_id": "each.sku", "item": "{text: each.title}", "time": "at"}
    return [
        {
            "type": "rating",
            "when": "do == 'rate'",
            "fields": ids | {"rating": "n", "time": time_path},
        },
        {"type": "rating", "when": "do == 'unrate'", "fields": ids | {"rating": "`null`"}},
        {"type": "recommendation", "when": "do == 'show'", "each": "slate", "fields": slate},
        {"type": "trigger", "when": "do == 'view'", "fields": ids | {"request_id": "view"}},
    ]


def act(do, sku=None, **others):
    return {"do": do, "who": {"id": 7}, "what": {"sku": sku}, "at": 1_600_000_000} | others


@pytest.mark.slow
def test_a_mapped_topic_from_a_mistyped_rule_to_its_repair(has_apache_kafka, stack):
    create_topics(stack, "shop")
    slate = [
        {"sku": "pot", "title": "tea pot"},
        {"title": "advert"},
        {"sku": "cup", "title": "tea"},
    ]
    history = [act("show", slate=slate), act("rate", "pot", n=2), act("view", "pot", view="old")]
    publish(stack, "shop", *history, act("log in"))
    stack.start_worker(config(stack, "shop", *rules("ta")))
    stack.send(item("leaves", "tea leaves"), rating("7", "cup", 5, time=1))

    publish(stack, "shop", act("unrate", "cup"), act("view", "leaves", view="good"))
    publish(stack, "shop", act("view", view="bad"))

    arrived(stack, "recalls", 2)
    answers = stack.answers("recalls")
    assert answers.keys() == {"good", "bad"}
    assert sorted(item_ids(answers["good"])) == ["cup", "pot"]
    assert answers["bad"]["status"] == "invalid"
    assert "item_id: 'what.sku' finds nothing" in answers["bad"]["error"]
    assert stack.predict("x", "cup", "pot")["status"] == "no_data"
    arrived(stack, "dead-letters", 3)
    reasons = {each["origin"]["offset"]: each["reason"] for each in listed(stack)}
    assert reasons[1].startswith("time: 'ta' finds nothing, in the rating rule for")

    repaired = config(stack, "shop", *rules("at"))
    done = stack.run("dead-letters", "resend", repaired, "--to-offset=1")

    advert, review = done.stdout.splitlines()
    assert advert.startswith("Offset 0 refused: it still fails: item_id: 'each.sku' finds nothing")
    assert advert.endswith(f"The rest: 2 to {stack.prefix}recommendations")
    assert review == f"Offset 1 resent: 1 to {stack.prefix}ratings"
    [predicted] = stack.predict("x", "pot", method="community")["predictions"]
    assert predicted["rating"] == pytest.approx(2)
    assert len(arrived(stack, "shop", 7)) == 7
