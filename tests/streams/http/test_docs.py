"""The examples in docs/asking.md run against `dev --sample`."""

import json
import re
import subprocess
import sys
from pathlib import Path

from recallstream.sample import SHELVES

PAGE = (Path(__file__).parents[3] / "docs" / "asking.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def output_of(command, dev):
    env = dev.env | {"no_proxy": "127.0.0.1"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_curl_examples(dev):
    scripts = [each for each in blocks("sh") if each.startswith("curl")]
    published, recall, prediction = (
        json.loads(output_of(["sh", "-ec", each.replace("http://127.0.0.1:8080", dev.url)], dev))
        for each in scripts
    )

    assert published == {"published": 3}
    assert [each["item_id"] for each in recall["items"]] == ["moka-pot"]
    [shown] = map(json.loads, blocks("json"))
    assert (shown.keys(), shown["items"][0].keys()) == (recall.keys(), recall["items"][0].keys())
    assert [each["item_id"] for each in prediction["predictions"]] == ["lantern", "rolling-pin"]


def test_the_python_example(dev):
    [program] = blocks("python")

    *recalled, predicted = output_of([sys.executable, "-c", program], dev).splitlines()

    assert len(recalled) == 3
    assert {line.split()[0] for line in recalled} <= SHELVES["garden"].keys()
    assert 1 <= float(predicted) <= 5
