import random
import re
import shlex

import pytest

from crawlproj.chain import outputs, parse_chain
from crawlproj.chain.words import ChainError

START = "GetPage name=page url=http://127.0.0.1/"
PAGE = "<a id='x y' href=1>one</a><a href=22>two</a>"


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        (r"RegexParser re=\d+", ["1", "22"]),
        (r'(RegexParser re="=(\d+)" output="\"$1\"")', ['"1"', '"22"']),
        ("Retry(Dispatcher workers=2 (Select css=a::attr(href)))", ["1", "22"]),
        ("Select xpath=//a[@href='22']/text()", ["two"]),
        ("""Select css="a[id='x y']::text" """, ["one"]),
        (shlex.join(["Select", "css=a[id='x y']::text"]), ["one"]),
        ("Record name=a", [{"name": "one"}]),
        ("Record name=r n=a r. ! RegexParser re=o..", ["one"]),
        ("Select css=a ! If name=i re=one i.false ! Select css=::text", ["two"]),
        ("Select css=a::text ! Retry name=r ( If re=one ) r.false", ["two"]),
        ("Select css=a::text ! later. ( name=later RegexParser re=^. )", ["o", "t"]),
        ("crawlproj.chain.Select css=a::text", ["one", "two"]),
    ],
)
def test_spellings(chain, expected):
    assert outputs(parse_chain(chain), PAGE) == expected


def test_an_argument_is_taken_as_it_is():
    assert outputs(parse_chain("(", "RegexParser", "re='x y", "output=! $0)", ")"), PAGE) == ["! 'x y)"]


@pytest.mark.parametrize(
    ("rest", "marked", "message"),
    [
        ("! Selcet css=p", "Selcet", "did you mean Select?"),
        ("! Select ccs=p", "ccs=p", "did you mean css?"),
        ("! Select", "Select", "either css= or xpath="),
        ("! Select css=a css=b", "css=b", "given twice"),
        ("! Select css=a[", "css=a[", "not a CSS selector"),
        ("! Select css=a::txt", "css=a::txt", "not a CSS selector"),
        ("! Select xpath=//a[", "xpath=//a[", "not an XPath"),
        ("! Select xpath=//a[has(.)]", "xpath=//a[has(.)]", "no function has"),
        ("! Record a=p b=>", "b=>", "not a CSS selector"),
        ("! Select jmespath=a[", "jmespath=a[", "not a JMESPath"),
        ("! If jmespath=lenght(a)", "jmespath=lenght(a)", "did you mean length?"),
        ("! Record jmespath=a b=.c", "b=.c", "not a JMESPath"),
        ("! Record jmespath=a each=p b=c", "Record", "either each= or jmespath="),
        ("! Select css=a::all", "css=a::all", "fields of a Record"),
        ("! Record a=p::page", "a=p::page", "stands alone"),
        ("! FileOutput filename=a format=xls", "format=xls", "csv, json or lines"),
        ("! RegexParser", "RegexParser", "needs re="),
        ("! RegexParser re=(", "re=(", "not a regular expression"),
        ("! RegexParser re=(a) output=$9", "output=$9", "no group 9"),
        ("! If name=i re=a i.flase ! Print", "i.flase", "did you mean false?"),
        ("! Select css=a ! pgae.", "pgae.", "did you mean page?"),
        ("! Select css=a ! page.true", "page.true", "no input port"),
        ("! Print name=page", "Print", "two elements"),
        ("! ( Select css=a ! page. )", "page.", "another bin"),
        ("! Retry times=x ( Print )", "times=x", "whole number"),
        ("! Dispatcher workers=0 ( Print )", "workers=0", "1 to"),
        ("! Retry ! Print", "Retry", "parentheses"),
        ("! ( Print", "(", "never closed"),
        ("! ( )", "(", "empty"),
        ("! Print )", ")", "closes no bin"),
        ("! Select css='a ! Print", "css='a ! Print", "never closed"),
        ("! " + "( " * 5000, "(", "nested"),
        ("!", "!", "must follow"),
        ("Print", "Print", "is a ! missing?"),
        ("! Print ! Print", "Print", "no output"),
        ("! GetPage url=file:///x", "url=file:///x", "not an http"),
        ("! GetPage max_age=soon", "max_age=soon", "duration"),
        ("! FileOutput filename=a page. ! FileOutput filename=./a", "FileOutput", "write this file"),
        ("! no_such.Thing", "no_such.Thing", "cannot import"),
        ("! crawlproj.chain.Prnt", "crawlproj.chain.Prnt", "did you mean Print?"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_chain_is_refused_at_its_place(rest, marked, message):
    with pytest.raises(ChainError) as refusal:
        parse_chain(f"{START} {rest}", is_whole=True)
    line, marks = refusal.value.marked_place
    assert message in str(refusal.value)
    assert line[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize(
    "chain", ["GetPage ! Print", "GetPage ulr=http://me:secret@h/", "http://me:secret@h/"]
)
def test_a_chain_needs_a_start_and_shows_no_password(chain):
    with pytest.raises(ChainError) as refusal:
        parse_chain(chain, is_whole=True)
    assert "secret" not in f"{refusal.value}{refusal.value.marked_place}"


def marked_place_of(chain):
    """The two lines under a chain's refusal, or None if it is accepted."""
    try:
        parse_chain(chain, is_whole=True)
    except ChainError as refusal:
        return refusal.marked_place
    return None


def test_any_words_make_a_chain_or_a_marked_refusal():
    words = [
        START,
        "! GetPage",
        "! If re=a",
        "! Retry (",
        "Print",
        "name=x",
        "x.",
        "x.false",
        "page.",
        *"!!()'\"=.\\\0",
    ]
    chance = random.Random(1)
    chains = [chance.choice([" ", ""]).join([f"{START} ", *chance.choices(words, k=4)]) for _ in range(2000)]
    places = list(filter(None, map(marked_place_of, chains)))
    assert 0 < len(places) < len(chains)
    for line, marks in places:
        assert re.fullmatch(r" +\^+", marks)
        assert line.isprintable()
        before, marked, after = (
            line[: marks.index("^")],
            line[marks.index("^") : len(marks)],
            line[len(marks) :],
        )
        assert before.endswith(" "), (line, marks)
        # An empty word, such as '', has its mark under the space that follows it.
        assert not marked.strip() or after[:1] in ("", " "), (line, marks)
        assert len(marks) <= len(line) or marks.count("^") == 1, (line, marks)
