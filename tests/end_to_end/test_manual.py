"""The manual's commands and examples work as they are written."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from recallstream.cli import main
from recallstream.events import Prediction, Recall
from recallstream.settings import Settings, load_settings
from tests.servers.stack import clean_environment, item, item_ids, recommendation

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def shell(script, env, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    options = {"env": env | {"PATH": path}, "cwd": folder, "capture_output": True, "text": True}
    done = subprocess.run(["bash", "-ec", script], timeout=200, **options)
    assert done.returncode == 0, script + done.stdout + done.stderr
    return done.stdout


def write_exports(folder):
    chance = random.Random(0)
    things = ["cup", "mug", "pot", *(f"thing-{n}" for n in range(40))]
    users = ["ana", *(f"user-{n}" for n in range(12))]
    tables = {
        "items.csv": ["id,title", *(f"{name},Blue {name}" for name in things)],
        "ratings.csv": ["userId,movieId,rating"]
        + [
            f"{u},{i},{chance.randint(1, 10) / 2}" for u in users for i in chance.sample(things, 20)
        ],
        "shown.csv": ["user,item,timestamp"]
        + [
            f"{user},{name},{1_700_000_000 + 86_400 * day + n}"
            for user in users[1:]
            for day in range(6)
            for n, name in enumerate(chance.sample(things, 12))
        ],
    }
    for name, lines in tables.items():
        (folder / name).write_text("\n".join(lines))


@pytest.mark.slow
def test_the_walkthrough(has_apache_kafka, stack, tmp_path):
    page = "docs/walkthrough.md"
    write_exports(tmp_path)
    (tmp_path / "recallstream.toml").write_text(*blocks(page, "toml"))
    admin = AdminClient({"bootstrap.servers": stack.given["kafka"]})
    admin.create_topics([NewTopic("shop.slates", 1)])["shop.slates"].result()
    stack.producer.produce("shop.slates", *blocks(page, "json"))
    stack.flush()

    shown, url = "", ""
    for script in blocks(page, "sh"):
        if script.startswith("recallstream worker"):
            stack.given["config"] = tmp_path / "recallstream.toml"
            url = stack.start_worker().url
        elif "RECALLSTREAM_KAFKA" not in script:
            shown += shell(script.replace("http://127.0.0.1:8080", url), stack.env, tmp_path)

    recalled = re.search(r'\{"type":"recall".*?\]\}', shown)[0]
    assert {each["item_id"] for each in json.loads(recalled)["items"]} == {"mug", "pot"}
    assert '"predictions":[{"item_id":"cup"' in shown
    assert "similarity" in shown
    assert (tmp_path / "backup.jsonl").stat().st_size > 0


def test_the_readmes_request(service, tmp_path):
    service.send(item("coffee-beans", "coffee"), item("flask", "coffee flask"))
    service.send(recommendation("ana", "flask"))
    script = blocks("README.md", "sh")[1].replace("http://127.0.0.1:8080", service.workers[0].url)

    assert "flask" in item_ids(json.loads(shell(script, service.env, tmp_path)))


@pytest.mark.slow
def test_the_replay_example(tmp_path):
    answer = shell(*blocks("docs/commands.md", "sh"), clean_environment(), tmp_path)

    assert json.loads(answer)["items"][0]["item_id"] == "pot"


def test_the_example_answers_have_exactly_the_models_fields():
    for model, text in zip((Recall, Prediction), blocks("docs/events.md", "json"), strict=True):
        assert json.loads(model.model_validate_json(text).encode()) == json.loads(text)


def test_the_example_settings_load(tmp_path):
    for text in blocks("docs/settings.md", "toml"):
        (file := tmp_path / "settings.toml").write_text(text)
        assert "redis" in load_settings(file).model_fields_set


def test_every_setting_and_command_is_listed():
    def first_column(page):
        return set(re.findall(r"`([\w-]+)", "".join(re.findall(r"^\|[^|]*", page, re.M))))

    assert first_column((ROOT / "docs/settings.md").read_text()) == set(Settings.model_fields)
    assert first_column((ROOT / "docs/commands.md").read_text()) == set(main.commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
