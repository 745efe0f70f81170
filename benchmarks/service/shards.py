"""What a Redis Cluster costs a worker, and how evenly its primaries share the load."""

from statistics import median

from benchmarks.generate import long_tailed
from benchmarks.report import Row
from benchmarks.service.ingest import backlog_rate
from benchmarks.service.rig import as_events, new_rig

PRIMARIES = 3


def usage(rig):
    """Each primary's CPU seconds and bytes."""
    infos = [client.info() for client in rig.primaries]
    return [(i["used_cpu_sys"] + i["used_cpu_user"], i["used_memory"]) for i in infos]


def evenness(work, before, after):
    for n, (what, unit, size) in enumerate([("CPU time", "s", 1), ("memory", "MB", 1e6)]):
        used = [(now[n] - was[n]) / size for was, now in zip(before, after, strict=True)]
        each = ", ".join(f"{figure:.1f}" for figure in used)
        label = f"{work}: the busiest primary's {what}, of {each}"
        yield Row(label, max(used), sum(used) / len(used), unit, against="the mean")


def ingest(kafka, kind, events, primaries):
    with new_rig(kafka, primaries) as rig:
        process, before = rig.start_worker().process, usage(rig)
        return backlog_rate(rig, process, kind, events, rig.until_visible), before, usage(rig)


def measure(kafka, quick):
    log = long_tailed(100_000 if quick else 400_000, seed=12)
    for kind in ("ratings", "recommendations"):
        events, single, sharded = list(as_events(log, kind)), [], []
        for _ in range(1 if quick else 3):
            single.append(ingest(kafka, kind, events, 1)[0])
            rate, before, after = ingest(kafka, kind, events, PRIMARIES)
            sharded.append(rate)
        work = f"Ingest {kind} into {PRIMARIES} primaries"
        yield Row(work, median(sharded), median(single), "events/s", "0.8", "one Redis")
        yield from evenness(work, before, after)
