"""Scrapy's feed exports (`-o`, `-O`), made to stop the crawl when they cannot be written."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from scrapy import Spider
from scrapy.extensions import feedexport

from crawlproj.errors import OutputError
from crawlproj.extensions.exit_status import ExitStatus


class FeedExporter(feedexport.FeedExporter):
    """Scrapy's exporter, stopping on failure. Going on would lose items, as their pages are then fresh."""

    def open_spider(self, spider: Spider) -> None:
        super().open_spider(spider)
        with self._stopping_on_failure():
            for slot in self.slots:
                if slot.store_empty:
                    slot.start_exporting()

    def item_scraped(self, item: Any, spider: Spider) -> None:
        with self._stopping_on_failure():
            super().item_scraped(item, spider)

    async def close_spider(self, spider: Spider) -> None:
        with self._stopping_on_failure():
            for slot in self.slots:
                if slot.file:
                    slot.file.flush()
        await super().close_spider(spider)

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            names = error.filename or ", ".join(slot.uri for slot in self.slots)
            ExitStatus.of(self.crawler).stop(
                OutputError(f"cannot export the items to {names}: {error.strerror}")
            )
            self._abandon_files()

    def _abandon_files(self) -> None:
        for slot in self.slots:
            with suppress(OSError):
                if slot.file:
                    slot.file.close()
        self.slots = []
