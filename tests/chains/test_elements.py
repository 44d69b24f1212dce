"""Each element alone, without the engine."""

import json

import pytest

from crawlproj.chain import (
    Chain,
    Element,
    FileOutput,
    If,
    InputError,
    Print,
    Record,
    RegexParser,
    Select,
    Value,
    outputs,
    parse_chain,
)
from crawlproj.chain.empty_ends import why_ends_are_empty
from crawlproj.chain.values import Source

LIST = "<ul><li id=a><b>One</b>\n <i>1</i></li><li id=b><b> Two </b></li></ul>"


@pytest.mark.parametrize(
    ("element", "given", "expected"),
    [
        (RegexParser(r"\d+"), "1 22", ["1", "22"]),
        (RegexParser(r"<(\w)>"), "<a><b>", ["a", "b"]),
        (RegexParser(r"(?P<n>\d)(x)?", r"$$${n}$2\1 $0"), "7", [r"$7\1 7"]),
        (Select(css="b::text"), LIST, ["One", "Two"]),
        (Select(css="i"), LIST, ["<i>1</i>"]),
        (Select(css="::text"), "12", ["12"]),
        (Select(css="b"), "", []),
        (Select(xpath="//li[re:test(@id, 'a') and (not(q))]/@id"), LIST, ["a"]),
        (Select(xpath="//li/@id"), LIST, ["a", "b"]),
        (Select(css="loc::text"), Value('<set xmlns="urn:x"><loc>u</loc></set>', is_xml=True), ["u"]),
        (Chain(Select(css="li"), Select(xpath="//b/text()")), LIST, ["One", "Two"]),
        (Chain(Select(css="li"), Select(xpath="@id")), LIST, ["a", "b"]),
        (Record(all="li", none="q"), LIST, [{"all": "One 1", "none": None}]),
        (
            Record(each="li", id="::attr(id)", n="i::text"),
            LIST,
            [{"id": "a", "n": "1"}, {"id": "b", "n": None}],
        ),
    ],
)
def test_extraction(element, given, expected):
    assert outputs(element, given) == expected


@pytest.mark.parametrize("element", [If(css="b"), If(re="<b>"), Chain(If(css="b"))])
def test_if_has_two_ports(element):
    assert outputs(element, "<b>x</b>", "y") == ["<b>x</b>"]
    assert outputs(element, "<b>x</b>", "y", port="false") == ["y"]


def test_each_value_is_one_harmless_line(capsys):
    record = {"a": "ö\n\x9b\x7f\u2028"}
    outputs(Print(), "a\nb\x1b[2J\u2028", record, {"b": "ö"})
    text, escaped, plain = capsys.readouterr().out.splitlines()
    assert text == r"a\nb\x1b[2J\u2028"
    assert escaped.isprintable()
    assert json.loads(escaped) == record
    assert plain == '{"b": "ö"}'


class Whole(Element):
    def process(self, value):
        return int(value.text)


@pytest.mark.parametrize(
    ("earlier", "inputs", "files"),
    [
        ("old\n", ["1", "x"], {"out": "old\n", "out.partial": "1\n"}),
        ("old\n", ["x"], {"out": "old\n"}),
        (None, ["x", "1"], {"out": "1\n"}),
    ],
)
def test_a_failure_spares_an_earlier_file(tmp_path, earlier, inputs, files):
    if earlier:
        (tmp_path / "out").write_text(earlier)
    with pytest.raises(InputError, match="Whole failed: ValueError"):
        outputs(Chain(Whole(), FileOutput(tmp_path / "out")), *inputs)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == files


SOURCE = Source("http://h/a?cursor=1&q=x+y", "http://h/base/", record={"id": 7})
LINKS = Value("<a href='x#top'>X</a><a>none</a><a href=mailto:a@h> </a><img src=/i data-big=b>", SOURCE)
API = Value('{"items": [{"n": 0, "to": "x"}, null, {"n": [1]}], "next": "a+b=", "more": false}', SOURCE)


@pytest.mark.parametrize(
    ("chain", "given", "expected"),
    [
        ("Select css=a::url", LINKS, ["http://h/base/x#top", "mailto:a@h"]),
        ("Select css=img::attr(data-big)::url", LINKS, ["http://h/base/b"]),
        ("Record each=img to=::url at=::page", LINKS, [{"id": 7, "to": "http://h/i", "at": SOURCE.url}]),
        ("Record id=q all=a::all no=q::url::all", LINKS, [{"id": 7, "all": ["X", "none"], "no": []}]),
        ("Select jmespath=items[].n", API, [0, [1]]),
        ("Select jmespath=missing", API, []),
        ("Select jmespath=next::param(cursor)", API, ["http://h/a?cursor=a%2Bb%3D&q=x+y"]),
        ("Select jmespath=items[0].n::param(p)", API, [SOURCE.url + "&p=0"]),
        ("Select jmespath=more&&next::param(cursor)", API, []),
        (
            "Record jmespath=items id=n to=to::url",
            API,
            [{"id": 0, "to": "http://h/base/x"}, {"id": [1], "to": None}],
        ),
        ("Select jmespath=items ! If jmespath=n ! Select jmespath=to", API, ["x"]),
        ("Select jmespath=items::next(cursor)", API, ["http://h/a?cursor=2&q=x+y"]),
        ("Select jmespath=more::next(page)", API, []),
        ("Select css=a::next(page)", LINKS, [SOURCE.url + "&page=2"]),
        ("If jmespath=more", API, []),
        ("Select css=script ! Select jmespath=a", '<script>{"a": "<b>"}</script>', ["<b>"]),
    ],
)
def test_json_links_and_lists(chain, given, expected):
    assert outputs(parse_chain(chain), given) == expected


@pytest.mark.parametrize(
    ("element", "given", "cause"),
    [
        (Select(jmespath="a"), "<p>", "not JSON"),
        (Select(jmespath="length(a)"), "{}", "not null"),
        (RegexParser("(a+)+$"), "a" * 60 + "!", "took too long"),
        (Select(xpath="//p[re:test(., '(a+)+$')]"), "<p>" + "a" * 60 + "!", "took too long"),
    ],
)
def test_an_input_that_a_query_cannot_read_fails(element, given, cause):
    with pytest.raises(InputError, match=cause):
        outputs(element, given)


@pytest.mark.parametrize(
    ("name", "options", "inputs", "written"),
    [
        ("a.CSV", {}, [{"a": "=ö,"}, {"b": [1], "a": None}], 'a,b\n"\'=ö,",\n,[1]\n'),
        ("a.csv", {}, ["1,2"], "1,2\n"),
        ("a", {"format": "csv"}, ["1,2"], 'value\n"1,2"\n'),
        ("a.json", {}, [{"a": 1}, "\ud800"], '[\n{"a": 1},\n"\\ud800"\n]\n'),
        ("a.json", {"format": "lines"}, [{"a": 1}], '{"a": 1}\n'),
        ("a.json", {"allow_empty": True}, [], "[\n]\n"),
        ("a.txt", {}, [], "earlier"),
        ("a.csv", {}, [{"a": None, "b": []}], "earlier"),
    ],
)
def test_what_a_file_holds(tmp_path, name, options, inputs, written):
    (tmp_path / name).write_text("earlier")
    outputs(FileOutput(tmp_path / name, **options), *inputs)
    assert (tmp_path / name).read_text() == written


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        ("Select css=li ! Retry ( Select css=q ! Select css=b ) ! Print", ["Select css=q matched nothing"]),
        ("If css=q ! ( Select css=b ! Print )", ["If css=q sent nothing to true"]),
        ("Select name=s css=li ! Print s. ! Select css=q ! s.", []),
    ],
)
def test_the_element_that_left_an_end_empty_is_found(text, causes):
    outputs(chain := parse_chain(text), LIST)
    assert why_ends_are_empty(chain) == causes
