"""Which store a command's settings mean."""

import os
from pathlib import Path

from scrapy.settings import BaseSettings
from scrapy.utils.conf import closest_scrapy_cfg

from crawlproj.errors import UsageError
from crawlproj.store.opening import name_of, open_to_look

LEAVE_STORE_ALONE = "CRAWL_LEAVE_STORE_ALONE"
"""The setting by which the debugging commands turn off all that needs the store."""


def store_location(settings: BaseSettings) -> str:
    named = settings.get("CRAWL_DB") or os.environ.get("CRAWL_DB")
    return str(named or Path(closest_scrapy_cfg()).parent / "data" / "crawl.db")


def require_store(settings: BaseSettings, complaint: str) -> None:
    """A command that has nothing to do must not leave an empty store behind."""
    location = store_location(settings)
    existing = open_to_look(location)
    if existing is None:
        raise UsageError(f"{complaint} (there is no store at {name_of(location)})")
    existing.close()
