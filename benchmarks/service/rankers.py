"""The paper's rankers beside `blend`, through Kafka, by the clock and by the worker's CPU time."""

from statistics import median

from benchmarks.report import Row
from benchmarks.service.answers import WARM_UP, kafka_rate
from benchmarks.service.asking import prediction_requests
from benchmarks.service.rig import cpu_seconds, load_ratings, new_rig

METHODS = ("blend", "vsm", "lspr")


def _rates(rig, process, requests):
    before = cpu_seconds(process)
    by_clock = kafka_rate(rig, process, "predictions", requests)
    return by_clock, (len(requests) + WARM_UP) / (cpu_seconds(process) - before)


def measure(kafka, quick):
    runs = {method: [] for method in METHODS}
    with new_rig(kafka) as rig:
        process = rig.start_worker().process
        load_ratings(rig)
        # In turns, so that a busy moment can't fall on one method alone.
        for _ in range(1 if quick else 3):
            for method in METHODS:
                runs[method].append(_rates(rig, process, prediction_requests(5_000, method)))
    for n, clock in enumerate(("by the clock", "by the worker's CPU time")):
        blend, *others = (median(run[n] for run in runs[method]) for method in METHODS)
        for method, rate in zip(METHODS[1:], others, strict=True):
            work = f"Kafka predictions, 10 items each, {method}, {clock}"
            yield Row(work, rate, blend, "answers/s", "0.5", "blend")
