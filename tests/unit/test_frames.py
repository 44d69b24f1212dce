"""Reading only the frame must give what reading the whole page gives."""

import random

import pytest

from crawlproj.changes.edits import edits_between
from crawlproj.content.document import Document, Source
from crawlproj.content.extraction import extract
from crawlproj.content.filters import WHOLE_PAGE
from crawlproj.content.first_reading import Earlier, read_first
from crawlproj.content.frames import differing_frames
from crawlproj.content.html import parse_html
from crawlproj.content.markdown import read_markdown
from crawlproj.content.template import NO_TEMPLATE, Limits, Template
from crawlproj.content.template_learning import learn_template
from tests.support.shop import LOOKS, content_of, shop, shop_page

PROSE = "<p>" + "A long story that no frame would hold. " * 30


def menu(item):
    return "<ul>" + "".join(f"<li>{item.format(number)}</li>" for number in range(80)) + "</ul>"


CHOICES = {
    "footer": ["© Kettle, built on 4 May", "© Kettle, <b>built</b> on 3 May", "", "£4.50", PROSE],
    "side": [
        "Questions? <s>Ring us.</s>",
        "<h1>Closed</h1>",
        "Questions? Ring us.<img src=/new.png>",
        "<a href=#more>More</a>",
        PROSE.replace("story", "<i>story</i>"),
        PROSE,
        menu("<a href=/tea{0}>Black tea {0}</a>"),
        menu("<a href=//other.test/{0}>Black tea {0}</a>"),
        menu("<a href=#/tea{0}>Black tea {0}</a>"),
        menu("<a href=/tea{0}>Tea</a> from estate {0}"),
    ],
    "content": [
        content_of("tea1").replace("3 minutes", "5 minutes"),
        content_of("tea1").replace("In stock", "<b>In stock</b>"),
        content_of("tea1") + "<div id=more hidden>Shown by a link</div>",
        "<p>",
    ],
    "version": ["1.1"],
    "head": [
        "<meta name=description content=Tea>",
        "<base href=/sale/>",
        "<script>nonce(7)</script>",
        "<link rel=stylesheet href=/dark.css disabled>",
    ],
}


def source(html):
    return Source("http://site.test/tea1", "text/html", html.encode())


def page(look="boxes", head="", **parts):
    return source(shop_page("tea1", look, **parts).replace("<body>", f"{head}<body>"))


def template_of(look, **parts):
    return learn_template(
        [extract(source(html)) for html in shop(look=look, **parts).values()], 12, NO_TEMPLATE
    )


def frames_of(old, new, template):
    return differing_frames(parse_html(*old[:3]), parse_html(*new[:3]), WHOLE_PAGE, template)


@pytest.mark.parametrize("look", LOOKS)
def test_frames_give_the_edits_and_exports_of_the_whole_pages(look):
    chance, template, compared = random.Random(look), template_of(look), 0

    def some_parts(count):
        return {name: chance.choice(CHOICES[name]) for name in chance.sample(list(CHOICES), count)}

    for _ in range(150):
        parts = some_parts(chance.randrange(3))
        old, new = page(look, **parts), page(look, **parts | some_parts(chance.randrange(1, 3)))
        if not (frames := frames_of(old, new, template)):
            continue
        compared += 1
        edits = edits_between(Document.unpacked(frames.old), Document.unpacked(frames.new), template)
        assert edits.content or edits == edits_between(extract(old), extract(new), template)
        assert frames.are_exported_alike == (read_markdown(old, template) == read_markdown(new, template))
    assert compared > 10


@pytest.mark.parametrize("side", CHOICES["side"])
def test_markdown_leaves_out_the_frame_that_the_document_has(side):
    template, given = template_of("boxes"), page(side=f"<p>Sidebar</p>{side}")
    is_content = "Sidebar" in template.text_of(extract(given))
    assert ("Sidebar" in read_markdown(given, template).markdown) == is_content


def test_a_longer_date_keeps_the_template_but_a_long_notice_widens_it():
    def relearned(footer):
        sample = [extract(source(html)) for html in shop(footer=footer).values()]
        return learn_template(sample, 12, template_of("boxes")).fingerprint

    assert relearned("© Kettle, built on 30 September") == template_of("boxes").fingerprint
    assert relearned("© Kettle. " + "We close in June. " * 10) != template_of("boxes").fingerprint


def test_the_order_of_places_is_not_in_the_fingerprint():
    template = template_of("boxes")
    assert Template(places=dict(reversed(template.places.items()))).fingerprint == template.fingerprint


@pytest.mark.parametrize(
    ("places", "old", "new"),
    [
        # The footer has moved, and parts two words.
        (["footer"], "<footer>3 May</footer>Tea pot", "Tea <footer>4 May</footer>pot"),
        # The note loses its number, and so becomes content.
        (
            ["div:1", "div:last", "footer"],
            "<div>3 May</div><div>Note</div><p>Tea",
            "<footer>4 May</footer><div>Note</div><p>Tea",
        ),
        # A page that has nothing but frame is all content.
        (
            ["div:1", "div:last > nav"],
            "<div>3 May</div><div><nav>Menu</nav></div>",
            "<div>4 May</div><div><nav>Menu</nav></div>",
        ),
    ],
)
def test_frames_do_not_hide_what_a_place_does_to_the_content(places, old, new):
    template = Template(places={f"body > {place}": Limits(300, False, False) for place in places})
    old, new = source(old), source(new)
    assert template.text_of(extract(old)) != template.text_of(extract(new))
    assert frames_of(old, new, template) is None


def test_a_place_within_a_menu_is_left_out_of_markdown():
    places = {f"body > {place}": Limits(300, False, False) for place in ("div:1", "div:last > ul > li:1")}
    given = source("<div>Kettle</div><div><ul><li><a href=/>Home</a><li><a href=/tea>Tea</a></ul></div>")
    assert read_markdown(given, Template(places=places), with_links=False).markdown.strip() == "- Tea"


def test_a_huge_body_is_not_read_beside_another():
    old, new = page(head=f"<script>{' ' * (5 << 20)}</script>"), page()
    for one, other in ((old, new), (new, old)):
        assert read_first(other, Earlier(one, template_of("boxes")), False, "crawlproj").packed
