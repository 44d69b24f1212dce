"""Fills a store through the crawler's own writer: python -m benchmarks.large_store PAGES"""

import random
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from crawlproj.common.urls import Address
from crawlproj.content.document import Source
from crawlproj.content.first_reading import read_first
from crawlproj.content.tags import OWN_AGENT, tags_of
from crawlproj.crawl.deciding import decide
from crawlproj.crawl.page_writer import PageRecord, PageWriter
from crawlproj.crawl.run import Run
from crawlproj.sites.link_graph import PageLinks
from crawlproj.sites.managing import SiteStarts
from crawlproj.sites.options import Job
from crawlproj.sites.scope import LinkKind
from crawlproj.store.database import Database
from crawlproj.store.opening import open_store
from crawlproj.store.thread import commit
from crawlproj.store.visits import Copy, Visit

HOME = "http://127.0.0.1/"
LONG_PAGES = {"few edits": HOME + "page/1", "rewritten": HOME + "page/2", "shuffled": HOME + "page/3"}
LINKS_A_PAGE = 20
_WORDS = [f"word{number}" for number in range(5000)]


def url_of(number: int) -> str:
    return f"{HOME}page/{number}" if number else HOME


def paragraphs(seed: int, count: int) -> list[str]:
    chance = random.Random(seed)
    return [f"<p>{' '.join(chance.choices(_WORDS, k=5))}</p>" for _ in range(count)]


def page(url: str, lines: list[str], links: list[str]) -> list[PageRecord]:
    body = "\n".join(
        [f"<title>{url}</title>", *lines, *(f'<a href="{link}">link</a>' for link in links)]
    ).encode()
    copy = Copy([("Content-Type", "text/html")], '"tag"', None, body)
    first = read_first(Source(url, "text/html", body), None, False, OWN_AGENT)
    visit = Visit(url, time.time(), 200, "text/html", len(body), copy=copy, anchors=first.anchors)
    tags = tags_of(url, copy.headers, copy.digest or "", first.tags)
    return [PageLinks(url, {LinkKind.LINK: links}), visit.with_tags(tags)]


def links_of(number: int, size: int) -> list[str]:
    """Its children in a tree, and pages at random."""
    children = [child for child in range(10 * number + 1, 10 * number + 11) if child < size]
    return list(
        map(url_of, children + random.Random(number).sample(range(size), LINKS_A_PAGE - len(children)))
    )


def first_crawl(size: int) -> Iterator[list[PageRecord]]:
    """One page in a hundred is dead, and three are 5 MB long."""
    for number in range(size):
        url = url_of(number)
        if number % 100 == 99:
            yield [Visit(url, time.time(), 404)]
        else:
            yield page(
                url, paragraphs(number, 100_000 if url in LONG_PAGES.values() else 40), links_of(number, size)
            )


def refresh(size: int) -> Iterator[list[PageRecord]]:
    edited, shuffled = paragraphs(1, 100_000), paragraphs(3, 100_000)
    edited[::1000] = paragraphs(0, 100)
    random.Random(0).shuffle(shuffled)
    for number, lines in enumerate([edited, paragraphs(size, 100_000), shuffled], start=1):
        yield page(url_of(number), lines, links_of(number, size))
    for number in range(100, size, 100):
        yield page(url_of(number), [*paragraphs(number, 40), "<p>Edited"], links_of(number, size))


def record_run(db: Database, pages: Iterable[list[PageRecord]]) -> Run:
    writer, batch = PageWriter(db), list[PageRecord]()
    with db.transaction():
        run = Run.begin(db, writer, [SiteStarts(HOME, False, [Address(HOME)])], Job.read({}), time.time())
    for records in pages:
        batch += records
        if len(batch) >= 1000:
            commit(db, {writer: batch})
            batch = []
    commit(db, {writer: batch}, [lambda: run.end(time.time())])
    return run


def main(size: int) -> None:
    db = open_store(Path("crawl.db"))
    for pages in (first_crawl(size), refresh(size)):
        decide(db, record_run(db, pages), time.time)
    db.close()


if __name__ == "__main__":
    main(int(sys.argv[1]))
