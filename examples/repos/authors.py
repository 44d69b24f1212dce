"""Counts the commits and authors of each repository that a page links to.

scrapy runspider examples/repos/authors.py -a url=https://example.org/projects -O authors.csv
"""

import asyncio
import subprocess
from collections.abc import Iterator
from typing import Any

from scrapy import Spider
from scrapy.http import Response


class CountAuthors:
    async def process_item(self, item: dict[str, Any]) -> dict[str, Any]:
        authors = []
        if item["repo_path"]:
            log = ["git", "-C", item["repo_path"], "log", "--all", "--format=%ae"]
            authors = (await asyncio.to_thread(subprocess.check_output, log)).splitlines()
        return item | {"commits": len(authors), "authors": len(set(authors))}


class Authors(Spider):
    name = "authors"
    custom_settings = {"ITEM_PIPELINES": {"crawlproj.repos.pipeline.RepoPipeline": 100, CountAuthors: 200}}  # noqa: RUF012

    def __init__(self, url: str) -> None:
        super().__init__(start_urls=[url])

    def parse(self, response: Response, **_: Any) -> Iterator[dict[str, str]]:
        for link in response.css("a[href$='.git']::attr(href)").getall():
            yield {"repo_url": response.urljoin(link)}
