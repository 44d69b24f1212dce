import random

import pytest

from crawlproj.corpus.search_terms import Query, terms_of
from crawlproj.corpus.search_text import excerpt_of, plain_pieces


@pytest.mark.parametrize(
    "alike",
    [
        "café CAFE cafe\u0301 Cafés ｃａｆｅ",
        "index indexes",
        "query queries",
        "cookie cookies",
        "cache caches",
        "class classes",
        "status statuses",
        "Straße STRASSE",
        "Łódź lodz",
        "C++ ｃ＋＋",
        "ガ ｶﾞ カ\u3099",
        "hy\xadphen hyphen",
    ],
)
def test_forms_of_a_word_are_one_term(alike):
    terms = terms_of(alike)
    assert (len(terms), len(set(terms))) == (len(alike.split()), 1)


def test_different_words_stay_apart():
    assert len(set(terms_of("C C++ C# is i us use カ ガ काम कम"))) == 11


def test_words_that_are_written_as_one_are_a_phrase():
    assert Query.read('os.path.join, 3.11 "a b" 東京 "c d').phrases == [
        ("os", "path", "join"),
        ("3", "11"),
        ("a", "b"),
        ("東", "京"),
        ("c",),
        ("d",),
    ]


def test_markdown_becomes_plain_text():
    markdown = (
        "## Own heading\n\n> **Note**\n> 1. un*believ*able `a*b` 2<sup>31</sup> \\_x &lt;p> 2 * 3 | 4\n\n"
        "| a | b\\|c |\n| --- | --- |\n| ![logo](l.png) | d |\n\n```python\n# x = **y\n```"
    )
    assert plain_pieces(markdown) == ["Note unbelievable a*b 2 31 _x <p> 2 * 3 | 4 a b|c logo d # x = **y"]


def test_an_excerpt_is_short_and_marks_the_words_wherever_they_stand():
    chance = random.Random(1)
    for _ in range(200):
        words = chance.choices(["lorem", "ip", "x" * 70, "東京", "(a)"], k=chance.randrange(150))
        words.insert(chance.randint(0, len(words)), "Green Teas")
        excerpt = excerpt_of(" ".join(words), Query.read('"green tea"').phrases)
        assert [text for text, is_marked in excerpt.pieces() if is_marked] == ["Green Teas"]
        assert len(excerpt.text) <= 202
