"""SQLite's own count of steps, which no machine's load disturbs, must grow no faster than the job."""

from crawlproj.addon.collector import SpiderWriter
from crawlproj.addon.replay_rules import Use
from crawlproj.addon.result_rules import ResultIdentity
from crawlproj.addon.result_tables import EmittedItem, Ending, Result, Sighting, SpiderRun
from crawlproj.addon.stored_responses import Download, Fetch, Reply, ResponseUse
from crawlproj.common.urls import Address
from crawlproj.crawl.page_writer import PageWriter
from crawlproj.crawl.run import Run
from crawlproj.sites.link_graph import PageLinks
from crawlproj.sites.managing import SiteStarts
from crawlproj.sites.options import Job
from crawlproj.sites.scope import LinkKind
from crawlproj.store.opening import open_store
from crawlproj.store.thread import commit
from crawlproj.store.visits import Block, Copy, Skip, Visit


class Workload:
    def __init__(self, path, size):
        self.db, self.steps = open_store(path), 0
        self.db.connection.set_progress_handler(self._step, 10)
        self.writer = PageWriter(self.db)
        self.starts = [Address(f"http://site.test/{n}/", "Basic x", {"select": "main"}) for n in range(size)]

    def begin(self, now):
        target = SiteStarts("/watch.csv", True, self.starts)
        self.run = Run.begin(
            self.db, self.writer, [target], Job.read({"max_depth": "3", "max_age": "0"}), now
        )

    def one_batch(self, now):
        """Every kind of record, for 16 URLs."""
        self.run.catch_up(now)
        self.run.frontier.due_origins()
        urls = [claim.url for claim in self.run.frontier.claim("http://site.test", [1], 16, now)]
        copies = [Copy([], "tag", None, f"<main>{url} {now}".encode()) for url in urls]
        records = [
            *(Visit(url, now, 200, copy=copy) for url, copy in zip(urls[:4], copies, strict=False)),
            *(
                PageLinks(url, {LinkKind.LINK: [url + "a", urls[0], "http://other.test/"]})
                for url in urls[:4]
            ),
            *(Visit(url, now, 302, refetch_url=urls[0]) for url in urls[4:6]),
            *(PageLinks(url, {LinkKind.REDIRECT: [url + "new/"]}) for url in urls[4:6]),
            *(Visit(url, now, 404) for url in urls[6:8]),
            *(Visit(url, now, not_modified=True) for url in urls[8:12]),
            *(Skip(url, now, Block.ROBOTS) for url in urls[12:]),
        ]
        commit(self.db, {self.writer: records})

    def spider_run(self, now):
        self.spider = SpiderRun(self.db, "shop", now)
        self.spider_batch(now + 1, len(self.starts))

    def spider_batch(self, now, size=16):
        records = []
        for key in map(str, range(size)):
            url, content = f"http://shop.test/{key}", f"{key}.{now}"
            download = Download(Reply(200, [], content.encode()), False, True, None)
            records += [
                Fetch("shop", Visit(url, now, 200), str(now), download, outdates="old"),
                ResponseUse(url, "shop", str(now), Use.LEAF),
                Sighting("shop", key, content, url, "", now),
                Result("shop", key, url, content, content, "", key, now),
                EmittedItem("shop", key, content, self.spider.run_id, now),
            ]
        commit(self.db, {SpiderWriter(self.db): records})

    def spider_end(self, now):
        self.spider.end(ResultIdentity(), Ending({b""}, set(), is_clean=True, accepts=True), now)

    def steps_of(self, work, now):
        self.steps = 0
        work(now)
        return self.steps

    def _step(self):
        self.steps += 1


def test_a_run_begins_in_linear_time_and_a_batch_costs_the_same_in_any_store(tmp_path):
    small, large = Workload(tmp_path / "small.db", 300), Workload(tmp_path / "large.db", 2400)
    for now in (1000, 2000):
        assert large.steps_of(large.begin, now) < 9 * small.steps_of(small.begin, now)
        for later in (now + 1, now + 2):
            assert large.steps_of(large.one_batch, later) < 1.2 * small.steps_of(small.one_batch, later)
        for workload in (small, large):
            workload.run.end(now + 3)


def test_so_do_a_spiders_batches(tmp_path):
    small, large = Workload(tmp_path / "small.db", 300), Workload(tmp_path / "large.db", 2400)
    for now in (1000, 2000):
        for step, later, growth in (("spider_run", 0, 9), ("spider_batch", 2, 1.2), ("spider_end", 3, 9)):
            steps = [each.steps_of(getattr(each, step), now + later) for each in (small, large)]
            assert steps[1] < growth * steps[0], step
