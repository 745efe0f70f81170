"""Whole commands, from start to exit."""

import json
import tempfile
from pathlib import Path

from benchmarks.report import Row
from benchmarks.service.rig import data_folder, seconds
from tests.servers.stack import rating, run


def measure(quick):
    data = data_folder()
    ratings = [data / "ml-100k" / "u.data", "--columns=user_id,item_id,rating,time"]
    shop = [
        data / "online-retail" / "events.csv.gz",
        "--items",
        data / "online-retail" / "items.csv",
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [line.split() for line in ratings[0].read_text().splitlines()]
        events = [rating(user, item, value, time=time) for user, item, value, time in rows[20_000:]]
        events += [
            {"type": "prediction_request", "request_id": n, "user_id": user, "item_ids": [item]}
            for n, (user, item, _, _) in enumerate(rows[:20_000])
        ]
        (folder / "u1.jsonl").write_text("\n".join(map(json.dumps, events)))
        commands = {
            "--help": ["--help"],
            "demo": ["demo"],
            "replay, 80,000 ratings and 20,000 requests": ["replay", folder / "u1.jsonl"],
            "evaluate recall, Online Retail": ["evaluate", "recall", *shop],
            "tune ratings, MovieLens 100k": ["tune", "ratings", *ratings, "--output", folder / "a"],
            "tune recall, Online Retail": ["tune", "recall", *shop, "--output", folder / "b"],
        }
        for label, arguments in commands.items():
            # The first run may compile kernels.
            took = min(seconds(run, *arguments, check=True) for _ in range(1 if quick else 2))
            yield Row(f"recallstream {label}", took, None, "s")
