"""Pages as Markdown, and their sections."""

import random
import re
from html import escape

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from crawlproj.content.document import Source
from crawlproj.content.extraction import extract
from crawlproj.content.filters import ContentFilter
from crawlproj.content.markdown import read_markdown
from crawlproj.content.sections import sections_of
from crawlproj.content.template import NO_TEMPLATE, Limits, Template
from tests.support.history import pdf

URL = "http://site.test/"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TABS = "**Linux**\n\napt\n\n**Mac**\n\nbrew"
CODE = "```\nif a:\n  2\n```"


def read(body, content_type="text/html; charset=utf-8", template=NO_TEMPLATE, with_links=True, **options):
    body = body.encode() if isinstance(body, str) else body
    return read_markdown(Source(URL, content_type, body, ContentFilter(**options)), template, with_links)


CONVERSIONS = [
    (
        "<div><input type=radio><label for=tab-a title=Linux>&#xf17c;</label>"
        "<input type=radio><label for=tab-b>Mac</label><section>apt</section><section>brew</section></div>",
        TABS,
    ),
    (
        "<button role=tab aria-controls=a>Linux</button><button role=tab aria-controls=b>Mac</button>"
        "<div id=a role=tabpanel>apt</div><div id=b role=tabpanel hidden>brew</div>",
        TABS,
    ),
    (
        "<div><ul><li role=tab>Linux<li role=tab>Mac</ul></div>"
        "<div><div role=tabpanel>apt</div><div role=tabpanel hidden>brew</div></div>",
        TABS,
    ),
    (
        "<ul><li><a data-toggle=tab href=#a>Linux</a><li><a data-toggle=tab href=#b>Mac</a></ul>"
        "<div class=tab-content><div class=tab-pane id=a>apt</div><div class=tab-pane id=b>brew</div></div>",
        TABS,
    ),
    (
        "<div class=tabbed-labels><label>Linux</label><label>Mac</label></div>"
        "<div><div class=tabbed-block>apt</div><div class=tabbed-block>brew</div></div>",
        TABS,
    ),
    ("<div class=sd-tab-set><label>Linux</label><div>apt</div><label>Mac</label><div>brew</div></div>", TABS),
    (
        "<pre><span class=linenos>1</span>if a:\n<span class=linenos>2</span>  2<button>Copy</button></pre>",
        CODE,
    ),
    (
        "<pre><span style='user-select:none'>1</span>if a:\n<span class='line line-number'>  2</span></pre>",
        CODE,
    ),
    ("<table><tr><td data-line-number=1><td>if a:<tr><td data-line-number=2><td>  2</table>", CODE),
    (
        "<table><tr><th colspan=2>a.py<tr><td><pre>1\n2</pre><td><pre>if a:\n  2</pre></table>",
        f"a.py\n\n{CODE}",
    ),
    ("<pre><div>a</div><div></div><div>```</div></pre>", "````\na\n\n```\n````"),
    ("<p>2<sup>31</sup> H<sub>2</sub>O", "2<sup>31</sup> H<sub>2</sub>O"),
    ("<code><a href=x>f(a[, b])</a></code>", f"[`f(a[, b])`]({URL}x)"),
    ("<a href='x(1)#a b'><div>a]</div><p>more</p></a>", f"[a\\]]({URL}x\\(1\\)#a%20b)\n\nmore"),
    ("<div class=note><h3 class=title>Note</h3><p>Hot</div>", "> **Note**\n>\n> Hot"),
    ("<div class='admonition warning'><p>Hot</div>", "> **Warning**\n>\n> Hot"),
    ("<h2>A<a href=#a>¶</a><span class=mw-editsection>[edit]</span></h2><button>Copy</button>", "## A"),
    ("<dl><dt class=sig>f(<em>*a</em>)<a href=#f>¶</a><dd><p>Pours.</dl>", "**`f(*a)`**\n\nPours."),
    (
        "<ol start=9><li>a<ul><li>b</ul><li><p>c<pre>d</pre></ol>",
        "9. a\n   - b\n10. c\n\n    ```\n    d\n    ```",
    ),
    (
        "<table><tr><th>A<th>B<tr><td rowspan=2>x|y<td><p>1<p>2<tr><td>3</table>",
        "| A | B |\n| --- | --- |\n| x\\|y | 1<br>2 |\n| x\\|y | 3 |",
    ),
    ("<table><tr><th>A<th>B<tr><td>x<td><pre>y</pre></table>", "**A**\n\nx\n\n**B**\n\n```\ny\n```"),
    ("<p>1. a_b _c_ 2 * 3<br># d", "1\\. a_b \\_c\\_ 2 * 3  \n\\# d"),
    ("<math><msup><mn>2</mn> <mn>31</mn></msup><mo>-</mo><mfrac><mn>1</mn><mn>2</mn></mfrac>", "2^31-1/2"),
    ("<math><mn>2</mn><mfrac><mn>1</mn><mrow><mi>a</mi><mo>+</mo><mi>b</mi></mrow></mfrac>", "2(1/(a+b))"),
    ("<code><span>2<sup>31</sup></span></code> <code><b>a<sub>i+1</sub></b></code>", "`2^31` `a_(i+1)`"),
    ("<pre>2<sup>31</sup></pre>", "```\n2^31\n```"),
    (r"<span class='math nohighlight'>\(a_{i} * b^*\)</span>", "$`a_{i} * b^*`$"),
    (r"<div class=arithmatex>\[a \\ &lt;b>\]</div>", "```math\na \\\\ <b>\n```"),
    (
        "<table><tr><th>A<th>B<tr><td colspan=2>yes<tr><td><svg role=img aria-label=Yes></svg>"
        "<td><input type=checkbox checked><tr><td><i title=No></i><td><table><tr><td>1<td>2</table></table>",
        "| A | B |\n| --- | --- |\n| yes | yes |\n| Yes | [x] |\n| No | 1; 2 |",
    ),
    ("<a href=/law#s>§</a> 5<a href=/#s>¶</a>", f"[§]({URL}law#s) 5"),
    ("<ol reversed><li>b<li>a</ol>", "- 2\\. b\n- 1\\. a"),
    ("<ol><li value=5>e<li>f</ol>", "5. e\n6. f"),
    ("<ol type=a><li>x<li type=I value=14>y</ol>", "- a. x\n- XIV. y"),
    ("<b>Note:</b>text<p><b>Note:</b> text", "<strong>Note:</strong>text\n\n**Note:** text"),
    ("<ruby>漢<rp>(<rt>kan<rp>)</rp>字<rt>ji</ruby>", "漢字(kanji)"),
    ("<div class=info><div class=header>Bob</div>Tea</div>", "Bob\n\nTea"),
    (
        "<div class=admonition><p class=title><code>f</code> <a href=y>y</a><p>x</div>",
        f"> **`f` [y]({URL}y)**\n>\n> x",
    ),
]


@pytest.mark.parametrize(("html", "markdown"), CONVERSIONS)
def test_markup_keeps_its_meaning(html, markdown):
    assert read(html).markdown == markdown + "\n"


@pytest.mark.parametrize(
    ("html", "language"),
    [
        ("<div class=highlight-python3><div class=highlight><pre>a", "python"),
        ("<div class=highlight-default><pre>>>> a", "pycon"),
        ("<div class=highlight-default><pre><span class=kn>import</span> a", "python"),
        ("<div class=highlight-default><pre>make all", ""),
        ("<div class=highlight-text><pre>a", ""),
        ("<div class='highlight highlight-source-js'><pre>a", "js"),
        ("<div class='mw-highlight mw-highlight-lang-php'><pre>a", "php"),
        ("<pre><code class='hljs language-c++'>a", "c++"),
        ("<pre class='sourceCode haskell'>a", "haskell"),
        ("<pre data-language=rust>a", "rust"),
        ("<pre data-language='a`b'>a", ""),
        ("<body class=language-en><div class=lang-en><pre>a", ""),
    ],
)
def test_code_has_its_language(html, language):
    assert read(html).markdown.partition("\n")[0] == f"```{language}"


def test_streamed_parts_replace_their_fallbacks():
    html = (
        "<main><!--$?--><template id=B:0></template>Loading<!--$-->still<!--/$-->…<!--/$--><p>end</main>"
        "<div hidden id=S:1><h1>Tea</h1><template id=P:2></template></div><div hidden id=S:2><p>hot</div>"
        '<script>$RS("S:2","P:2");$RC("B:0","S:1")</script>'
    )
    assert read(html, select="main").markdown == "# Tea\n\nhot\n\nend\n"
    assert extract(Source(URL, "text/html", html.encode())).blocks == ["Tea", "hot", "end"]


def test_a_page_gives_its_metadata_and_anchors():
    page = read(
        "<html lang=de><meta property=og:description content='A  b'>Intro<h1 id=a>A <code>x</code></h1>"
        "<section id=b><span id=old></span><div><h2>B</h2></div><p>b<h3>None</h3></section>"
        "<h2>C<a href=#%C3%A7>#</a></h2><ul><li><h2>In a list</h2></ul><h2><a name=d></a>D</h2>"
    )
    assert (page.description, page.language) == ("A b", "de")
    assert [part[:3] for part in page.parts] == [
        (0, "", None),
        (1, "A x", "a"),
        (2, "B", "b"),
        (3, "None", None),
        (2, "C", "ç"),
        (2, "D", "d"),
    ]
    assert [section.headings for section in sections_of(page, 99)] == [
        [],
        ["A x", "B"],
        ["A x", "B", "None"],
        ["A x", "C"],
        ["A x", "D"],
    ]


def test_links_can_be_left_out():
    assert read("<a href=x>go</a> <img src=y alt=pot>", with_links=False).markdown == "go pot\n"


def test_a_frame_element_that_holds_too_much_is_content():
    template = Template(9, {"body > div.page > div.side:last": Limits(5, has_h1=False, has_offer=False)})
    html = "<div class=page><div class=side>Tea</div><div class=side>{}</div></div>"
    assert read(html.format("Menu"), template=template).markdown == "Tea\n"
    assert read(html.format("A long text"), template=template).markdown == "Tea\n\nA long text\n"


def test_other_formats_are_prose_where_they_can_be():
    drawing = "Tea) Tj /F 6 Tf 0 -14 Td (Steep it for four) Tj 0 -7 Td (minutes, 17 times."
    page = read(pdf(drawing, title="Guide"), "application/pdf", ignore_text=r", \d+ times")
    assert (page.title, page.markdown) == ("Guide", "# Tea\n\nSteep it for four minutes.\n")
    text = "---\na: b\n---\nTea\n===\n[go](x)<script>run()</script>\n"
    assert read(text, "text/markdown").markdown == f"# Tea\n\n[go]({URL}x)\n"
    assert read("<b>\nhot\n\na    b\n", "text/plain").markdown == "&lt;b>  \nhot\n\n```\na    b\n```\n"
    assert read('{"a": 1}', "application/json").markdown == '```json\n{"a": 1}\n```\n'


def test_any_text_stays_text():
    chance = random.Random(1)
    marks = [*"`*_[]()!\\#-+>|~&:= a\ufdd0\x1b", "<u>", "1.", "&lt;", "](x)", "```"]
    tags = ["span", "span", "code", "a href=ok", "p", "li", "h2", "br", "blockquote", "pre"]
    for _ in range(1000):
        texts = ["".join(chance.choices(marks, k=chance.randint(1, 4))) for _ in range(5)]
        chosen = zip(chance.choices(tags, k=5), texts, strict=True)
        html = "".join(f"<{tag}>{escape(text)}</{tag.split()[0]}>" for tag, text in chosen)
        shown = LexborHTMLParser(PARSER.render(read(html).markdown)).body.text()
        assert re.sub(r"[\s\ufdd0]", "", shown) == re.sub(r"[ \ufdd0\x1b]", "", "".join(texts)), html


def random_blocks(chance):
    numbers = iter(range(10**6))

    def sentences(most):
        lengths = (chance.randint(3, 8) for _ in range(chance.randint(1, most)))
        return " ".join(" ".join(f"w{next(numbers)}" for _ in range(length)) + " old." for length in lengths)

    def several(pattern, most):
        return "".join(pattern.format(sentences(most)) for _ in range(chance.randint(1, 12)))

    kinds = [
        lambda: f"<p>{sentences(3)}",
        lambda: f"<p>{sentences(30)}",
        lambda: f"<h2>Same</h2><p>{sentences(1)}",
        lambda: "<pre>" + several("{}\n\n- x\n", 1) + "</pre>",
        lambda: f"<ul>{several('<li>{}<pre>x</pre>', 9)}</ul>",
        lambda: f"<blockquote>{several('<p>{}', 2)}</blockquote>",
        lambda: f"<table><tr><th>A<th>B{several('<tr><td>a<td>{}', 2)}</table>",
    ]
    return [chance.choice(kinds)() for _ in range(25)]


@pytest.mark.parametrize("seed", range(15))
def test_sections_lose_nothing_keep_their_size_and_outlive_edits(seed):
    chance = random.Random(seed)
    html, size = "".join(random_blocks(chance)), chance.randint(200, 900)
    page = read(html)
    sections = sections_of(page, size)
    assert len({section.key for section in sections}) == len(sections)
    assert re.findall(r"w\d+", " ".join(each.markdown for each in sections)) == re.findall(r"w\d+", html)
    code = [token.content for token in PARSER.parse(page.markdown) if token.type == "fence"]
    parsed = [token for each in sections for token in PARSER.parse(each.markdown)]
    assert [token.content for token in parsed if token.type == "fence"] == code
    assert not any("|" in token.content for token in parsed)
    assert all(len(each.markdown) <= size or each.markdown.endswith("```") for each in sections)
    at = chance.choice([found.start() for found in re.finditer("old", html)])
    edited = sections_of(read(f"{html[:at]}new{html[at + 3 :]}"), size)
    assert [old.key == new.key for old, new in zip(sections, edited, strict=True) if old != new] == [True]


def test_any_edit_of_a_paragraph_changes_one_section_and_appending_shifts_nothing():
    paragraphs = [f"<p>word{number} {'tea ' * 80}" for number in range(40)]
    before = sections_of(read("".join(paragraphs)), 2000)
    for at, paragraph in enumerate(paragraphs):
        for edited in (paragraph.replace("<p>", "<p>New "), "<p>All is new. Yes."):
            after = sections_of(read("".join([*paragraphs[:at], edited, *paragraphs[at + 1 :]])), 2000)
            assert [old.key == new.key for old, new in zip(before, after, strict=True) if old != new] == [
                True
            ]
    assert sections_of(read("".join(paragraphs * 2)), 2000)[: len(before)] == before


@pytest.mark.parametrize(
    ("html", "start"),
    [("<div class='admonition danger'>", "> **Danger**\n>\n> Hot"), ("<ol start=3><li>", "3. Hot")],
)
def test_each_piece_keeps_its_marks_and_label(html, start):
    sections = sections_of(read(html + f"<p>{'Hot tea. ' * 30}" * 3), 200)
    assert len(sections) > 3
    assert all(each.markdown.startswith(start) and len(each.markdown) <= 200 for each in sections)


def test_a_repeated_heading_keeps_its_key_in_a_new_release():
    def keyed(*versions):
        anchors = zip(versions, ("fixed", "fixed-1", "fixed-2"), strict=False)
        html = "".join(f"<h2>{each}</h2><h3 id={anchor}>Fixed</h3>bug {each}" for each, anchor in anchors)
        return {(each.key, each.markdown) for each in sections_of(read(f"<h1>Log</h1>{html}"), 99)}

    assert keyed(2, 1) < keyed(3, 2, 1)


@pytest.mark.parametrize("around", ["<p>{}", "<pre>{}</pre>"])
def test_an_exponent_counts_in_comparison(around):
    texts = ("231", "2<sup>31</sup>", "2<sub>31</sub>", "2<sup>3</sup>1")
    documents = [extract(Source(URL, "text/html", around.format(text).encode())) for text in texts]
    assert len({NO_TEMPLATE.text_of(document) for document in documents}) == len(texts)
