"""Logs to judge recall on: public ones, and generated kinds that no public set offers."""

import csv
import gzip
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recallmodels.ids import numbered
from recallmodels.recall import Catalogue, Content
from recallmodels.scale import Scale
from recallmodels.times import as_datetimes

SECOND = 1_000_000
HOUR = 3600 * SECOND
TOPICS = 20


class Log(NamedTuple):
    catalogue: Catalogue
    user_ids: list[str]
    item_ids: list[str]
    times: list[int]
    taken: list[bool] | None = None
    ratings: list[float] | None = None
    scale: Scale | None = None

    def arguments(self) -> tuple[Catalogue, dict[str, object]]:
        """What `evaluate_recall` and `tune_recall` take, beside the `scale`."""
        columns = {"user_id": self.user_ids, "item_id": self.item_ids}
        columns |= {"time": as_datetimes(self.times), "taken": self.taken, "rating": self.ratings}
        return self.catalogue, {name: cells for name, cells in columns.items() if cells is not None}

    def half(self, which: int) -> Log:
        """Every other user, by id as text, starting with the first (0) or the second (1)."""
        return self._at(np.flatnonzero(numbered(self.user_ids)[0] % 2 == which))

    def shuffled(self) -> Log:
        """Rows of one time, such as an invoice's, then come in a random order."""
        return self._at(np.random.default_rng(0).permutation(len(self.times)))

    def _at(self, rows: np.ndarray) -> Log:
        columns = (cells and [cells[row] for row in rows] for cells in self[1:-1])
        return Log(self.catalogue, *columns, self.scale)


def purchases(folder: Path) -> Log:
    catalogue = Catalogue()
    with (folder / "items.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            catalogue.put(row["item_id"], Content(row["text"], row.get("tags", "").split("|")))
    with gzip.open(folder / "events.csv.gz", "rt", newline="") as file:
        users, items, seconds = zip(*list(csv.reader(file))[1:], strict=True)
    return Log(catalogue, list(users), list(items), [int(s) * SECOND for s in seconds])


def ml_100k(folder: Path) -> Log:
    catalogue = Catalogue()
    genres = [line.split("|")[0] for line in (folder / "u.genre").read_text().split()]
    for line in (folder / "u.item").read_text("latin-1").splitlines():
        item_id, title, _, _, _, *flags = line.split("|")
        catalogue.put(item_id, Content(title, list(compress(genres, map(int, flags)))))
    return _rated(catalogue, folder / "u.data", "\t", Scale(1, 5))


def movietweetings(folder: Path) -> Log:
    catalogue = Catalogue()
    for line in (folder / "movies.dat").read_text("utf-8").splitlines():
        item_id, title, genres = line.split("::")
        catalogue.put(item_id, Content(title, genres.split("|")))
    return _rated(catalogue, folder / "ratings.dat", "::", Scale(0, 10))


def _rated(catalogue: Catalogue, path: Path, separator: str, scale: Scale) -> Log:
    rows = (line.split(separator) for line in path.read_text().splitlines())
    users, items, ratings, seconds = map(list, zip(*rows, strict=True))
    times = [int(s) * SECOND for s in seconds]
    return Log(catalogue, users, items, times, None, list(map(float, ratings)), scale)


# Each public log by the name of its folder.
PUBLIC = {
    "online-retail": purchases,
    "complete-journey": purchases,
    "ml-100k": ml_100k,
    "movietweetings": movietweetings,
}


def public(data: Path, name: str) -> Log:
    return PUBLIC[name](data / name)


def buried(log: Log, seed: int = 0, shown: int = 10) -> Log:
    """The log's rows as takes, each after `shown` ignored rows that are drawn by popularity."""
    size = len(log.times)
    own = np.repeat(np.arange(size), shown + 1)
    taken = np.arange(len(own)) % (shown + 1) == shown
    drawn = np.where(taken, own, np.random.default_rng(seed).integers(size, size=len(own)))
    users, items = np.array(log.user_ids, object)[own], np.array(log.item_ids, object)[drawn]
    return Log(log.catalogue, users, items, np.array(log.times)[own], taken)


def articles(seed: int, users: int = 150) -> Log:
    """Readers follow fresh stories, and a third of the time reread something, mostly recent."""
    random = np.random.default_rng(seed)
    catalogue, ids, story = _catalogue(random, items=3000, families=400, words=40)
    topic = story % TOPICS
    published = random.uniform(-10, 60, 400)[story] * 24 + random.exponential(48, len(ids))
    log = Log(catalogue, [], [], [])
    for user in range(users):
        taste = random.dirichlet(np.full(TOPICS, 0.3))[topic] + 1e-4
        last_read, reads = np.full(len(ids), -np.inf), np.zeros(len(ids))
        for hour in np.cumsum(1 + random.exponential(random.uniform(8, 36), 40)):
            fresh = taste * (published < hour) / (24 + np.abs(hour - published)) ** 2
            remembered = np.sqrt(reads) / (1 + hour - last_read)
            pull = np.ones(len(ids))
            time = int(hour * HOUR)
            for _ in range(random.integers(2, 9)):
                rereads = remembered.any() and random.random() < 1 / 3
                item = _draw(random, (remembered if rereads else fresh) * pull, 1)[0]
                pull = 1.0 + 3 * (topic == topic[item]) + 20 * (story == story[item])
                fresh[item] = remembered[item] = 0
                last_read[item], reads[item] = hour, reads[item] + 1
                time += int(random.uniform(30, 240) * SECOND)
                _record(log, user, ids[item], time)
    return log


def news(seed: int, users: int = 2500) -> Log:
    """Many light readers follow stories that are stale within hours, and seldom reread."""
    random = np.random.default_rng(seed)
    catalogue, ids, story = _catalogue(random, items=2000, families=600, words=20)
    topic = story % TOPICS
    published = random.uniform(-2, 20, 600)[story] * 24 + random.exponential(6, len(ids))
    appeal, life = random.lognormal(0, 1.3, len(ids)), random.lognormal(1.8, 0.6, len(ids))
    log = Log(catalogue, [], [], [])
    for user in range(users):
        taste = appeal * (random.dirichlet(np.full(TOPICS, 0.7))[topic] + 0.01)
        for hour in np.sort(random.uniform(0, 480, random.geometric(0.2))):
            fresh = (published < hour) / (1 + np.abs(hour - published) / life) ** 3
            pull, time = 1.0, int(hour * HOUR)
            for _ in range(random.geometric(0.35)):
                item = _draw(random, taste * fresh * pull, 1)[0]
                taste[item] /= 50
                pull = 1.0 + 2 * (topic == topic[item]) + 10 * (story == story[item])
                time += int(random.uniform(30, 240) * SECOND)
                _record(log, user, ids[item], time)
    return log


def baskets(seed: int, users: int = 300) -> Log:
    """Households restock a few kinds of goods at a time, and mostly keep to their own brands."""
    random = np.random.default_rng(seed)
    catalogue, ids, kind = _catalogue(random, items=3000, families=300, words=5)
    popularity, aisle = random.lognormal(0, 1.2, len(ids)), kind % TOPICS
    log = Log(catalogue, [], [], [])
    for user in range(users):
        needs, bought = random.dirichlet(np.full(300, 0.3))[kind] + 1e-5, np.zeros(len(ids))
        for hour in np.cumsum(12 + random.exponential(random.uniform(60, 300), 25)):
            errand = random.dirichlet(np.full(TOPICS, 0.5))[aisle] + 0.01
            wanted = needs * errand * (popularity + 6 * np.sqrt(bought))
            bought *= 0.97
            for item in _draw(random, wanted, random.integers(2, 16)):
                bought[item] += 1
                _record(log, user, ids[item], int(hour * HOUR))
    return log


def slates(seed: int, users: int = 300) -> Log:
    """A recommender shows 20 items at once: popular, to taste, or like the last one taken.

    From most slates the user takes one, and likes it better for having been shown it before.
    """
    random = np.random.default_rng(seed)
    catalogue, ids, family = _catalogue(random, items=4000, families=400, words=8)
    topic = family % TOPICS
    popularity = random.lognormal(0, 1, len(ids))
    log = Log(catalogue, [], [], [], [])
    for user in range(users):
        taste, fondness = random.dirichlet(np.full(TOPICS, 0.3)), random.lognormal(0, 1, len(ids))
        for hour in np.cumsum(1 + random.exponential(48, 25)):
            taste = 0.95 * taste + 0.05 * random.dirichlet(np.full(TOPICS, 0.1))
            appeal, pull = popularity * (taste[topic] + 0.005), 1.0
            for page in range(random.integers(1, 5)):
                shown = _draw(random, appeal * pull, 20)
                pick = shown[_draw(random, fondness[shown], 1)[0]] if random.random() < 0.8 else -1
                for item in shown:
                    _record(log, user, ids[item], int(hour * HOUR) + page * 90 * SECOND)
                    log.taken.append(item == pick)
                fondness[shown] *= 1.2
                if pick >= 0:
                    fondness[pick] *= 3
                    pull = 1.0 + 3 * (topic == topic[pick]) + 100 * (family == family[pick])
    return log


def _catalogue(random: np.random.Generator, items: int, families: int, words: int):
    """Items whose words come from their family, its topic and the language at large."""
    catalogue = Catalogue()
    ids = [f"i{number}" for number in random.permutation(items)]
    family = random.integers(families, size=items)
    for item_id, kin in zip(ids, family, strict=True):
        pools = (f"f{kin}", f"t{kin % TOPICS}", "w")
        sources = random.choice(3, size=words, p=(0.2, 0.3, 0.5))
        ranks = (np.array((12, 150, 5000))[sources] ** random.random(words)).astype(int)
        text = " ".join(f"{pools[s]}x{rank}" for s, rank in zip(sources, ranks, strict=True))
        catalogue.put(item_id, Content(text))
    return catalogue, ids, family


def _draw(random: np.random.Generator, odds: np.ndarray, count: int) -> np.ndarray:
    return random.choice(len(odds), count, replace=False, p=odds / odds.sum())


def _record(log: Log, user: int, item_id: str, time: int) -> None:
    log.user_ids.append(f"u{user}")
    log.item_ids.append(item_id)
    log.times.append(time)
