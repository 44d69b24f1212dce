"""SQLite's own count of steps, which no machine's load disturbs, must grow no faster than the job."""

from crawlproj.rules.options import Job
from crawlproj.rules.scope import LinkKind
from crawlproj.rules.urls import Address
from crawlproj.rules.views import View
from crawlproj.store.opening import open_store
from crawlproj.store.records import Block, Copy, PageLinks, Skip, Visit
from crawlproj.store.runs import Run, Target
from crawlproj.store.sites import SiteName
from crawlproj.store.writer import Writer


class Workload:
    def __init__(self, path, size):
        self.db, self.steps = open_store(path), 0
        self.db.connection.set_progress_handler(self._step, 10)
        self.writer = Writer(self.db)
        self.starts = [Address(f"http://site.test/{n}/", "Basic x", View("main")) for n in range(size)]

    def begin(self, now):
        target = Target(SiteName("/watch.csv", True), self.starts)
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
            *(Visit(url, now, 302, reopens=urls[0]) for url in urls[4:6]),
            *(PageLinks(url, {LinkKind.REDIRECT: [url + "new/"]}) for url in urls[4:6]),
            *(Visit(url, now, 404) for url in urls[6:8]),
            *(Visit(url, now, not_modified=True) for url in urls[8:12]),
            *(Skip(url, now, Block.ROBOTS) for url in urls[12:]),
        ]
        with self.writer.writing(records):
            pass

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
