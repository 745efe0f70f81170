"""A small, made-up shop for `demo` and `dev --sample`. Text and numbers are model-written."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from recallmodels.experiments import arm_of
from recallmodels.scale import Scale
from recallstream.events import Exposure, Feedback, Item, Rating, Recommendation, Write

SHELVES = {
    "camping": {
        "camp-percolator": ("Steel campfire coffee percolator", 32),
        "trail-mug": ("Enamel trail coffee mug", 9),
        "flask": ("Insulated steel coffee flask", 24),
        "kettle": ("Steel campfire kettle", 19),
        "camp-stove": ("Folding trail stove", 45),
        "tent": ("Lightweight trail tent", 149),
        "lantern": ("Rechargeable tent lantern", 22),
        "head-torch": ("Rechargeable trail torch", 18),
        "sleeping-bag": ("Insulated sleeping bag", 79),
        "sleeping-mat": ("Lightweight insulated sleeping mat", 39),
    },
    "baking": {
        "walnut-cake": ("Coffee walnut cake kit", 12),
        "tiramisu-dish": ("Glass coffee tiramisu dish", 17),
        "cake-tin": ("Springform cake tin", 14),
        "cake-stand": ("Glass cake stand", 26),
        "piping-set": ("Cake icing kit", 8),
        "icing-sugar": ("Vanilla icing sugar", 3),
        "rolling-pin": ("Beech pastry rolling pin", 11),
        "pastry-brush": ("Beech pastry brush", 4),
        "bread-basket": ("Sourdough bread basket", 16),
        "bread-knife": ("Sourdough bread knife", 21),
    },
    "garden": {
        "compost-bin": ("Coffee grounds compost bin", 35),
        "rose-compost": ("Peat-free rose compost", 7),
        "secateurs": ("Rose secateurs", 23),
        "bean-seeds": ("Runner beans seed tin", 3),
        "bean-poles": ("Hazel runner poles", 10),
        "plant-pots": ("Clay herb pots", 15),
        "herb-seeds": ("Kitchen herb seed tray", 6),
        "watering-can": ("Copper watering can", 38),
        "bird-feeder": ("Hanging bird seed feeder", 13),
        "bird-bath": ("Hanging copper bird bath", 42),
    },
    "pantry": {
        "coffee-beans": ("Dark roast coffee beans", 11),
        "green-tea": ("Jasmine green tea", 5),
        "chocolate": ("Dark sea salt chocolate", 4),
    },
}
"""Shelf → item → title and price."""
TITLES = {item_id: title for shelf in SHELVES.values() for item_id, (title, _) in shelf.items()}
SOLD_OUT = {"kettle", "cake-stand", "bird-bath"}

HOBBIES = {"ana": "camping", "ben": "baking", "cleo": "garden"}
TRIGGER = "coffee-beans"
UNRATED = ["lantern", "rolling-pin", "plant-pots"]
"""The named users have not rated these, so that there is something to predict."""

CONSOLE_OPENING = urlencode({"user": "ana", "trigger": TRIGGER, "item": UNRATED}, doseq=True)
EXPERIMENT = "Sample (made-up numbers)"
_TAKE_RATES = {"blend": 0.3, "similarity": 0.22}
_STARS = Scale(1, 5, 1)


def events(scale: Scale = _STARS) -> Iterator[Write]:
    """The catalogue, and a month of recommendations, purchases and ratings for 60 users."""
    chance, today = random.Random(7), datetime.now(UTC)
    for shelf, items in SHELVES.items():
        for item_id, (title, price) in items.items():
            facts = {"price": price, "in_stock": item_id not in SOLD_OUT}
            listed = today - timedelta(days=40)
            yield Item(item_id=item_id, text=title, tags=[shelf], attributes=facts, time=listed)
    others = {f"shopper-{n}": chance.choice(list(HOBBIES.values())) for n in range(1, 58)}
    for user_id, hobby in (HOBBIES | others).items():
        yield from _purchases(user_id, hobby, today)
        for item_id in SHELVES[hobby]:
            for _ in range(chance.randint(1, 2)):
                shown = today - timedelta(days=chance.randint(2, 30))
                yield Recommendation(user_id=user_id, item_id=item_id, time=shown)
        for item_id, sitting in _sittings(user_id, hobby, today):
            if chance.random() < 0.8 and not (user_id in HOBBIES and item_id in UNRATED):
                stars = chance.gauss(4.6 if item_id in SHELVES[hobby] else 2.4, 0.6)
                rated = sitting + timedelta(minutes=chance.uniform(1, 30))
                share = (min(max(round(stars), 1), 5) - _STARS.low) / _STARS.span
                rating = min(scale.low + share * scale.span, scale.high)
                yield Rating(user_id=user_id, item_id=item_id, rating=rating, time=rated)


def _sittings(user_id: str, hobby: str, today: datetime) -> Iterator[tuple[str, datetime]]:
    """Each item, and when the user went through its shelf to rate it. Their own is the latest."""
    chance = random.Random(f"{user_id} rates")
    for shelf, items in SHELVES.items():
        days = chance.uniform(1, 15) if shelf == hobby else chance.uniform(15, 30)
        yield from ((item_id, today - timedelta(days=days)) for item_id in items)


def _purchases(user_id: str, hobby: str, today: datetime) -> Iterator[Recommendation]:
    """Three visits, each for three things that stand side by side on the user's shelf."""
    chance = random.Random(user_id)
    shelf = [item for item in SHELVES[hobby] if not (user_id in HOBBIES and item in UNRATED)]
    for days in chance.sample(range(2, 30), 3):
        first, visit = chance.randrange(len(shelf) - 2), today - timedelta(days=days, hours=3)
        for minutes, item_id in enumerate(shelf[first : first + 3]):
            at = visit + timedelta(minutes=minutes)
            yield Recommendation(user_id=user_id, item_id=item_id, taken=True, time=at)


def experiment_events() -> Iterator[Write]:
    """A week of a live test that never ran. Its take rates say nothing about the methods."""
    chance, today = random.Random(7), datetime.now(UTC)
    for user_id in (f"visitor-{n}" for n in range(300)):
        method = arm_of(EXPERIMENT, user_id, dict.fromkeys(_TAKE_RATES, 1))
        for n in range(chance.randint(1, 7)):
            asked = {"request_id": f"{user_id}-{n}", "user_id": user_id}
            asked["time"] = (today - timedelta(days=n + 1)).isoformat()
            yield Exposure.model_validate(asked | {"experiment": EXPERIMENT, "method": method})
            if chance.random() < _TAKE_RATES[method]:
                yield Feedback.model_validate(asked | {"item_id": chance.choice(list(TITLES))})
