"""Sites without end: filters, calendars and tokens, beside pagination that does end."""

import calendar
import random
from urllib.parse import parse_qsl, urlencode

from tests.support.web import Reply, page


def query_of(seen):
    return dict(parse_qsl(seen.path.partition("?")[2]))


def test_filters_end_while_the_pages_and_items_on_their_path_are_all_crawled(cli, web):
    def listing(seen):
        chosen = query_of(seen)
        if "item" in chosen:
            return page(text=f"Tea {chosen['item']}")
        number = int(chosen.get("page", 0))
        filters = [f"?{urlencode(chosen | {f'filter{each}': 1})}" for each in range(12)]
        following = f"?{urlencode(chosen | {'page': min(number + 1, 39)})}"
        return page(following, f"?item={number}", *filters, text=f"Teas with {', '.join(sorted(chosen))}")

    web.otherwise = listing
    told = cli.crawl(web.home, max_pages=1500)
    paths = web.paths()
    assert {f"/?item={number}" for number in range(40)} <= set(paths)
    assert len(paths) < 900
    assert f"variants of {web.home}?*, as they bring nothing new. -a all_variants=1 crawls them." in told
    assert "nothing was due" in cli.crawl(web.home)
    assert "Checked 50 URLs" in cli.crawl(web.home, all_variants=1, max_pages=50)


def test_a_calendar_ends_soon_after_its_last_event(cli, web):
    def month(seen):
        year, number = map(int, seen.path.strip("/").split("/")[1:])
        event = "Tasting of Assam" if (year, number) == (2027, 6) else ""
        following = f"/events/{year + number // 12}/{number % 12 + 1}/"
        return page(following, text=calendar.month(year, number) + event)

    web.otherwise = lambda seen: month(seen) if seen.path.startswith("/events/") else Reply(status=404)
    web.replies = {"/": page("/events/2026/1/")}
    cli.crawl(web.home)
    paths = web.paths()
    assert "/events/2027/6/" in paths
    assert len(paths) < 60


def test_links_with_a_new_token_stop_adding_pages(cli, web):
    chance = random.Random(1)
    web.replies = {"/": lambda _: page(f"/print?t={chance.getrandbits(40)}", text="Home")}
    web.otherwise = lambda seen: (
        page(text="Printing") if seen.path.startswith("/print") else Reply(status=404)
    )
    assert ["0 new" in cli.crawl(web.home, max_age=0) for _ in range(6)][-2:] == [True, True]


def test_overdue_pages_get_half_of_max_pages(cli, web):
    web.replies, web.otherwise = {"/": page(*map(str, range(100)))}, page()
    cli.crawl(web.home, max_pages=11)
    known = set(web.paths())
    cli.let_pass("2 days")
    cli.crawl(web.home, max_pages=10)
    assert len(known.intersection(web.paths())) == 5


def test_all_items_of_a_list_are_crawled_though_many_in_a_row_have_expired(cli, web):
    web.replies = {"/": page(*(f"item?id={number}" for number in range(260)))}
    web.otherwise = lambda seen: page(text="Expired" if int(query_of(seen).get("id", 0)) < 200 else seen.path)
    assert "261 downloaded" in cli.crawl(web.home)
