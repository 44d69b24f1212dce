"""The settings and spider attributes that concern results."""

from collections.abc import Sequence
from typing import Any

from scrapy import Spider
from scrapy.settings import BaseSettings
from scrapy.utils.misc import arg_to_iter, load_object

from crawlproj.addon.result_rules import ResultIdentity, fields_of
from crawlproj.common.text import cause_of
from crawlproj.errors import UsageError

STORED_NAME = "CRAWLPROJ_STORED_NAME"
"""The setting in which the add-on notes what this spider is stored under."""


class SavingSpider(Spider):
    """A spider that yields no items, and hands its results to `Results.take` itself, as a chain does."""

    result_projects: Sequence[str] = ()
    """What it stores them under."""


def lacks_files(item: object, settings: BaseSettings) -> bool:
    """Whether a media pipeline has failed to get one of an item's files or images."""
    fields = fields_of(item)
    for kind in ("file", "image"):
        wanted = fields.get(settings.get(f"{kind.upper()}S_URLS_FIELD") or f"{kind}_urls")
        got = fields.get(settings.get(f"{kind.upper()}S_RESULT_FIELD") or f"{kind}s")
        if isinstance(wanted, list) and isinstance(got, list) and len(got) < len(wanted):
            return True
    return False


def emits_only_changes(settings: BaseSettings) -> bool:
    choice = str(settings.get("CRAWL_EMIT") or "all").strip().lower()
    if choice not in ("all", "changed"):
        raise UsageError(f"bad setting CRAWL_EMIT={settings['CRAWL_EMIT']}: expected all or changed")
    return choice == "changed"


def worker_class(settings: BaseSettings) -> Any:
    named = settings.get("CRAWL_RESULT_WORKER") or "crawlproj.addon.ResultWorker"
    try:
        found = load_object(named)
    except Exception as error:
        raise UsageError(f"bad setting CRAWL_RESULT_WORKER={named}: {cause_of(error)}") from None
    if not callable(getattr(found, "on_result", None)):
        raise UsageError(f"bad setting CRAWL_RESULT_WORKER={named}: it has no on_result(task, result)")
    return found


def identity_rules_of(spider: Spider | None) -> ResultIdentity:
    return ResultIdentity(_field_names(spider, "result_key"), _field_names(spider, "result_ignore"))


def _field_names(spider: Spider | None, attribute: str) -> tuple[str, ...]:
    """The field names in a spider's attribute. Given as an `-a` option, they are one text with commas."""
    given = getattr(spider, attribute, None)
    names = given.split(",") if isinstance(given, str) else list(arg_to_iter(given))
    if not all(isinstance(name, str) for name in names):
        raise UsageError(f"bad {attribute} on the spider: expected a field's name, or a list of names")
    return tuple(filter(None, map(str.strip, sorted(names) if isinstance(given, set | frozenset) else names)))
