"""What is done with each result. `CRAWL_RESULT_WORKER` names a subclass."""

from typing import Any, Self

from scrapy.crawler import Crawler

from crawlproj.addon.results import Results


class ResultWorker:
    crawler: Crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        worker = cls()
        worker.crawler = crawler
        return worker

    def on_result(self, task: dict[str, str], result: Any) -> Any:
        """Stores it. `task` has `project`, `taskid` and `url`. An override may be `async`."""
        Results.of(self.crawler).save(task, result)
