"""All that the pages and the API can do to a store.

Each function takes a store that is open for writing, and runs its own transaction. It raises UsageError,
which is a `FieldError` where it belongs to a field.
"""

import asyncio
import re
import time
from collections.abc import Mapping
from itertools import count

from crawlproj.changes import ignoring, removal
from crawlproj.changes.log import Change
from crawlproj.changes.reader import StoreReader
from crawlproj.common.text import counted
from crawlproj.common.urls import Address, host_of, without_route
from crawlproj.dashboard.input_checks import (
    ADDRESS,
    FieldError,
    checked_address,
    checked_edits,
    checked_list,
    checked_target,
    in_field,
    refuse_moved_secrets,
    stored_options,
    stored_rows,
)
from crawlproj.errors import UsageError
from crawlproj.feeds import managing as feeds
from crawlproj.feeds.credentials import edited
from crawlproj.feeds.registry import FeedRow, NewFeed
from crawlproj.feeds.schedule import parse_interval
from crawlproj.notify.apprise_channel import AppriseChannel
from crawlproj.notify.outbox import Message
from crawlproj.notify.sender import DeliveryError
from crawlproj.notify.subscribers import feed_subscribers, site_subscribers
from crawlproj.notify.targets import GATEWAY_PREFIX, masked
from crawlproj.sites import ignored_parts, managing
from crawlproj.sites.ignored_parts import IgnoredPart
from crawlproj.sites.managing import STORED_LIST, SiteStarts
from crawlproj.sites.options import CREDENTIAL_OPTIONS, Job, SiteOptions
from crawlproj.sites.planner import Planner
from crawlproj.sites.registry import Site, revise_pages
from crawlproj.sites.run_requests import request_run
from crawlproj.sites.status import count_workers

_SECONDS_TO_STOP_A_RUN = 15
_LIST_NAME = re.compile(r"\w[\w .,()'&+-]{0,79}")


def add_site(reader: StoreReader, url: str, options: Mapping[str, str], *, is_one_page: bool = False) -> Site:
    """Adds a whole site, or with `is_one_page`, the page alone."""
    address = checked_address(url)
    edits = checked_edits({**options, "max_depth": "0"} if is_one_page else options, {})
    with reader.db.transaction():
        if reader.sites.named(address.url):
            raise FieldError({ADDRESS: f"{address.url} is watched already: edit it on its own page"})
        return _save(reader, SiteStarts(address.url, False, [address]), edits, {})


def add_list(reader: StoreReader, text: str, options: Mapping[str, str], *, name: str = "") -> Site:
    """Adds a watch list that lives in the store. Without a name, it is named after its first host."""
    rows, edits = checked_list(text, []), checked_edits(options, {})
    with reader.db.transaction():
        return _save(reader, SiteStarts(_list_name(reader, name.strip(), rows), True, rows), edits, {})


def add_alone(reader: StoreReader, start: Address, edits: Mapping[str, str], *, is_row: bool) -> Site:
    """Adds a checked start URL, or a list of that one row, to a preview's store."""
    with reader.db.transaction():
        return _save(reader, SiteStarts(STORED_LIST * is_row + start.url, is_row, [start]), edits, {})


def edit_site(
    reader: StoreReader, site: Site, options: Mapping[str, str], *, rows: str | None = None
) -> Site:
    """Changes the given options, and a stored list's rows. An empty option is forgotten.

    One that is given as the form shows it, such as `***`, stays as it is.
    """
    if rows is not None and not is_stored_list(site):
        raise FieldError({ADDRESS: "only a pasted list has rows that can be edited here"})
    with reader.db.transaction():
        site = _current(reader, site)
        stored = stored_options(reader.db, site)
        edits = checked_edits(options, stored)
        starts = None if rows is None else checked_list(rows, stored_rows(reader.db, site))
        refuse_moved_secrets(site, stored, options, starts)
        return _save(reader, SiteStarts(site.name, site.is_list, starts), edits, stored)


def is_stored_list(site: Site) -> bool:
    return site.is_list and site.name.startswith(STORED_LIST)


def check_now(reader: StoreReader, site: Site) -> None:
    with reader.db.transaction():
        request_run(reader.db, _current(reader, site).site_id)


def accept(reader: StoreReader, site: Site) -> None:
    """Has the site checked again, and the answers that were held back believed."""
    with reader.db.transaction():
        request_run(reader.db, _current(reader, site).site_id, accept=True)


def pause(reader: StoreReader, site: Site) -> None:
    with reader.db.transaction():
        managing.set_paused(reader.db, site, is_paused=True)


def resume(reader: StoreReader, site: Site) -> None:
    with reader.db.transaction():
        managing.set_paused(reader.db, site, is_paused=False)


def remove_site(reader: StoreReader, site: Site) -> removal.Removed:
    """Removes a site. A run of it is stopped first, by a pause, which only a service heeds."""
    pause(reader, site)
    give_up_at = time.monotonic() + _SECONDS_TO_STOP_A_RUN
    while count_workers(reader.db, site.site_id) and time.monotonic() < give_up_at:
        time.sleep(0.1)
    try:
        with removal.removing(reader.db):
            return removal.forget_site(reader.db, _current(reader, site))
    except UsageError:
        if not site.is_paused:
            resume(reader, site)
        raise


def send_test(reader: StoreReader, site: Site) -> str:
    """Sends a message to each of a site's targets at once, and says so. It needs a thread without a loop."""
    targets = [each.target for each in site_subscribers(reader.db, [site.site_id], with_rows=True)]
    return _send_test(targets, site.title)


def add_feed(reader: StoreReader, url: str, options: Mapping[str, str]) -> FeedRow:
    """Adds a feed, or a page that advertises one. Its options are `every`, `notify` and credentials."""
    address, given = checked_address(without_route(url)), dict(options)
    with in_field("every"):
        interval = parse_interval(every) if (every := given.pop("every", "").strip()) else None
    edits = checked_edits(given, {})
    targets = [edits.pop("notify")] if "notify" in edits else []
    if others := [name for name in edits if name not in CREDENTIAL_OPTIONS]:
        raise FieldError(dict.fromkeys(others, "a feed does not take this option"))
    with in_field("login"):
        new = NewFeed(address.url, address.url, address.login, options=edited(None, edits))
    with reader.db.transaction():
        if feeds.find(reader.db, address.url):
            raise FieldError({ADDRESS: "this feed is followed already"})
        feeds.add(reader.db, new, feeds.Edits(interval, targets=targets))
        return feeds.meant_by(reader.db, address.url)


def edit_feed(reader: StoreReader, feed: FeedRow, options: Mapping[str, str]) -> str:
    """Sets `every` and `title`, and adds the subscriber `notify`."""
    if others := [name for name in options if name not in ("every", "title", "notify")]:
        raise FieldError(dict.fromkeys(others, "a feed takes every, title and notify"))
    with in_field("every"):
        interval = parse_interval(every) if (every := options.get("every", "").strip()) else None
    with in_field("notify"):
        targets = [checked_target(target)] if (target := options.get("notify", "").strip()) else []
    title = options.get("title")
    edits = feeds.Edits(interval, None if title == feed.title else title, targets=targets)
    with reader.db.transaction():
        return feeds.edit(reader.db, feed.url, edits)


def unsubscribe(reader: StoreReader, feed: FeedRow, subscriber_id: int) -> str:
    with reader.db.transaction():
        found = feed_subscribers(reader.db, feed.feed_id)
        targets = [each.target for each in found if each.subscriber_id == subscriber_id]
        return feeds.remove_subscribers(reader.db, feed.url, targets)


def check_feed_now(reader: StoreReader, feed: FeedRow) -> None:
    with reader.db.transaction():
        feeds.refresh(reader.db, feed.url)


def remove_feed(reader: StoreReader, feed: FeedRow) -> None:
    with reader.db.transaction():
        feeds.remove(reader.db, feed.url)


def send_feed_test(reader: StoreReader, feed: FeedRow) -> str:
    targets = [each.target for each in feed_subscribers(reader.db, feed.feed_id)]
    return _send_test([each for each in targets if not each.startswith(GATEWAY_PREFIX)], feed.name)


def ignore(reader: StoreReader, change: Change, key: str) -> IgnoredPart:
    """Ignores from now on the passage of a change's diff that has this key (`ignoring.key_of`)."""
    site = reader.sites.named(change.site)
    if site is None:
        raise UsageError("the site of this change has been removed")
    part = ignoring.part_for(reader, site, change, key)
    with reader.db.transaction():
        known = (each for parts in _current(reader, site).ignored_parts.values() for each in parts)
        # A double click sends the form twice.
        if same := next((each for each in known if each[1:] == part[1:]), None):
            return same
        part = ignored_parts.add_part(reader.db, part)
        _refilter(reader, site.site_id)
    return part


def ignore_on_every_page(reader: StoreReader, part: IgnoredPart) -> None:
    if not ignoring.suits_other_pages(part):
        raise UsageError("this part is known only by its position, where other pages have other things")
    with reader.db.transaction():
        ignored_parts.make_site_wide(reader.db, part.part_id)
        _refilter(reader, part.site_id)


def undo_ignore(reader: StoreReader, part: IgnoredPart) -> None:
    with reader.db.transaction():
        ignored_parts.drop_part(reader.db, part.part_id)
        _refilter(reader, part.site_id)


def _refilter(reader: StoreReader, site_id: int) -> None:
    revise_pages(reader.db, site_id)
    reader.sites.revise(site_id)


def _current(reader: StoreReader, site: Site) -> Site:
    """The site as it is now that the store is locked."""
    if found := reader.sites.named(site.name):
        return found
    raise UsageError(f"{site.name} has been removed")


def _save(reader: StoreReader, site: SiteStarts, edits: Mapping[str, str], stored: Mapping[str, str]) -> Site:
    job = Job.read(edits)
    remembered = {name: text for name, text in stored.items() if name != "notify"}
    with in_field("login"):
        SiteOptions.read(job.applied_to(remembered), is_list=site.is_list).check_login()
    site_id = managing.add_site(reader.db, site)
    managing.update_sites(reader.db, Planner(reader.db), {site_id: site}, job)
    return reader.sites.reread(site_id)


def _list_name(reader: StoreReader, name: str, rows: list[Address]) -> str:
    if not name:
        numbered = (f"{STORED_LIST}{host_of(rows[0].url)}{f'-{at}' * (at > 1)}" for at in count(1))
        return next(each for each in numbered if not reader.sites.named(each))
    if not _LIST_NAME.fullmatch(name):
        raise FieldError({"name": "use up to 80 letters, digits, spaces and simple punctuation"})
    if reader.sites.named(STORED_LIST + name):
        raise FieldError({"name": "another list has this name"})
    return STORED_LIST + name


def _send_test(targets: list[str], name: str) -> str:
    if not (distinct := list(dict.fromkeys(targets))):
        raise UsageError("there is nobody to notify: set notify first")
    if failures := list(filter(None, asyncio.run(_failures_of_test(distinct, name)))):
        raise UsageError("; ".join(failures))
    return f"Sent a test notification to {counted(len(distinct), 'target')}."


async def _failures_of_test(targets: list[str], name: str) -> list[str | None]:
    channel, blank = AppriseChannel(), Message._make([None] * len(Message._fields))
    message = blank._replace(title=f"Test: {name}", text="This is a test. Real notifications will come here.")

    async def failure_of(target: str) -> str | None:
        try:
            await channel.send(message._replace(target=target))
        except DeliveryError as error:
            return f"cannot notify {masked(target)}: {error}"
        return None

    return await asyncio.gather(*map(failure_of, targets))
