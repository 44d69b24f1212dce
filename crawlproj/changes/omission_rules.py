"""Rules for which of a site's pages are no documents: noindex, canonical and duplicate."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import urlsplit

from crawlproj.common.urls import host_of, site_host_of

_LARGEST_FRAME = 300_000
_TIMES_AS_LARGE = 4


class Reason(StrEnum):
    """Why a page is no document."""

    NOINDEX = "noindex"
    CANONICAL = "canonical"
    DUPLICATE = "duplicate"


class Candidate(NamedTuple):
    """A page that a rule may leave out, or keep in place of another."""

    url_id: int
    url: str
    is_live: bool
    is_named: bool
    """The user named it, or a URL that redirects to it."""
    was_document: bool
    noindex: bool
    canonical: str | None
    heading: str
    digest: str
    content_type: str | None
    size: int


def naming_another(pages: Mapping[str, Candidate], site_size: int) -> list[Candidate]:
    """The pages whose canonical links end at another of these pages. Those that end in a cycle do not."""
    homes = _home_pages(pages, site_size)
    targets = {
        url: page.canonical
        for url, page in pages.items()
        if page.canonical in pages and page.canonical and _may_yield_to(page, pages[page.canonical], homes)
    }
    sources = defaultdict(list)
    for url, target in targets.items():
        sources[target].append(url)
    reached = [url for url in sources if url not in targets]
    for url in reached:
        reached.extend(sources.get(url, ()))
    return [pages[url] for url in reached if url in targets]


def possible_duplicates(pages: Iterable[Candidate]) -> list[Candidate]:
    """The pages that share a heading with one of a similar size, so that their text is worth reading."""
    found: list[Candidate] = []
    for group in _grouped((page.heading, page) for page in pages):
        if not all(each.is_named for each in group):
            neighbours = pairwise(sorted(group, key=lambda page: page.size))
            found += dict.fromkeys(page for pair in neighbours if _are_close_in_size(*pair) for page in pair)
    return found


def duplicates(pages: list[Candidate], contents: Mapping[str, str], canonicals: set[str]) -> list[Candidate]:
    """All but one of each set of equal pages. `contents` has a hash by digest, empty if there is no text."""

    def rank(page: Candidate) -> tuple[bool, bool, bool, bool, int, str]:
        url = page.url
        return not page.is_named, url not in canonicals, not page.was_document, "?" in url, len(url), url

    # A watch list that names two hosts wants both, even if one mirrors the other.
    groups = _grouped(
        (f"{site_host_of(page.url)} {content}", page) for page in pages if (content := contents[page.digest])
    )
    return [page for group in groups for page in sorted(group, key=rank)[1:] if not page.is_named]


def _home_pages(pages: Mapping[str, Candidate], site_size: int) -> set[str]:
    """The URLs that stand for the start page, or that most of the site names as canonical."""
    starts = [page for page in pages.values() if page.is_named]
    canonicals, digests = {page.canonical for page in starts}, {page.digest for page in starts}
    named_by = Counter(page.canonical for page in pages.values() if page.canonical != page.url)
    return {
        url
        for url, page in pages.items()
        if url in canonicals
        or page.digest in digests
        or urlsplit(url).path == "/"
        or (named_by[url] > 1 and 2 * named_by[url] > site_size)
    }


def _may_yield_to(page: Candidate, target: Candidate, homes: set[str]) -> bool:
    if page.is_named or page is target or host_of(page.url) != host_of(target.url):
        return False
    # Many templates name the home page on every page, also where pages differ only in their query.
    is_alike = (urlsplit(page.url).path, page.heading) == (urlsplit(target.url).path, target.heading)
    return is_alike or target.url not in homes


def _are_close_in_size(smaller: Candidate, larger: Candidate) -> bool:
    """A version for printing may lack all of the frame and the scripts."""
    return larger.size <= _TIMES_AS_LARGE * smaller.size + _LARGEST_FRAME


def _grouped(pages: Iterable[tuple[str, Candidate]]) -> list[list[Candidate]]:
    groups = defaultdict(list)
    for key, page in pages:
        groups[key].append(page)
    return [group for group in groups.values() if len(group) > 1]
