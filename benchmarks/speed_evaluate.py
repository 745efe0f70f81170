"""`evaluate ratings` beside a script that cross-validates Surprise's tuned SVD on the same file."""

import resource
import sys
import time
from statistics import median

from benchmarks.peers import TUNED_SVD
from benchmarks.report import Row
from benchmarks.service.rig import data_folder
from tests.servers.stack import run

SURPRISE = f"""
import sys
from surprise import SVD, Dataset, Reader
from surprise.model_selection import cross_validate
cross_validate(SVD(**{TUNED_SVD}), Dataset.load_from_file(sys.argv[1], Reader("ml-100k")), cv=5)
"""


def _cost(*arguments, **options):
    """Seconds by the clock and of CPU, from start to exit."""

    def clocks():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    before = clocks()
    run(*arguments, check=True, **options)
    return [end - start for start, end in zip(before, clocks(), strict=True)]


def measure(quick):
    file = data_folder() / "ml-100k" / "u.data"
    command = ["evaluate", "ratings", file, "--columns=user_id,item_id,rating,time"]
    run(*command, check=True)  # It may compile kernels.
    pairs = [
        (_cost(*command), _cost(file, command=[sys.executable, "-c", SURPRISE]))
        for _ in range(1 if quick else 3)
    ]
    for n, clock in enumerate(("start to exit", "CPU time")):
        ours, theirs = (median(cost[n] for cost in side) for side in zip(*pairs, strict=True))
        work = f"recallstream evaluate ratings, MovieLens 100k, {clock}"
        yield Row(work, ours, theirs, "s", "3×", "Surprise SVD")
