"""A small, made-up shop for `demo` and `dev --sample`. The text is model-written."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from recallstream.events import Item, Rating, Recommendation, Write

SHELVES = {
    "camping": {
        "camp-percolator": "Camping coffee percolator for the campfire",
        "trail-mug": "Enamel camping mug for coffee on the trail",
        "camp-stove": "Folding camping stove with windshield",
        "tent": "Two-person camping tent for the trail",
        "lantern": "Rechargeable camping lantern",
        "sleeping-bag": "Down sleeping bag for cold camping nights",
    },
    "baking": {
        "walnut-cake": "Coffee and walnut cake baking kit",
        "tiramisu-dish": "Glass dish for coffee tiramisu and baking",
        "cake-tin": "Springform cake tin for baking",
        "piping-set": "Piping bags for cake icing",
        "rolling-pin": "Beech rolling pin for pastry baking",
        "bread-basket": "Proving basket for sourdough baking",
    },
    "garden": {
        "compost-bin": "Garden compost bin for coffee grounds",
        "herb-seeds": "Runner beans and herb seeds for the garden",
        "watering-can": "Copper garden watering can",
        "bird-feeder": "Hanging bird feeder for the garden",
        "plant-pots": "Clay pots for herb seeds",
        "secateurs": "Garden secateurs for roses",
    },
    "pantry": {
        "coffee-beans": "Dark roast coffee beans",
        "green-tea": "Loose green tea with jasmine",
        "chocolate": "Dark chocolate with sea salt",
    },
}
TITLES = {item_id: title for shelf in SHELVES.values() for item_id, title in shelf.items()}

HOBBIES = {"ana": "camping", "ben": "baking", "cleo": "garden"}
TRIGGER = "coffee-beans"
UNRATED = ["lantern", "rolling-pin", "plant-pots"]
"""The named users have not rated these, so that there is something to predict."""


def events() -> Iterator[Write]:
    """The catalogue, and a month of recommendations and ratings for 60 users."""
    chance, today = random.Random(7), datetime.now(UTC)
    for shelf, items in SHELVES.items():
        for item_id, title in items.items():
            yield Item(item_id=item_id, text=title, tags=[shelf], time=today - timedelta(days=40))
    others = {f"shopper-{n}": chance.choice(list(HOBBIES.values())) for n in range(1, 58)}
    for user_id, hobby in (HOBBIES | others).items():
        for item_id in SHELVES[hobby]:
            for _ in range(chance.randint(1, 2)):
                shown = today - timedelta(days=chance.randint(2, 30))
                yield Recommendation(user_id=user_id, item_id=item_id, time=shown)
        for item_id in TITLES:
            if chance.random() < 0.8 and not (user_id in HOBBIES and item_id in UNRATED):
                stars = chance.gauss(4.6 if item_id in SHELVES[hobby] else 2.4, 0.6)
                rated = today - timedelta(days=chance.uniform(1, 30))
                rating = min(max(round(stars), 1), 5)
                yield Rating(user_id=user_id, item_id=item_id, rating=rating, time=rated)
