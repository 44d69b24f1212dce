import pytest

from crawlproj.fetching.pacing import LONGEST_PAUSE
from crawlproj.fetching.robots_txt import MAX_ROBOTS_SIZE, Robots, robots_text


def robots(*lines, user_agent="crawlproj/0.1"):
    return Robots("\n".join(lines), user_agent)


def forbidden(rules, *paths):
    return [path for path in paths if not rules.allows("https://a.test" + path)]


def test_no_rules_allow_all():
    for rules in (robots(), robots("<html>Not found</html>"), robots("Disallow: /")):
        assert forbidden(rules, "/") == []
        assert rules.crawl_delay == 0


def test_the_longest_match_wins_and_allow_wins_a_tie():
    rules = robots("User-agent: *", "Disallow: /a", "Allow: /a/b", "Disallow: /c", "Allow: /c")
    assert forbidden(rules, "/a", "/ab", "/a/b", "/A", "/c") == ["/a", "/ab"]


def test_wildcards():
    rules = robots("User-agent: *", "Disallow: /*.pdf$", "Disallow: /*?sort= # endless")
    assert forbidden(rules, "/a/b.pdf", "/b.pdf?x", "/a?sort=1", "/a") == ["/a/b.pdf", "/a?sort=1"]


def test_escapes_match_what_they_stand_for_except_the_slash():
    rules = robots("User-agent: *", "Disallow: /é", "Disallow: /%7eann", "Disallow: /a%2Fb")
    assert forbidden(rules, "/%C3%A9", "/~ann", "/a/b") == ["/%C3%A9", "/~ann"]


@pytest.mark.parametrize(
    ("name", "is_ours"),
    [
        ("CrawlProj", True),
        ("crawlproj/0.1 (+https://a.test)", True),
        ("crawlproj*", True),
        ("crawl", False),
        ("crawlproj-images", False),
        ("", False),
    ],
)
def test_a_group_must_name_the_whole_product_token(name, is_ours):
    rules = robots(f"User-agent: {name}", "Disallow: /named", "User-agent: *", "Disallow: /all")
    assert forbidden(rules, "/named", "/all") == (["/named"] if is_ours else ["/all"])


def test_a_browser_like_user_agent_goes_by_its_own_name():
    lines = "User-agent: Mozilla/4.0 (compatible; Other)", "Disallow: /a", "User-agent: mine", "Disallow: /b"
    assert forbidden(robots(*lines, user_agent="Mozilla/5.0 (compatible; Mine/2)"), "/a", "/b") == ["/b"]


def test_groups_for_one_agent_are_merged():
    lines = [f"User-agent: {name}\nDisallow: /{n}" for n, name in enumerate(["crawlproj", "x", "crawlproj"])]
    assert forbidden(robots(*lines), "/0", "/1", "/2") == ["/0", "/2"]


def test_an_empty_rule_ends_a_group_and_lifts_the_general_rules():
    assert forbidden(robots("User-agent: crawlproj", "Disallow:", "User-agent: *", "Disallow: /"), "/") == []


@pytest.mark.parametrize("record", ["", "Sitemap: /map.xml", "Crawl-delay: 1", "Comment: hello"])
def test_other_records_do_not_end_a_group(record):
    assert forbidden(robots("User-agent: crawlproj", record, "User-agent: x", "Disallow: /"), "/") == ["/"]


def test_slips_are_forgiven():
    rules = robots(" useragent *", "DISALLOW : /a", "Dissalow: /b", "Disallow /c")
    assert forbidden(rules, "/a", "/b", "/c", "/d") == ["/a", "/b", "/c"]


@pytest.mark.parametrize(
    ("value", "delay"), [("2.5", 2.5), ("1e99", LONGEST_PAUSE), ("-1", 0), ("nan", 0), ("slow", 0)]
)
def test_crawl_delay(value, delay):
    assert robots("User-agent: *", f"Crawl-delay: {value}").crawl_delay == delay


def test_a_delay_is_for_the_agents_just_above_it():
    lines = "User-agent: a", "Crawl-delay: 9", "User-agent: b", "Crawl-delay: 2", "User-agent: c", "Allow: /"
    assert [robots(*lines, user_agent=agent).crawl_delay for agent in "abc"] == [9, 2, 0]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: b"\xef\xbb" + text.encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode() + b"# \xff\0",
    ],
)
def test_saved_forms(save):
    assert forbidden(robots(robots_text(save("User-agent: *\nDisallow: /a\n"))), "/a", "/b") == ["/a"]


@pytest.mark.parametrize("newline", ["\n", "\r"])
def test_an_oversized_file_is_cut_between_rules(newline):
    head = f"User-agent: *{newline}Disallow: /a{newline}#".ljust(MAX_ROBOTS_SIZE - len("\nDisallow: /"))
    text = robots_text(f"{head}{newline}Disallow: /b{newline}".encode())
    assert forbidden(robots(text), "/", "/a", "/b") == ["/a"]
