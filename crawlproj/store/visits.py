"""Visits and skipped URLs, as a crawl hands them to the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple, Self

from crawlproj.common.http import Outcome, outcome_of

IN_PLACE_OF_THE_PAGE = " in place of the page"
"""How the error of a visit ends that got a stand-in, such as a bot challenge. It is a failure like 503."""
NOT_RENDERED = "cannot be rendered: "
"""How the error of a visit starts that failed in the browser."""
OF_HEADERS = "headers:"
"""How the digest of a body starts that was too large to download."""
_MARKS_OF_A_BODY = ("etag", "last-modified", "content-length")


class PackedDocument(NamedTuple):
    """A body's document, as the table `documents` keeps it."""

    digest: str
    reading: str
    zstd: bytes


class PackedFrames(NamedTuple):
    """How a body differs from the one before, which has the same content. The table `frames` keeps it."""

    digest: str
    reading: str
    old_digest: str
    old_zstd: bytes
    new_zstd: bytes
    are_exported_alike: bool


class PackedAnchors(NamedTuple):
    """A page's anchors and the details of its links, as the table `anchors` keeps them."""

    names: str
    details: str | None = None
    targets: Sequence[str] = ()
    """The other pages that its fragments lead to."""


class VariantYield(NamedTuple):
    """What the first visit to a variant brought."""

    site_id: int
    is_new: bool
    """It has text or links that no other variant had in this run."""
    signature: int
    """Of all its text, to know it again in a later run."""


class Replacement(NamedTuple):
    """A short page in place of one that said something else altogether."""

    text_hash: str
    old_text_hash: str
    may_be_an_outage: bool


class Tags(NamedTuple):
    """What a page tells indexes and crawlers, in its body or its headers."""

    noindex: bool
    nofollow: bool
    canonical: str | None
    heading: str
    """A hash that duplicates share: of the title and the first `h1`, or of a file's bytes."""
    robots_header: str
    title: str | None = None


@dataclass(frozen=True)
class Copy:
    """The parts of a 2xx answer that the `urls` row does not hold."""

    headers: list[tuple[str, str]]
    etag: str | None
    last_modified: str | None
    body: bytes | None = field(repr=False)
    checked_only: bool = False
    with_cookies: bool = False
    tags: Tags | None = None
    """None: they are read from the stored body later."""

    @cached_property
    def digest(self) -> str | None:
        """The hash of the body, or of its validators and length if it was too large to download."""
        if self.body is not None:
            return sha256(self.body).hexdigest()
        marks = sorted(header for header in self.headers if header[0].lower() in _MARKS_OF_A_BODY)
        return None if self.checked_only else OF_HEADERS + sha256(repr(marks).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Visit:
    """One request for a URL, with its answer or its error."""

    url: str
    time: float
    status_code: int | None = None
    content_type: str | None = None
    size: int | None = None
    not_modified: bool = False
    """The answer was 304. The fields above then repeat the stored ones, where those are known."""
    error: str | None = None
    copy: Copy | None = None
    documents: tuple[PackedDocument, ...] = field(default=(), repr=False)
    """Those that were made for a changed body, which will be compared."""
    frames: PackedFrames | None = field(default=None, repr=False)
    """In place of those, where only the frame has changed."""
    replacement: Replacement | None = None
    variant_yield: VariantYield | None = None
    was_claimed: bool = False
    """It counts only if its worker still holds the claim."""
    private: bool | None = None
    """Whether it answered from a private address, if that is known."""
    refetch_url: str | None = None
    """A URL that is due again, because this visit has got the cookie that it asked for."""
    robots_header: str | None = None
    """The `X-Robots-Tag` of a 304."""
    is_baseline: bool = False
    """Its copy differs from the stored one because only one of them was rendered, which is no edit."""
    is_known_redirect: bool = False
    """It is a refresh that release 0.1 stored as a page, with the same bytes. So nothing has moved."""
    anchors: PackedAnchors | None = field(default=None, repr=False)
    location_fragment: str | None = None
    """The fragment that a redirect names, with its `#`, or empty."""

    def with_tags(self, tags: Tags) -> Self:
        assert self.copy
        copy = replace(self.copy, tags=tags)
        # Hashing the body again would take as long as the first time.
        vars(copy)["digest"] = self.copy.digest
        return replace(self, copy=copy)

    @property
    def body_size(self) -> int:
        return len(self.copy.body or b"") if self.copy else 0

    @property
    def outcome(self) -> Outcome:
        return Outcome.PAGE if self.not_modified else outcome_of(self.status_code)


class Block(StrEnum):
    """Why a due URL was not asked for, or not read."""

    ROBOTS = "robots"
    ROBOTS_FAILING = "robots_failing"
    PRIVATE = "private"
    BROWSER = "browser"

    @property
    def words(self) -> str:
        return {
            Block.ROBOTS: "forbidden by robots.txt",
            Block.ROBOTS_FAILING: "on a host whose robots.txt fails",
            Block.PRIVATE: "on a private network",
            Block.BROWSER: "filled by scripts, and needs the browser extra and Chromium",
        }[self]


@dataclass(frozen=True, slots=True)
class Skip:
    """A due URL that this run passes over. It is due again in the next."""

    url: str
    time: float
    block: Block | None = None


@dataclass(frozen=True, slots=True)
class LastVisit:
    """When a URL was last visited, and how that went."""

    time: float | None
    outcome: Outcome | None = None
    failures: int = 0
    """How many visits in a row found the URL broken."""
