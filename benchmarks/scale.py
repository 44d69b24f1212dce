"""Size, workers and many hosts: python -m benchmarks.scale [PART]..."""

import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import generated, large_store, manuals
from benchmarks.measuring import PYTHON, Cost, cost_of
from benchmarks.postgresql import Postgresql
from crawlproj.store.opening import open_existing, open_store

_CRAWL = [*PYTHON, "crawlproj", "crawl", "site"]


@contextmanager
def tree_site(pages: int) -> Iterator[tuple[Path, manuals.ServedManual]]:
    locations = generated.tree_locations(round(pages / generated.PAGES_A_BRANCH))
    with TemporaryDirectory() as name, manuals.serve(Path(name), Path(name), locations) as site:
        yield Path(name), site


def crawl_tree(pages: int, *options: str, store: str = "") -> Cost:
    with tree_site(pages) as (folder, site):
        store = store or str(folder / "crawl.db")
        cost = cost_of([*_CRAWL, "-a", f"url={site.url}", "-s", f"CRAWL_DB={store}", *options], folder)
        fetched = len(site.take_requests())
        with closing(open_existing(store, to_write=False)) as db:
            size = db.size()
    print(
        f"{fetched:>9,} pages {' '.join(options):<13}{cost.seconds:>7.1f} s"
        f"{1000 * cost.seconds / fetched:>6.2f} ms a page"
        f"{cost.peak_megabytes:>5.0f} MB at peak{size / fetched:>7,.0f} bytes a page stored",
        flush=True,
    )
    return Cost(cost.seconds / fetched, cost.peak_megabytes)


def size() -> None:
    small, large = crawl_tree(20_000), crawl_tree(200_000)
    time_ratio, memory_ratio = (after / before - 1 for before, after in zip(small, large, strict=True))
    print(f"Ten times the pages: {time_ratio:+.0%} time a page, {memory_ratio:+.0%} memory.")


def workers() -> None:
    one, two = crawl_tree(50_000), crawl_tree(50_000, "-a", "workers=2")
    print(f"Two workers are {one.seconds / two.seconds:.2f} times as fast.")


def postgresql() -> None:
    with closing(Postgresql(durable=True)) as server, closing(open_store(server.url)) as db:
        before = db.value("SELECT pg_current_wal_lsn()::text")
        crawl_tree(20_000, store=server.url)
        written = db.value("SELECT pg_wal_lsn_diff(pg_current_wal_lsn(), :before)", before=before)
        pages = db.value("SELECT count(*) FROM copies")
        commits = db.value("SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()")
        print(f"On PostgreSQL: {written / pages:,.0f} bytes of WAL and {commits / pages:.2f} commits a page.")


def writer() -> None:
    """Writers take turns, so what one can write without a pause is the most that a fleet can."""
    pages = list(large_store.first_crawl(10_000))
    with closing(Postgresql(durable=True)) as server, closing(open_store(server.url)) as db:
        started = time.perf_counter()
        large_store.record_run(db, pages)
        rate = len(pages) / (time.perf_counter() - started)
        size = db.size() / len(pages)
    print(
        f"Pages of {large_store.LINKS_A_PAGE} links: "
        f"PostgreSQL takes {rate:.0f} a second, in {size:,.0f} bytes each."
    )


def million() -> None:
    """The rows are inserted by hand, as visited just now, and a first run takes them in."""
    with tree_site(generated.PAGES_A_BRANCH) as (folder, site):
        cost_of([*_CRAWL, "-a", f"url={site.url}", "-a", "max_pages=0"], folder)
        with closing(sqlite3.connect(folder / "crawl.db", isolation_level=None)) as db:
            urls = ((f"{site.url}b{number // 1000}/{number % 1000:03}",) for number in range(1_000_000))
            db.execute("BEGIN")
            db.executemany("INSERT INTO urls (url) VALUES (?)", urls)
            db.executemany("INSERT INTO urls (url) VALUES (?)", [(f"{site.url}b0/{n}",) for n in range(10)])
            db.execute("UPDATE urls SET mtime = datetime('now'), status_code = 200")
            db.execute("COMMIT")
            print(f"Taking in a million inserted rows: {cost_of(_CRAWL, folder).seconds:.0f} s")
            print(f"A run with nothing due: {cost_of(_CRAWL, folder).seconds:.2f} s")
            db.execute("UPDATE urls SET mtime = NULL WHERE url_id % 10000 = 5000")
        site.log.write_text("")
        started = time.time()
        cost_of(_CRAWL, folder)
        waited = site.first_request_at() - started
        print(f"With {len(site.take_requests())} URLs due, the first request comes after {waited:.2f} s.")


def hosts() -> None:
    with TemporaryDirectory() as name, generated.many_hosts() as urls:
        folder = Path(name)
        (folder / "hosts.txt").write_text("\n".join(urls))
        cost = cost_of([*_CRAWL, "-a", "urls=hosts.txt", "-a", "max_depth=1"], folder)
        with closing(sqlite3.connect(folder / "crawl.db")) as db:
            (pages,) = db.execute("SELECT count(*) FROM urls WHERE status_code = 200").fetchone()
    print(
        f"{len(urls):,} hosts: {pages:,} pages in {cost.seconds:.1f} s, {pages / cost.seconds:.0f} a second."
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (size, workers, million, hosts, postgresql, writer)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
