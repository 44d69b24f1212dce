"""What is learned as a site's template, and where an edit is found."""

import random
import re

import pytest

from crawlproj.changes.edits import edits_between
from crawlproj.content.document import Source
from crawlproj.content.extraction import extract
from crawlproj.content.markdown import read_markdown
from crawlproj.content.offers import is_offer
from crawlproj.content.template import NO_TEMPLATE
from crawlproj.content.template_learning import learn_template
from tests.support.shop import LOOKS, NAMES, content_of, shop, shop_page


def source(html):
    return Source("http://site.test/", "text/html", html.encode())


def learned(pages):
    return learn_template([extract(source(html)) for html in pages], len(pages), NO_TEMPLATE)


def text(html, template=NO_TEMPLATE):
    return template.text_of(extract(source(html)))


@pytest.mark.parametrize("look", LOOKS)
def test_the_frame_is_left_out_and_repeated_lines_of_the_content_stay(look):
    template, page = learned(shop(look=look).values()), shop_page("unseen", look)
    assert text(page, template) == text(content_of("unseen"))
    assert (
        read_markdown(source(page), template).markdown
        == read_markdown(source(content_of("unseen")), NO_TEMPLATE).markdown
    )


@pytest.mark.parametrize("look", ["boxes", "landmarks", "unnamed"])
@pytest.mark.parametrize(
    "side", ["In stock", "€ 4.50", "<div class=price>On request</div>", "From the {} valley"]
)
def test_an_offer_or_a_fact_beside_the_text_is_content(look, side):
    places = iter(re.findall(r"\w{6}", content_of("valleys")))
    pages = [shop_page(name, look, side=side.format(next(places))) for name in NAMES]
    assert text(side.partition("{")[0]) in text(pages[0], learned(pages))


def test_each_of_several_layouts_is_learned():
    pages = [shop_page(f"{look}{name}", look) for look in ("boxes", "landmarks") for name in NAMES[:6]]
    template = learned(pages)
    assert not any("Ring us" in text(page, template) for page in pages)


def test_too_few_pages_teach_nothing():
    assert learned(shop(NAMES[:4]).values()).places == {}


def test_content_in_a_place_of_the_template_is_content():
    page = shop_page("tea1", side=content_of("other"))
    assert "All about other" in text(page, learned(shop().values()))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("look", LOOKS)
def test_a_random_edit_is_found_and_in_the_content_is_the_pages_own(look, seed):
    chance, template, page = random.Random(seed), learned(shop(look=look).values()), shop_page("tea3", look)
    words = list(re.finditer(r"\w+(?=[^<>]*(?:<|$))", page))
    start = page.index(content_of("tea3"))
    for word in chance.sample(words[:12] + words[-18:], 10):
        other = chance.choice(["", "other", f"{word[0]} too", f"<s>{word[0]}</s>", f"{word[0]}<p>Note</p>"])
        edited = page[: word.start()] + other + page[word.end() :]
        edits = edits_between(extract(source(page)), extract(source(edited)), template)
        assert edits.content or edits.frame, edited
        if start <= word.start() < start + len(content_of("tea3")):
            assert edits.content, edited


def test_an_excerpt_is_cut_around_the_difference():
    paragraph = "<p>" + "leaf " * 200 + "costs {} euros " + "leaf " * 200
    (edit,), _ = edits_between(
        *(extract(source(paragraph.format(price))) for price in (4.5, 4.9)), NO_TEMPLATE
    )
    assert re.fullmatch(r"…(leaf ){1,8}costs \[-4.5-\]\{\+4.9\+\} euros( leaf){1,8}…", edit.excerpt)


def test_links_that_close_every_article_are_content():
    pages = [
        shop_page(name, "landmarks", content_of(name) + "<div><a href=/black>Black teas</a></div>")
        for name in NAMES
    ]
    assert text(pages[0], learned(pages)).endswith("Black teas")


@pytest.mark.parametrize("look", ["boxes", "unnamed"])
@pytest.mark.parametrize(
    "side",
    [
        "<p>Date: {number} March 2027<p>Room 10{number}",
        "<p>{number}21 Kč",
        "<img src=/photos/{name}.jpg>",
        "<a href=/files/{name}.pdf>Download</a>",
        "<button>Add to cart</button>",
        "<div class=card-footer>${number}.00</div>",
        "<div class=food-menu><p>{word} soup<p>{word} pie</div><p>{word}",
        "<div class=comments>No comments yet</div>",
        "".join(f"<a href=/{{name}}/{at}><h3>{{word}} {at}</h3></a>" for at in range(5)),
    ],
)
def test_a_pages_own_figures_images_files_and_lists_are_content(look, side):
    words = re.findall(r"\w{6}", content_of("valleys"))
    sides = {name: side.format(name=name, number=at + 1, word=words[at]) for at, name in enumerate(NAMES)}
    template = learned([shop_page(name, look, side=each) for name, each in sides.items()])
    before, after = (extract(source(shop_page("tea3", look, side=each))) for each in (sides["tea3"], "-"))
    assert edits_between(before, after, template).content


@pytest.mark.parametrize(
    "body",
    [
        "<div class=col-lg-8>{content}</div><div class=col-lg-4><a href=/{number}>Post {number}</a></div>",
        "<div class=container><nav>Home</nav></div><div class=container>{content}</div>"
        "<div class=container>Generated in 0.{number} s</div>",
        "<div class=promo>Free shipping over $50. Ends in 12:{number}</div><main>{content}</main>",
        "<main>{content}</main><aside><ul><li><a href=/{number}>Kettle</a> ${number}.00</ul></aside>",
    ],
)
def test_a_frame_that_differs_between_pages_is_still_frame(body):
    pages = [body.format(content=content_of(name), number=10 + at) for at, name in enumerate(NAMES)]
    assert text(pages[0], learned(pages)) == text(content_of(NAMES[0]))


@pytest.mark.parametrize("text", ["199 SEK", "PLN 199", "12EUR", "4,50 €", "Rs. 40"])
def test_a_price_in_any_known_currency_is_an_offer(text):
    assert is_offer(text)
    assert not is_offer("6ft")
