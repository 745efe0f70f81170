import json
import subprocess
import sys

import pytest

from recallstream.dev.processes import free_port
from tests.faults.threaded import worker_thread
from tests.servers.stack import erasure, eventually, item, rating, recommendation, run


def test_the_demo_shows_two_users_different_recalls_for_one_trigger():
    shown = run("demo", check=True).stdout

    _, ana, ben, *_ = shown.split(", who has")
    assert "lantern" in shown.split("Top picks for ana")[1].split("\n\n")[0]
    assert "pots" in shown.split("re-ranked for cleo")[1].splitlines()[1]
    assert "flask" in ana
    assert "flask" not in ben
    assert "tiramisu" in ben
    assert "tiramisu" not in ana
    assert "How would they rate" in shown


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "recallstream", "worker", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "faust", "aiokafka", "duckdb", "redis"}


@pytest.mark.parametrize(
    ("server", "address"), [("Kafka", "127.0.0.1:{}"), ("Redis", "redis://:hunter2@127.0.0.1:{}")]
)
@pytest.mark.slow
def test_an_unreachable_server_gets_one_line_that_says_which(stack, server, address):
    port = free_port()

    done = stack.run("worker", f"--{server.lower()}", address.format(port))

    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"{server} at 127.0.0.1:{port}" in line
    assert "hunter2" not in line


@pytest.mark.slow
def test_a_missing_topic_that_is_not_ours_to_create_is_named(has_apache_kafka, stack, tmp_path):
    (config := tmp_path / "settings.toml").write_text('[[sources]]\ntopic="clikcs"\ntype="rating"')

    done = stack.run("worker", "--config", config)

    [line] = done.stderr.splitlines()
    assert "lacks topics" in line
    assert "clikcs" in line


@pytest.mark.slow
def test_an_untimed_import_beats_neither_live_ratings_nor_an_erasure(service, tmp_path):
    service.send(rating("imp-live", "film", 5), erasure(user_id="imp-gone"))
    table = tmp_path / "ratings.csv"
    table.write_text("userId,movieId,rating\nimp-live,film,1\nimp-gone,film,2\nimp-new,film,3\n")

    service.run("import", "ratings", table, check=True)
    first = service.inspect("imp-new")
    service.run("import", "ratings", table, check=True)

    assert service.inspect("imp-new") == first
    assert first["ratings"][0]["rating"] == 3
    [found] = service.predict("imp-asker", "film", method="community")["predictions"]
    assert (found["rating"], found["support"]) == (4, 2)


@pytest.mark.slow
def test_an_edited_file_with_no_times_wins_over_its_earlier_import(service, tmp_path):
    def imported(kind, text):
        (table := tmp_path / "table.csv").write_text(text)
        service.run("import", kind, table, check=True)

    for value, items in ((2, "abc"), (4, "zab")):
        imported("ratings", f"user,item,rating\nimp-edit,edited,{value}\n")
        imported("recommendations", "user,item\n" + "".join(f"imp-edit,{i}\n" for i in items))

    held = service.inspect("imp-edit")
    assert [each["rating"] for each in held["ratings"]] == [4]
    assert [each["item_id"] for each in held["recommendations"]] == list("czab")


@pytest.mark.slow
def test_an_untimed_import_that_the_workers_retention_would_drop_is_refused(stack, tmp_path):
    (table := tmp_path / "table.csv").write_text("user,item,rating,title\na,b,3,Tea\n")

    with worker_thread(stack, role="ingest", retention="90d"):
        eventually(lambda: stack.run("status").returncode == 0)
        done = stack.run("import", "ratings", table)
        stack.run("import", "items", table, check=True)

    assert done.returncode == 1
    assert "`retention` would drop them all" in done.stderr


@pytest.mark.slow
def test_an_import_on_another_scale_than_the_stores_is_refused(service, tmp_path):
    (table := tmp_path / "ratings.csv").write_text("user,item,rating\na,b,9\n")

    done = service.run("import", "ratings", table, "--scale=0,10")

    assert done.returncode == 1
    assert "--scale=1,5,1" in done.stderr


def test_inspect_prints_the_relation_matrix(service):
    service.send(
        item("m1", features={"f": 2, "g": 1}),
        item("m2", features={"f": 1}),
        *(recommendation("matrix", name) for name in ("m1", "m2")),
    )
    service.recall("matrix", "m1")

    matrix = json.loads(service.run("inspect", "matrix", "--matrix", check=True).stdout)["matrix"]

    f, g = "feature:f", "feature:g"
    assert matrix == {f: {f: 1, g: 0.25}, g: {f: 2, g: 1}}


def test_a_rating_leaves_the_relation_matrix_as_it_was(service):
    def matrix_after(*events):
        service.send(*events)
        service.recall("rater", "shown-1")
        return json.loads(service.run("inspect", "rater", "--matrix", check=True).stdout)["matrix"]

    before = matrix_after(
        item("shown-1", text="green tea"),
        item("shown-2", text="green cup"),
        item("rated", text="black tea"),
        *(recommendation("rater", name) for name in ("shown-1", "shown-2")),
    )

    assert matrix_after(rating("rater", "rated", 5)) == before != {}
