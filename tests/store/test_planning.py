"""Whatever order pages are visited in, the frontier ends up as a plain search of the site says."""

import random
from collections import deque

import pytest

from crawlproj.crawl.page_writer import PageWriter
from crawlproj.crawl.run import Run
from crawlproj.sites.link_graph import PageLinks
from crawlproj.sites.managing import SiteStarts
from crawlproj.sites.options import Job
from crawlproj.sites.scope import LinkKind
from crawlproj.store.opening import open_store
from crawlproj.store.thread import commit
from crawlproj.store.visits import Visit

HOME = "http://site.test/docs/"


def random_site(chance):
    urls = [HOME, *(f"http://site.test/{chance.choice(['docs'] * 4 + ['blog'])}/{n}" for n in range(60))]
    return {url: chance.sample(urls, chance.randint(2 if url == HOME else 0, 5)) for url in urls}


def reachable(site, max_depth):
    depths, queue = {HOME: 0}, deque([HOME])
    while queue:
        url = queue.popleft()
        for link in site[url] if depths[url] < max_depth else []:
            if link.startswith(HOME) and link not in depths:
                depths[link] = depths[url] + 1
                queue.append(link)
    return set(depths)


def crawl(db, site, chance, now, **options):
    """Visits the claims in a random order and in random batches, and returns the URLs visited."""
    job, writer, visited, in_hand = Job.read({"url": HOME, **options}), PageWriter(db), [], []
    run = Run.begin(db, writer, [SiteStarts(HOME, False, [job.url])], job, now)
    while in_hand := in_hand + run.frontier.claim("http://site.test", [1], 6, now):
        chance.shuffle(in_hand)
        done, in_hand = [claim.url for claim in in_hand[:3]], in_hand[3:]
        links = [PageLinks(url, {LinkKind.LINK: site[url]}) for url in done]
        commit(db, {writer: [*links, *(Visit(url, now + 1, 200) for url in done)]})
        visited += done
    assert run.frontier.due_origins() == {}
    run.end(now + 2)
    return sorted(visited)


@pytest.mark.parametrize("seed", range(12))
def test_each_page_within_max_depth_is_visited_once(location, seed):
    chance = random.Random(seed)
    site, db = random_site(chance), open_store(location)
    shallow, deep = reachable(site, 2), reachable(site, 4)
    assert crawl(db, site, chance, 1000, max_depth=2) == sorted(shallow)
    assert crawl(db, site, chance, 2000, max_depth=4) == sorted(deep - shallow)
    assert crawl(db, site, chance, 3000) == []
    assert crawl(db, site, chance, 4000, max_age=0) == sorted(deep)
    assert crawl(db, site, chance, 100_000, max_depth=2) == sorted(shallow)
