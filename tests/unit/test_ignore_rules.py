import random

import pytest

from crawlproj.changes.diffs import hunks
from crawlproj.changes.ignore_rules import HIDES_ALL, Rule, rule_for
from crawlproj.changes.ignoring import pieces_of
from crawlproj.content.blocks import line_of
from crawlproj.content.document import Source
from crawlproj.content.extraction import extract
from crawlproj.content.filters import WHOLE_PAGE, ContentFilter
from crawlproj.content.template import NO_TEMPLATE

PAGE = (
    "<title>Teas</title><h1>Teas</h1><p hidden>Unseen</p><p>Sencha costs {price} euros.</p>{part}<p>Bye</p>"
)


def source(part, price=4, content_filter=WHOLE_PAGE):
    return Source(
        "http://shop.test/", "text/html", PAGE.format(part=part, price=price).encode(), content_filter
    )


def lines(page, rule=None):
    return list(
        map(line_of, extract(page._replace(filter=page.filter.also_ignoring(*rule or Rule()))).blocks)
    )


def last_rule(old, new):
    pieces = [each for hunk in hunks(lines(old), lines(new)) for p in hunk.passages for each in pieces_of(p)]
    return rule_for(old, new, pieces[-1].removed, pieces[-1].added, NO_TEMPLATE)


def items(*texts):
    return "".join(f"<li>{text}" for text in texts)


@pytest.mark.parametrize(
    ("shape", "values", "selector"),
    [
        ("<p>Seen by <b class=count>{}</b> people</p>", (1, 22, "many"), "b.count"),
        ("<p>Visitors: {}</p>", (9, "1,204", 77), None),
        ("<p>Updated {} by Ann</p>", ("3 May 2026, 9:00", "3 May 2026, 9:05", "Mon 1 June 2026"), None),
        ("<p>訪問者 {} 人</p>", (1, 2, 30), None),
        ("<p>Tip of the day: {}</p>", ("Be kind.", "Be quick.", "Drink tea!"), None),
        ("<div id=ad>{}</div>", ("Buy socks", "Fly south", "<p>Eat<p>more"), "#ad"),
        ("<div id=ad-17>{}</div>", ("Buy socks", "Fly south", "Eat"), "body > div:nth-of-type(1)"),
        ("<p>{}</p>", ("Buy socks", "Fly south", "Eat"), "body > p:nth-of-type(3)"),
        ("{}", ("", "<div class=sale>Sale</div>", "<div class=sale>Last day</div>"), "div.sale"),
        ("<ul class=new>{}</ul>", (items(*"ab"), items(*"cab"), items(*"dca")), "ul.new"),
        ("<ul class=new>{}</ul>", (items(*"ab"), items(*"abc"), items(*"abcd")), "ul.new"),
        ("<p>Ad <img class=ad src=/{}.png></p>", "abc", "img.ad"),
    ],
)
def test_a_rule_hides_the_next_edit_there_and_no_other(shape, values, selector):
    old, new, later = (shape.format(value) for value in values)
    rule = last_rule(source(old), source(new, price=5))
    assert rule.selector == selector
    assert lines(source(old), rule) == lines(source(new), rule) == lines(source(later), rule)
    assert "Sencha costs 5 euros." in lines(source(later, price=5), rule)


def test_only_the_edited_figure_of_a_line_is_ignored():
    generator = random.Random(19)
    for _ in range(30):
        names = generator.sample(["stock (left)", "views+", "price $", "Größe", "a|b", "[rank]"], 3)
        old = generator.sample(range(1, 9999), 3)
        at = generator.randrange(3)

        def page(index, step, names=names, old=old):
            said = (f"{name} {old[each] + step * (each == index)}" for each, name in enumerate(names))
            return source(f"<p>{' and '.join(said)}</p>")

        rule = last_rule(page(at, 0), page(at, 1))
        for index in range(3):
            assert (lines(page(index, 500), rule) == lines(page(at, 0), rule)) == (index == at), rule


def test_a_figure_beside_edited_words_still_counts():
    for shape in ("<p>Hello {}. Price {}</p>", "<p>Price: {1} for {0}</p>"):
        rule = last_rule(source(shape.format("Ann", 4)), source(shape.format("Bob", 4)))
        assert lines(source(shape.format("Cy", 4)), rule) == lines(source(shape.format("Bob", 4)), rule)
        assert lines(source(shape.format("Bob", 5)), rule) != lines(source(shape.format("Bob", 4)), rule)


def test_it_adds_to_the_users_filter_and_reads_json():
    own = ContentFilter(ignore="h1", ignore_text="(?i)BYE")
    old, new = (source(f"<p>Visitors: {count}</p>", content_filter=own) for count in (1, 2))
    assert lines(new, last_rule(old, new)) == ["Teas", "Sencha costs 4 euros."]
    old, new = (Source("http://a.test/", "application/json", b'{"at": "%d", "price": 4}' % n) for n in (1, 2))
    assert lines(new, last_rule(old, new)) == ["price: 4"]


def test_all_of_the_content_cannot_be_ignored():
    only = ContentFilter(select=".price")
    assert last_rule(*(source(f"<b class=price>{n} €</b>", content_filter=only) for n in (1, 2))) == HIDES_ALL
    pages = (Source("http://a.test/", "text/html", b"<title>T</title><p>Visitors: %d" % n) for n in (1, 2))
    assert last_rule(*pages) == HIDES_ALL
