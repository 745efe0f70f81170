"""The alerts, the dashboard and the manual name only what workers export."""

import json
import re
from pathlib import Path

import promql_parser as promql
import pytest
import yaml

from recallstream.runtime.metrics import Metrics

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "deploy" / "monitoring"
MANUAL = (ROOT / "docs" / "operations.md").read_text("utf-8")
RULES = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
CASES = Path(__file__).with_name("alert_cases.yml")
QUERIES = [
    *(pytest.param(r["expr"], r["annotations"]["summary"], id=r["alert"]) for r in RULES),
    *(
        pytest.param(target["expr"], target["legendFormat"], id=panel["title"] + target["refId"])
        for panel in PANELS
        for target in panel["targets"]
    ),
]
FROM_PROMETHEUS = {"job", "instance"}


@pytest.fixture(scope="module")
def exported():
    """Each series' name, with its labels. A labelled metric has no series until it is used."""
    metrics = Metrics()
    for metric in vars(metrics).values():
        if names := getattr(metric, "_labelnames", ()):
            metric.labels(*names)
    samples = [sample for family in metrics.registry.collect() for sample in family.samples]
    return {"up": set()} | {sample.name: set(sample.labels) for sample in samples}


def labels_of(node, exported):
    """The labels of a query's result. Fails on a metric or label that isn't there to use."""
    match node:
        case promql.VectorSelector():
            labels = exported[node.name] | FROM_PROMETHEUS
            assert {matcher.name for matcher in node.matchers.matchers} <= labels
            return labels
        case promql.AggregateExpr():
            kept = set(node.modifier.labels if node.modifier else ())
            assert kept <= labels_of(node.expr, exported)
            return kept
        case promql.MatrixSelector():
            return labels_of(node.vector_selector, exported)
        case promql.ParenExpr():
            return labels_of(node.expr, exported)
        case promql.BinaryExpr():
            return labels_of(node.lhs, exported) | labels_of(node.rhs, exported)
        case promql.Call():
            return set().union(*(labels_of(argument, exported) for argument in node.args))
    assert isinstance(node, promql.NumberLiteral)
    return set()


@pytest.mark.parametrize(("query", "caption"), QUERIES)
def test_queries_use_only_exported_metrics_and_labels(query, caption, exported):
    labels = labels_of(promql.parse(query.replace("$__rate_interval", "5m")), exported)

    assert set(re.findall(r"\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", caption)) <= labels


def test_a_worker_exports_the_label_values_that_alerts_select(service):
    selected = re.findall(r"recallstream_\w+\{[^}]+", " ".join(rule["expr"] for rule in RULES))
    served = service.workers[0].get("/metrics")[1]

    assert selected
    assert [series for series in selected if series not in served] == []


def test_the_manual_lists_exactly_the_metrics(exported):
    rows = re.findall(r"^\| `(recallstream_\w+)` \|([^|]*)\|", MANUAL, re.MULTILINE)
    ours = {
        name.removesuffix("_count"): labels
        for name, labels in exported.items()
        if name.startswith("recallstream") and not name.endswith(("_created", "_bucket", "_sum"))
    }

    assert {name: set(re.findall(r"\w+", labels)) for name, labels in rows} == ours


def test_every_alert_says_what_to_do():
    assert [rule["alert"] for rule in RULES if not rule["annotations"].get("description")] == []


def test_every_alert_fires_when_it_should_and_not_before(tool):
    tool("promtool", "check", "rules", MONITORING / "alerts.yml")
    tool("promtool", "test", "rules", CASES)

    assert [rule["alert"] for rule in RULES if rule["alert"] not in CASES.read_text()] == []


def test_the_scrape_configuration_is_valid(tool, tmp_path):
    config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
    # Debian builds promtool without Kubernetes discovery.
    del config["scrape_configs"][0]["kubernetes_sd_configs"]
    (file := tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))

    tool("promtool", "check", "config", "--syntax-only", file)
