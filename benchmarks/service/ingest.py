"""Writes a second, until they show in answers."""

from itertools import islice

from benchmarks.generate import long_tailed
from benchmarks.report import Row
from benchmarks.service.rig import as_events, new_rig, paused, seconds

WARM_UP = 20_000


def backlog_rate(rig, process, kind, events, until, by_user=True):
    """Warm the process up, and then time it through a backlog of the remaining events."""
    warm_up = min(WARM_UP, len(events) // 10)
    rig.publish(kind, events[:warm_up])
    until(warm_up)
    with paused(process):
        rig.publish(kind, events[warm_up:], by_user)
    return (len(events) - warm_up) / seconds(until, len(events))


def worker_rate(kafka, kind, events, by_user=True):
    with new_rig(kafka) as rig:
        process = rig.start_worker().process
        return backlog_rate(rig, process, kind, events, rig.until_visible, by_user)


def reference_rate(kafka, name, kind, events):
    with new_rig(kafka) as rig, rig.reference(name) as process:
        return backlog_rate(rig, process, kind, events, rig.until_stored)


def import_rows(kafka, log, ingest_rate):
    for label, flags in (("until published", ["--no-wait"]), ("until stored", [])):
        with new_rig(kafka) as rig:
            table = rig.folder / "ratings.csv"
            rows = zip(*(column.tolist() for column in log), strict=True)
            lines = (f"{user},{item},{value},{t // 1000}\n" for user, item, value, t in rows)
            table.write_text("user_id,item_id,rating,time\n" + "".join(lines))
            if not flags:
                rig.start_worker()
            took = seconds(rig.run, "import", "ratings", table, *flags, check=True)
            rig.until_stored(0 if flags else len(log[0]))
        work = f"import of {len(log[0]):,} rows, {label}"
        yield Row(work, len(log[0]) / took, ingest_rate, "rows/s", "1", "the worker's ingest")


def measure(kafka, quick):
    log = long_tailed(200_000 if quick else 1_000_000, seed=11)
    # The broker's own code is slow until the JVM has compiled it.
    reference_rate(kafka, "bare", "ratings", list(islice(as_events(log), 200_000)))
    for kind in ("ratings", "recommendations"):
        events = list(as_events(log, kind))
        ours = worker_rate(kafka, kind, events)
        tutorial = reference_rate(kafka, "tutorial", kind, events[: len(events) // 20])
        yield Row(f"Ingest {kind}", ours, tutorial, "events/s", "20", "tutorial agent")
        bare = reference_rate(kafka, "bare", kind, events)
        yield Row(f"Ingest {kind}", ours, bare, "events/s", "0.5", "bare aiokafka + Lua")
        scattered = worker_rate(kafka, kind, events, by_user=False)
        yield Row(
            f"Ingest {kind}, not keyed by user",
            scattered,
            tutorial,
            "events/s",
            against="tutorial agent",
        )
        if kind == "ratings":
            yield from import_rows(kafka, log, ours)
