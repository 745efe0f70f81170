import pickle

import pytest

from recallmodels.recall import Catalogue, Content, History, recall
from tests.models.recall.worlds import DAY, catalogue_of


def test_removal_leaves_no_trace():
    items = {"t": "green tea", "a": "green tea pot", "b": "tea cup"}
    catalogue = catalogue_of({"secret-id": Content("green classified", ["covert"])} | items)
    catalogue.remove("secret-id")
    catalogue.remove("secret-id")

    assert len(catalogue) == 3
    assert not [w for w in (b"secret-id", b"classified", b"covert") if w in pickle.dumps(catalogue)]
    history, options = History(["a", "secret-id", "b"], [0, 0, 0]), {"item_id": "t", "time": DAY}
    assert recall(catalogue, history, **options) == recall(catalogue_of(items), history, **options)


def test_memory_stays_bounded_under_churn():
    catalogue, sizes = Catalogue(), []
    for k in range(5000):
        catalogue.put(f"i{k}", Content(f"common only{k}", [f"t{k}"]))
        catalogue.put("rewritten", Content(f"draft{k}"))
        catalogue.remove(f"i{k - 50}")
        sizes.append(catalogue.nbytes)
    assert max(sizes) < 1.2 * max(sizes[:500])


def test_items_survive_growth_and_repacking():
    catalogue = Catalogue()
    for version in range(3):
        for k in range(300):
            catalogue.put(str(k), Content(f"v{version}w{k} " * (k % 3 + 1), features={f"f{k}": k}))
    history = History([str(k) for k in range(300)], range(300))
    for k in (0, 150, 299):
        same = Content(f"v2w{k}", features={f"f{k}": k})
        found = recall(catalogue, history, content=same, time=0, method="similarity")
        assert [(item.item_id, item.distance) for item in found] == [(str(k), 0)]


def test_a_refused_put_changes_nothing():
    catalogue = catalogue_of({"a": "tea"})
    with pytest.raises(ValueError, match="'price' is inf"):
        catalogue.put("a", Content("map", features={"price": float("inf")}))
    assert recall(catalogue, History(["a"], [0]), content=Content("tea"), time=0)[0].distance == 0
