"""What a sentence model's vectors add to `blend`, on Online Retail's product names.

uv run --with-requirements benchmarks/requirements.txt python -m benchmarks.recall_embeddings

The signals' weights were chosen on the other half of the customers.
"""

import csv

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.recall_logs import public
from benchmarks.service.rig import data_folder
from recallmodels.evaluation.recall import evaluate_next, evaluate_recall
from recallmodels.recall import Catalogue

MODEL = "Xenova/all-MiniLM-L6-v2"


def embeddings(texts: list[str]) -> list[np.ndarray]:
    """The mean of each text's token vectors."""
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    encode = tokenizer.compile().encode
    found = []
    for text in texts:
        ids = np.array([encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        found.append(model.run(None, inputs)[0][0].mean(axis=0))
    return found


def main() -> None:
    _, log = public(data_folder(), "online-retail").half(0).arguments()
    with (data_folder() / "online-retail" / "items.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    items = {name: [row[name] for row in rows] for name in ("item_id", "text")}
    items["embedding"] = embeddings(items["text"])
    for parts in ((), ("embedding",), ("text",), ("text", "embedding")):
        frame = {name: items[name] for name in ("item_id", *parts)}
        catalogue = Catalogue.from_frame(frame) if parts else Catalogue()
        reports = (f(catalogue, log, methods="blend") for f in (evaluate_recall, evaluate_next))
        revisits, new = (report.methods["blend"].hit_at_10.value for report in reports)
        print(f"{' and '.join(parts) or 'no content':20} revisits {revisits:.3f}, next {new:.3f}")


if __name__ == "__main__":
    main()
