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
)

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
