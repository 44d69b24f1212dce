"""Finds the links whose fragment names no anchor, and those that are malformed."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple

from ada_url import join_url

from crawlproj.changes.documents import started_ahead
from crawlproj.common.batches import batches
from crawlproj.common.http import REDIRECT_STATUSES, Outcome, outcome_of
from crawlproj.common.urls import page_identity
from crawlproj.content import pool
from crawlproj.content.anchors import (
    UNREAD,
    LinkDetails,
    may_have_anchors,
    read_anchors,
    unpack_anchors,
    unpack_details,
)
from crawlproj.content.document import Source
from crawlproj.content.fragments import NOT_CHECKED, Anchors, Lack
from crawlproj.content.html import is_html
from crawlproj.content.html_links import is_on_a_disk
from crawlproj.links.queries import Holder, Target, link_holders, targets_at
from crawlproj.sites.registry import Site, Sites
from crawlproj.sites.scope import MAX_REDIRECTS
from crawlproj.store.copies import body_with_digest
from crawlproj.store.database import Database
from crawlproj.store.visits import PackedAnchors

_AT_ONCE = 500
_NO_WEB_ADDRESS = Lack("it is no valid web address", False)
_ON_A_DISK = Lack("it names a file on the author's computer", False)


class Fault(NamedTuple):
    """A link that its URL's answer does not show to be wrong."""

    link: str
    lack: Lack
    status_code: int | None
    """Of the page that lacks the anchor. None: the link is malformed."""
    target: str | None = None
    """Where its redirects end."""


class _Way(NamedTuple):
    """How a URL leads to a page."""

    url: str
    fragment: str | None = None
    """The last that a redirect named, which takes the place of the link's."""
    is_known: bool = True
    """False: a redirect was stored without its fragment."""


class FaultFinder:
    """One search of a site, or of all. It holds each distinct fragment once, and one batch of anchors."""

    def __init__(self, db: Database, site_id: int | None) -> None:
        self._db, self._site_id, self._sites = db, site_id, Sites(db)
        self._read_here: dict[str, str | None] = {}
        self._referrers: defaultdict[Fault, set[str]] = defaultdict(set)

    def find(self) -> dict[Fault, list[str]]:
        """Each fault with the pages that hold it."""
        wanted: defaultdict[str, set[str]] = defaultdict(set)
        for holder, details in self._details():
            self._add_own_faults(holder, details)
            for url, fragments in details.fragments.items():
                wanted[url].update(fragments)
        faults = self._faults_among(wanted)
        for holder, details in self._details() if faults else ():
            for url in details.fragments.keys() & faults.keys():
                for fragment in faults[url].keys() & details.fragments[url]:
                    self._add(faults[url][fragment], holder)
        return {fault: sorted(urls) for fault, urls in self._referrers.items()}

    def _add_own_faults(self, holder: Holder, details: LinkDetails) -> None:
        for fragment, lack in details.own_lacks.items():
            self._add(Fault(_with_fragment(holder.url, fragment), lack, holder.status_code), holder)
        checks_assets = details.malformed_assets and self._site_of(holder).options.assets
        for link in details.malformed + (details.malformed_assets if checks_assets else []):
            self._add(Fault(link, _ON_A_DISK if is_on_a_disk(link) else _NO_WEB_ADDRESS, None), holder)

    def _add(self, fault: Fault, holder: Holder) -> None:
        if not self._site_of(holder).scope.denies(fault.link):
            self._referrers[fault].add(holder.url)

    def _site_of(self, holder: Holder) -> Site:
        return self._sites.get(holder.site_id, holder.revision)

    def _details(self) -> Iterator[tuple[Holder, LinkDetails]]:
        """A page that was stored without them, as by release 0.1, is read now."""

        def start(holder: Holder) -> Future[PackedAnchors | None] | None:
            is_read = holder.is_read or holder.url in self._read_here
            return None if is_read or not is_html(holder.content_type, b"<") else self._read(holder, False)

        for holder, reading in started_ahead(link_holders(self._db, self._site_id), start):
            if reading:
                self._read_here[holder.url] = (reading.result() or UNREAD).details
            if packed := holder.details if holder.is_read else self._read_here.get(holder.url):
                yield holder, unpack_details(packed)

    def _faults_among(self, wanted: dict[str, set[str]]) -> dict[str, dict[str, Fault]]:
        """The faults by URL and fragment. A URL that fails, or is not visited, has none here."""
        faults: defaultdict[str, dict[str, Fault]] = defaultdict(dict)
        for some in batches(wanted, _AT_ONCE):
            ways_to = self._pages_behind(some)
            sought = {
                page: {each for way in ways for each in ([way.fragment] if way.fragment else wanted[way.url])}
                for page, ways in ways_to.items()
            }
            for page, lacks in self._lacks(sought):
                for way in ways_to[page]:
                    for fragment in wanted[way.url]:
                        if lack := lacks.get(place := way.fragment or fragment):
                            faults[way.url][fragment] = Fault(
                                _with_fragment(way.url, fragment),
                                lack if way.is_known else NOT_CHECKED,
                                page.status_code,
                                None if page.url == way.url else _with_fragment(page.url, place),
                            )
        return faults

    def _pages_behind(self, urls: list[str]) -> dict[Target, list[_Way]]:
        pages: defaultdict[Target, list[_Way]] = defaultdict(list)
        ways_to = {url: [_Way(url)] for url in urls}
        for _ in range(MAX_REDIRECTS + 1):
            further: defaultdict[str, list[_Way]] = defaultdict(list)
            for target in targets_at(self._db, list(ways_to), self._site_id) if ways_to else ():
                if target.status_code in REDIRECT_STATUSES and target.location:
                    further[target.location] += (_redirected(way, target) for way in ways_to[target.url])
                elif outcome_of(target.status_code) is Outcome.PAGE and may_have_anchors(
                    target.url, target.content_type
                ):
                    pages[target] += ways_to[target.url]
            ways_to = further
        return pages

    def _lacks(self, sought: dict[Target, set[str]]) -> Iterator[tuple[Target, dict[str, Lack]]]:
        """Only a page that seems to lack an anchor has its body read, for what its scripts may add."""

        def stored(page: Target) -> Anchors:
            return unpack_anchors(page.names) if page.names else Anchors()

        suspects = (page for page, fragments in sought.items() if not all(map(stored(page).has, fragments)))
        for page, reading in started_ahead(suspects, lambda page: self._read(page, True)):
            if reading or page.digest or page.names:
                names = (reading.result() or UNREAD).names if reading else page.names or UNREAD.names
                yield page, unpack_anchors(names).lacking(sought[page])
            else:
                yield page, dict.fromkeys(Anchors().lacking(sought[page]), NOT_CHECKED)

    def _read(self, page: Holder | Target, in_full: bool) -> Future[PackedAnchors | None] | None:
        is_wanted = page.digest and may_have_anchors(page.url, page.content_type)
        if not is_wanted or (body := body_with_digest(self._db, page.digest or "")) is None:
            return None
        source = Source(page_identity(page.url) or page.url, page.content_type, body)
        return pool.submit(read_anchors, source, in_full)


def _redirected(way: _Way, redirect: Target) -> _Way:
    if redirect.location_fragment is None:
        return way._replace(is_known=False)
    if not redirect.location_fragment:
        return way
    # An empty fragment, too, takes the place of the link's.
    return _Way(way.url, redirect.location_fragment.removeprefix("#") or "top")


def _with_fragment(url: str, fragment: str) -> str:
    """The link as a browser spells it. The URL may end in a route."""
    spelled: str = join_url("http://host/", f"#{fragment}")
    return url + spelled.removeprefix("http://host/")
