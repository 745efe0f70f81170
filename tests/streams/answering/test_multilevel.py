"""Who is fetched next, how much is held at once, and who is refused."""

from dataclasses import dataclass

from recallstream.answering.multilevel import MultilevelQueue


@dataclass(eq=False)
class Asked:
    user: str
    number: int
    cost: int
    has_waited = is_wanted = True
    body = b""


def ask(queue, user, count=1, cost=15):
    for number in range(count):
        flow = queue.add(user, Asked(user, number, cost))
    queue.offer(flow)
    return flow


def answer(queue, group, *seconds):
    """The group's first requests, one for each time."""
    for pending, taken in zip(group.requests, seconds, strict=False):
        pending.body = b"{}"
        group.measured.append(taken)
    queue.end(group)


def known_to_take(queue, user, seconds):
    ask(queue, user)
    answer(queue, *queue.take(0, 1), seconds)
    assert not queue.flows


def users_of(groups):
    return [group.flow.key for group in groups]


def test_a_user_has_one_group_under_way_and_then_goes_behind_the_others():
    queue = MultilevelQueue()
    ask(queue, "many", 200), ask(queue, "a"), ask(queue, "b")

    first, _ = queue.take(0, 2)
    answer(queue, first, *[0.001] * 10)
    other, second = queue.take(0, 64)

    assert users_of([first, other, second]) == ["many", "b", "many"]
    assert [pending.number for pending in second.requests] == list(range(10, 76))


def test_slow_users_fill_their_own_level_and_no_other():
    queue, heavy = MultilevelQueue(), [f"heavy{n}" for n in range(20)]
    for user in heavy:
        known_to_take(queue, user, 0.045)
    for user in [*heavy, *(f"light{n}" for n in range(1_000))]:
        ask(queue, user)

    slow = queue.take(2, 1_000)
    assert (users_of(slow), len(queue.take(0, 1_000))) == (heavy[:8], 256)
    answer(queue, slow[0], 0.001)
    assert users_of(queue.take(2, 1_000)) == ["heavy8"]
    assert ask(queue, "heavy0").level == 0


def test_a_costly_request_is_slow_before_it_is_timed_and_takes_more_capacity():
    queue = MultilevelQueue()
    for user in "abc":
        ask(queue, user, 2, cost=6_000)

    assert not queue.take(0, 64)
    assert [len(group.requests) for group in queue.take(2, 64)] == [1, 1]


def test_the_excess_is_the_newest_of_whoever_has_most_waiting():
    queue = MultilevelQueue()
    for user in ("greedy", "modest"):
        known_to_take(queue, user, 0.125)
    ask(queue, "greedy", 200), ask(queue, "modest", 3), ask(queue, "light", 400)

    refused = [(pending.user, pending.number) for pending in queue.excess(2, seconds=2)]

    assert refused == [("greedy", number) for number in range(199, 13, -1)]
    assert queue.excess(0, seconds=2) == []


def test_a_request_is_not_refused_for_its_own_length_nor_for_one_outlier():
    queue = MultilevelQueue()
    known_to_take(queue, "vast", 7)
    ask(queue, "vast")
    flow = ask(queue, "unlucky", 100)
    answer(queue, *queue.take(0, 1), 0.001, 0.001, 1)

    assert flow.level == 0
    assert queue.excess(0, seconds=2) == queue.excess(3, seconds=2) == []
