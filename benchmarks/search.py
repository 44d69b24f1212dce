"""How well and how fast search finds things.

python -m benchmarks.search [--postgresql] [--pages N]   times queries on a generated index
python -m benchmarks.search --titles STORE [--postgresql]   searches a crawled store for 100 of its titles
"""

import argparse
import random
import statistics
import time
from contextlib import ExitStack, closing
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.postgresql import Postgresql
from crawlproj.content.sections import MarkdownPage, Part
from crawlproj.corpus.search import search
from crawlproj.corpus.search_index import indexed_sections, searchable, update_index
from crawlproj.store.backup import copy_to
from crawlproj.store.database import Database
from crawlproj.store.opening import open_existing, open_store
from crawlproj.store.search_tables import replace_sections

_WORDS = [f"w{rank}" for rank in range(1, 50_001)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_QUERIES = {
    "the commonest word": "w1",
    "three common words": "w1 w2 w3",
    "ten common words": " ".join(_WORDS[:10]),
    "two middling words": "w200 w300",
    "a common and a rare word": "w1 w30000",
    "a common phrase": '"w1 w2"',
    "a rare phrase of common words": '"w4 w3 w2 w1"',
    "no match": "w1 missing",
}


def fill(db: Database, pages: int) -> None:
    """Writes the index directly. A page has 3 sections of 70 words, and one page in 100 is of site 2."""
    chance = random.Random(1)
    supply = chance.choices(_WORDS, cum_weights=_ZIPF, k=5_000_000)

    def words(count: int) -> str:
        start = chance.randrange(len(supply) - count)
        return " ".join(supply[start : start + count])

    for first in range(0, pages, 1000):
        sections = []
        for number in range(first, min(first + 1000, pages)):
            parts = [Part(2, words(3), f"part-{each}", words(70)) for each in range(3)]
            page, site = MarkdownPage(words(5), None, None, parts), "1" if number % 100 else "2"
            sections += indexed_sections(f"http://127.0.0.1/{number}", page.title, page, site)
        with db.transaction():
            replace_sections(db, [], sections)


def time_queries(location: str, pages: int) -> None:
    with closing(open_store(location)) as db:
        update_index(db, lambda _: None)
        fill(db, pages)
        print(f"{pages:,} pages, {db.size() / 1e6:.0f} MB. Opening, checking the index and searching:")
    cases = [(name, query, None) for name, query in _QUERIES.items()]
    for name, query, site in [*cases, ("the commonest word, in a small site", "w1", 2)]:
        walls, processors = [], []
        for _ in range(5):
            began, used = time.perf_counter(), time.process_time()
            with searchable(location, print) as db, db.snapshot():
                search(db, query, site)
            walls.append(time.perf_counter() - began)
            processors.append(time.process_time() - used)
        wall, processor = (statistics.median(each) * 1000 for each in (walls, processors))
        print(f"{name:40}{wall:6.0f} ms, {processor:4.0f} ms of this process's CPU")


def find_titles(location: str) -> None:
    began = time.perf_counter()
    with searchable(location, print) as db, db.snapshot():
        print(f"The index was ready after {time.perf_counter() - began:.1f} s.")
        titled = "FROM search_sections WHERE number = 0 AND title != ''"
        # A title that many pages share cannot put each of them among the first three.
        unique = db.column(f"SELECT min(url) {titled} GROUP BY title HAVING count(*) = 1")
        urls = random.Random(1).sample(sorted(unique), 100)
        ranks = []
        for url in urls:
            title = db.value(f"SELECT title {titled} AND url = :url", url=url)
            found = [hit.page for hit in search(db, title, limit=3)]
            ranks.append(found.index(url) if url in found else None)
            if url not in found:
                print(f"Missed: {title}")
    first, near = ranks.count(0), len(ranks) - ranks.count(None)
    print(f"Of 100 unique titles, {first} came first, and {near} among the first three.")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--titles", metavar="STORE")
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        if options.postgresql:
            location = stack.enter_context(closing(Postgresql())).new_store()
        else:
            location = str(Path(stack.enter_context(TemporaryDirectory())) / "crawl.db")
        if options.titles:
            with closing(open_existing(options.titles, to_write=False)) as source, source.snapshot():
                copy_to(source, location)
            find_titles(location)
        else:
            time_queries(location, options.pages)


if __name__ == "__main__":
    main()
