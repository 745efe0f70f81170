"""Results as text for people, and as plain data for `--json`."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields, is_dataclass
from typing import TYPE_CHECKING, Any

from recallmodels.evaluation.measures import CurvePoint, Difference, Measure

if TYPE_CHECKING:  # Each command loads only one of these.
    from recallmodels.evaluation.rating import RatingReport, RatingTuning
    from recallmodels.evaluation.recall import RecallQuality, RecallReport, RecallTuning

SIGNIFICANCE = 0.05
_MARGINS = "± is the wider side of a 95% interval that resamples users."
_RATING_MEASURES = {
    "rmse": "RMSE",
    "rounded_rmse": "rounded RMSE",
    "mae": "MAE",
    "ndcg": "NDCG@10",
    "fallbacks": "fallbacks",
}


def as_data(result: Any) -> Any:
    """A result's fields. Each measure `x` is a number, with its interval in `x_interval`."""
    if isinstance(result, Difference):
        lead = result.lead
        return {
            result.measure: lead.value,
            "interval": [lead.low, lead.high],
            "p_value": result.p_value,
        }
    if isinstance(result, CurvePoint):
        return as_data({"size": result.size, "cases": result.cases, **result.measures})
    if isinstance(result, list):
        return list(map(as_data, result))
    if is_dataclass(result):
        return as_data({field.name: getattr(result, field.name) for field in fields(result)})
    if not isinstance(result, dict):
        return result
    data: dict[str, Any] = {}
    for name, value in result.items():
        if isinstance(value, Measure):
            data |= {name: value.value, f"{name}_interval": [value.low, value.high]}
        else:
            data[name] = as_data(value)
    return data


def rating_report(report: RatingReport) -> str:
    rows = [
        [method, *(_measure(getattr(quality, name)) for name in _RATING_MEASURES)]
        for method, quality in report.methods.items()
    ]
    return _paragraphs(
        f"{report.cases:,} held-out ratings by {report.users:,} users ({report.protocol}).",
        _table(["method", *_RATING_MEASURES.values()], rows),
        _MARGINS,
    )


def recall_report(report: RecallReport, cases: str = "revisits") -> str:
    rows = [
        [method, *_recall_measures(quality), *_difference(quality.against_similarity)]
        for method, quality in report.methods.items()
    ]
    title = f"{report.cases:,} of {report.cases_in_log:,} {cases}, by {report.users:,} users."
    if report.cases_without_content:
        title += f" In {report.cases_without_content:,}, an item has no content."
    header = ["method", "hit@10", "MRR@10", "hit@10 − similarity's", "p"]
    return _paragraphs(title, _table(header, rows), _MARGINS)


def rating_tuning(tuning: RatingTuning) -> str:
    rows = [["current", _measure(tuning.default_rmse)], ["tuned", _measure(tuning.tuned_rmse)]]
    gain = tuning.default_rmse.value - tuning.tuned_rmse.value
    return _tuning(tuning, "ratings", _table(["weights", "RMSE"], rows), gain, tuning.p_value)


def recall_tuning(tuning: RecallTuning) -> str:
    rows = [
        [f"{protocol}, {weights}", *_recall_measures(quality)]
        for protocol, compared in tuning.protocols.items()
        for weights, quality in (("current", compared.default), ("tuned", compared.tuned))
    ]
    table = _table(["cases, weights", "hit@10", "MRR@10"], rows)
    return _tuning(tuning, "takes", table, tuning.gain.lead.value, tuning.gain.p_value)


def _tuning(
    tuning: RatingTuning | RecallTuning, cases: str, table: str, gain: float, p_value: float
) -> str:
    if p_value >= SIGNIFICANCE:
        verdict = "make no clear difference"
    else:
        verdict = "do better" if gain > 0 else "do worse, so don't use them"
    weights = [[name, f"{value:g}"] for name, value in asdict(tuning.weights).items()]
    return _paragraphs(
        f"Fitted on {tuning.fitted_cases:,} earlier {cases}; judged on the next {tuning.cases:,}.",
        _table(["signal", "weight"], weights),
        table,
        f"{_MARGINS}\nCompared case by case, the tuned weights {verdict} (p = {p_value:.3f}).",
    )


def _measure(measure: Measure | None, sign: str = "") -> str:
    if measure is None:
        return "-"
    margin = max(measure.high - measure.value, measure.value - measure.low)
    return f"{measure.value:{sign}.4f} ±{margin:.4f}"


def _recall_measures(quality: RecallQuality) -> list[str]:
    return [_measure(quality.hit_at_10), _measure(quality.mrr_at_10)]


def _difference(difference: Difference | None) -> list[str]:
    if difference is None:
        return ["-", "-"]
    return [_measure(difference.lead, sign="+"), f"{difference.p_value:.3f}"]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
    )


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(texts)
