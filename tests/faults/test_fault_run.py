"""Faults lose nothing, and the checks that say so can fail."""

import signal
import sys
from pathlib import Path

import pytest
import redis

from recallstream.dev.processes import ChildServer
from tests.faults import checks
from tests.faults.run import CLUSTER_FAULTS, SESSION_TIMEOUT, SINGLE_FAULTS, fault_run, send
from tests.faults.threaded import worker_thread
from tests.faults.workload import Message, Workload
from tests.servers.stack import eventually


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "cluster",
    [pytest.param(False, marks=pytest.mark.slow), pytest.param(True, marks=pytest.mark.heavy)],
)
def test_every_kind_of_fault_loses_nothing(has_apache_kafka, tmp_path, cluster):
    kinds = CLUSTER_FAULTS if cluster else SINGLE_FAULTS

    done, failures = fault_run(tmp_path, faults=len(kinds), events=30_000, seed=1, cluster=cluster)

    assert not any(failures.values()), failures
    assert all(done[kind] == 1 for kind in kinds)


@pytest.mark.parametrize("sabotage", ["commit", "position"])
@pytest.mark.slow
def test_the_checks_catch_a_worker_that_commits_before_it_writes(has_apache_kafka, stack, sabotage):
    stack.given |= checks.SETTINGS | {"session_timeout": SESSION_TIMEOUT, "max_wait": 0}
    first = (Message("triggers", b"broken %d" % n, str(n), is_bad=True) for n in range(20))
    workload = [*first, *Workload(3_000, seed=1)]
    with worker_thread(stack):
        pass  # It creates the topics.
    send(stack, workload)
    stack.flush()
    script = Path(__file__).with_name("sabotaged.py")
    command = [sys.executable, str(script), sabotage, "worker", "--http=off"]
    saboteur = ChildServer(command, 0, stack.folder / "saboteur.log", stack.env)
    stack.workers.append(saboteur)
    saboteur.launch()
    eventually(lambda: saboteur.log.read_text().count("committed early") == 3, 240, "3 commits")
    saboteur.stop(signal.SIGKILL)

    with worker_thread(stack), redis.Redis.from_url(stack.given["redis"], protocol=2) as client:
        checks.until_drained(stack, client)
        lost = checks.losses(workload, stack, client)

    assert lost["requests unanswered"] > 0
    assert lost["dead letters missing or extra"] > 0
    # A commit alone can't lose a write, because reading resumes from the position in Redis.
    assert (lost["keys that differ"] > 0) == (sabotage == "position")
