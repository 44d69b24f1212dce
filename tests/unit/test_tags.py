"""The tags of a page, and the rule for canonical links."""

import random

import pytest

from crawlproj.changes.omission_rules import Candidate, naming_another, possible_duplicates
from crawlproj.content.document import Source
from crawlproj.content.tags import read_html_tags, tags_of

URL = "http://site.test/a/page"


def tags(body="", *headers):
    html = read_html_tags(Source(URL, "text/html", body.encode()))
    return tags_of(URL, [tuple(each.split(": ", 1)) for each in headers], "digest", html)


@pytest.mark.parametrize(
    ("body", "values", "expected"),
    [
        ('<meta name=ROBOTS content="NoIndex, follow">', [], (True, False)),
        ("<meta name=robots content=index><meta name=crawlproj content=nofollow>", [], (False, True)),
        ("<meta name=robots content=none>", [], (True, True)),
        ("<meta name=googlebot content=none>", [], (False, False)),
        ('<meta name=robots content="max-image-preview: none">', [], (False, False)),
        ("", ["googlebot: noindex, nofollow"], (False, False)),
        ("", ["googlebot: nofollow", "noindex"], (True, False)),
        ("", ["otherbot: noindex, CrawlProj: nofollow"], (False, True)),
        ("", ["unavailable_after: Friday, 25-Jun-99 15:00:00 PST, max-snippet: 9, noindex"], (True, False)),
    ],
)
def test_robots_rules(body, values, expected):
    assert tags(body, *(f"x-robots-tag: {value}" for value in values))[:2] == expected


def test_canonical_links():
    element, header = '<link rel="Canonical" href="b#top">', 'Link: </c>; rel=next, </a/b>; rel="canonical"'
    assert {tags(element)[2], tags("", header)[2], tags(element, header)[2]} == {"http://site.test/a/b"}
    assert tags(element, "Link: </c>; rel=canonical").canonical is None


def test_a_url_that_is_also_linked_plainly_is_followed():
    body = b'<a rel="ugc NoFollow" href=/b></a><a rel=nofollow href=/c></a><a href=/c#top></a>'
    assert read_html_tags(Source(URL, "text/html", body)).nofollow_links == ["http://site.test/b"]


def test_every_page_that_yields_leads_to_one_that_stays():
    chance, urls, total = random.Random(1), [f"{URL}{number}" for number in range(8)], 0
    for _ in range(300):
        pages = {
            url: Candidate(0, url, True, False, True, False, chance.choice([*urls, None]), "", "", None, 0)
            for url in urls
        }
        omitted = {page.url for page in naming_another(pages, 100)}
        total += len(omitted)
        for url in omitted:
            end = url
            for _ in urls:
                end = pages[end].canonical if end in omitted else end
            assert end not in omitted
    assert total > 300


def test_only_pages_with_one_heading_and_a_similar_size_are_read_as_possible_duplicates():
    sizes = {"print": 5_000, "page": 250_000, "index": 1_700_000}
    pages = [Candidate(0, url, True, False, True, False, None, "Tea", "", None, sizes[url]) for url in sizes]
    other = pages[0]._replace(url="other", heading="Coffee")
    assert [page.url for page in possible_duplicates([*pages, other])] == ["print", "page"]
