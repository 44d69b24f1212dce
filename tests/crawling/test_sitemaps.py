"""Sitemaps and `max_age=auto` in real crawls."""

import json

from tests.support.cli import NO_RETRIES
from tests.support.web import Reply, Web, moved, page, robots, shortest_gap


def urlset(web, dates):
    entries = (f"<url><loc>{web / path}</loc><lastmod>{date}</lastmod></url>" for path, date in dates.items())
    return Reply(f"<urlset>{''.join(entries)}</urlset>")


def index(*urls):
    return Reply(
        f"<sitemapindex>{''.join(f'<sitemap><loc>{url}</loc></sitemap>' for url in urls)}</sitemapindex>"
    )


def pages_fetched(web):
    return [path for path in web.paths() if not path.endswith(".xml")]


def test_a_sitemap_adds_urls_and_brings_visits_forward(cli, web, elsewhere, location):
    def crawl_with(first, second):
        web.replies |= {"/1.xml": urlset(web, first), "/2.xml": urlset(web, second)}
        cli.crawl(web / "docs/", deny="no")
        return pages_fetched(web)

    web.replies = {"/robots.txt": robots(f"Sitemap: {elsewhere / 'index.xml'}")}
    elsewhere.replies, web.otherwise = {"/index.xml": index(web / "1.xml", web / "2.xml")}, page()
    first = {"docs/a": "2020", "docs/b": "2020", "docs/no": "2020", "blog": "2020"}
    assert crawl_with(first, {"docs/c": "2020", "docs/a": "2019"}) == [
        "/docs/",
        "/docs/a",
        "/docs/b",
        "/docs/c",
    ]
    # One URL moves to another file, one date is only spelled anew, and one moves.
    assert crawl_with({"docs/a": "2020-01-01T01:00+01:00"}, {"docs/b": "2020", "docs/c": "2021"}) == [
        "/docs/c"
    ]
    assert crawl_with({"docs/a": "2020"}, {"docs/c": "2021"}) == ["/docs/b"]
    elsewhere.replies["/index.xml"] = index(web / "1.xml")
    assert crawl_with({"docs/a": "2020"}, {}) == ["/docs/c"]

    cli.crawl(web / "docs/")
    assert [(seen.path, seen.status) for seen in web.requests()] == [("/1.xml", 304)]
    web.replies["/1.xml"] = urlset(web, first | {"docs/b": ""})
    cli.crawl(web / "docs/")
    cli.crawl(web / "docs/", deny="")
    assert pages_fetched(web) == ["/docs/no"]


def test_a_bad_sitemap_is_reported_and_changes_nothing(cli, web):
    good = urlset(web, {"a": "2020", "b": "2020"})
    web.replies, web.otherwise = {"/sitemap.xml": good}, page()
    cli.crawl(web.home)
    web.requests()
    for bad, cause in [
        (Reply(status=500), "it answers 500"),
        (Reply(status=404), "it answers 404"),
        (Reply("Down for maintenance. See\nhttp://status.test/"), "it is no sitemap"),
        (urlset(web, {}), "it lists no URL"),
        (Reply(urlset(web, {"a": "2021"}).body[:-5]), "its XML is malformed"),
    ]:
        web.replies["/sitemap.xml"] = bad
        assert f"Refused the sitemap {web / 'sitemap.xml'}: {cause}" in cli.crawl(web.home, *NO_RETRIES)
    web.replies["/sitemap.xml"] = good
    assert "Refused" not in cli.crawl(web.home)
    assert web.paths() == []


def test_indexes_that_loop_or_never_end_are_refused(cli, web):
    web.replies = {"/": page(), "/sitemap.xml": index(web / "back.xml", web / "x.xml")}
    web.replies["/back.xml"] = index(web / "sitemap.xml")
    web.otherwise = lambda seen: index(*(web.origin + seen.path.replace(".", f"{n}.") for n in range(9)))
    told = cli.crawl(web.home)
    assert "its index leads back to it" in told
    assert "nest more than 4 deep" in told
    assert len(web.paths()) < 10


def test_a_list_reads_none_and_a_start_url_that_moves_reads_its_new_origins(cli, web):
    with Web("127.0.0.1") as secure:
        web.replies = {"/": moved(secure.home)}
        secure.replies, secure.otherwise = {"/sitemap.xml": urlset(secure, {"listed": "2020"})}, page()
        (cli.folder / "watch.txt").write_text(secure / "watched")
        cli.crawl(urls="watch.txt", max_depth=5)
        assert [seen.path for seen in secure.log] == ["/robots.txt", "/watched"]
        cli.crawl(web.home)
        assert secure.paths() == ["/", "/listed", "/watched"]


def test_sitemaps_keep_to_the_crawl_delay_among_workers(cli, web):
    web.replies = {"/robots.txt": robots("Crawl-delay: 0.3"), "/": page("/a", "/b", "/c")}
    web.replies |= {"/sitemap.xml": index(web / "1.xml"), "/1.xml": urlset(web, {"d": "2020"})}
    cli.crawl(web.home, workers=2)
    requests = [seen for seen in web.log if seen.path != "/robots.txt"]
    assert len(requests) == 7
    assert shortest_gap(requests) >= 0.3


def test_a_public_sitemap_cannot_lead_to_a_private_address(cli, web):
    public = "http://192.88.99.1"
    with Web("127.0.0.3") as proxy:
        cli.env |= {"http_proxy": proxy.origin, "no_proxy": "127.0.0.1"}
        proxy.replies = {
            f"{public}/robots.txt": robots(f"Sitemap: {web / 'named.xml'}", "Sitemap: /index.xml"),
            f"{public}/index.xml": index(web / "child.xml", f"{public}/hop.xml"),
            f"{public}/hop.xml": moved(web / "redirected.xml"),
        }
        assert cli.crawl(public).count("Refused the sitemap") == 3
    assert web.log == []


class WatchedSite:
    """Twenty pages under `max_age=auto`, with a sitemap."""

    def __init__(self, cli, web):
        self._cli, self._web = cli, web
        self.dates = dict.fromkeys(map(str, range(20)), 2000)
        web.replies = {"/": page(), **{f"/{name}": page(text=name) for name in self.dates}}
        self.crawl()

    def edit(self, names, *, announced):
        for name in map(str, names):
            self._web.replies[f"/{name}"].body += "edited"
            self.dates[name] += announced

    def crawl(self):
        self._web.replies["/sitemap.xml"] = urlset(self._web, self.dates)
        self._cli.crawl(self._web.home, max_age="auto")
        return [path for path in self._web.paths() if path != "/"]

    def status(self):
        return json.loads(self._cli.run("status", "--json").stdout)


def test_a_change_behind_a_frozen_sitemap_is_caught_and_costs_it_trust(cli, web):
    site = WatchedSite(cli, web)
    assert site.status()["sitemap_trust"] == 0
    for _ in range(2):
        site.edit(range(20), announced=True)
        assert len(site.crawl()) == 20
    trust = site.status()["sitemap_trust"]
    assert trust > 0.95

    site.edit(range(4), announced=False)
    assert site.crawl() == []
    cli.let_pass("30 days")
    assert len(site.crawl()) == 20
    assert len(cli.run("changes").stdout.splitlines()) == 4
    assert site.status()["sitemap_trust"] < trust / 2
    assert f"trusted to announce {site.status()['sitemap_trust']:.0%} of changes" in cli.run("status").stdout


def test_dates_that_move_for_nothing_are_ignored(cli, web, location):
    site = WatchedSite(cli, web)
    for fetched in (20, 0):
        site.dates = {name: year + 1 for name, year in site.dates.items()}
        assert len(site.crawl()) == fetched
    assert site.status()["sitemap_heeded"] is False


def test_quiet_pages_come_to_wait_longer_than_busy_ones(cli, web):
    site = WatchedSite(cli, web)
    for _ in range(5):
        site.edit([0], announced=False)
        cli.let_pass("4 days")
        # As if it were run hourly, and it is time to tune again.
        cli.sql("UPDATE runs SET started_at = started_at - 3600")
        cli.sql("UPDATE sites SET learned = json_set(learned, '$.tuned_at', 0)")
        assert len(site.crawl()) == 20
    cli.let_pass("18 hours")
    assert site.crawl() == ["/0"]
    assert 0 < site.status()["requests_a_day"] < 21


def test_empty_files_hide_no_others_and_listed_pages_count_as_one_link_deep(cli, web):
    files = {f"/{number}.xml": urlset(web, {}) for number in range(6)} | {
        "/last.xml": urlset(web, {"deep": 2020})
    }
    web.replies, web.otherwise = (
        {"/": page("/a"), "/a": page("/deep"), "/robots.txt": robots("Disallow: /no")},
        page(),
    )
    cli.crawl(web.home, max_depth=1)
    web.replies |= files | {"/sitemap.xml": index(web / "no.xml", *(web.origin + path for path in files))}
    cli.crawl(web.home)
    assert "/no.xml" not in [seen.path for seen in web.log]
    assert pages_fetched(web) == ["/", "/a", "/deep"]


def test_a_site_that_is_down_is_incomplete_though_no_page_is_due(cli, web):
    web.replies = {"/": page()}
    cli.crawl(web.home)
    web.stop()
    assert "cannot be reached" in cli.crawl(web.home, *NO_RETRIES, exits=3)


def test_dates_that_always_move_starve_no_page(cli, web):
    web.otherwise = page()
    for year in range(2020, 2024):
        web.replies["/sitemap.xml"] = urlset(web, dict.fromkeys(map(str, range(11)), year))
        cli.crawl(web.home, max_pages=4)
    assert len(cli.working(web)) == 12
