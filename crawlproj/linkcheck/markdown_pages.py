"""A Markdown file as the HTML page that GitHub shows, with the source line of each link."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from html import escape

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from crawlproj.common.text import decode, with_plain_line_ends
from crawlproj.content.fragments import heading_ids
from crawlproj.content.html import parse_html
from crawlproj.linkcheck.folders import kept_above
from crawlproj.linkcheck.locating import LINE, with_lines

MARKDOWN_PAGE_TYPE = "text/html; charset=utf-8"

_Rule = Callable[[StateInline, bool], bool]
_RULES_THAT_LINK = ("link", "image", "autolink", "linkify", "html_inline")
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?![ \t]*\n)(?:.*\n)*?(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
# CommonMark would take the first word of a footnote for a link's address.
_FOOTNOTE = re.compile(r"^([ >]*\[\^[^\]\s]+\]):", re.M)
# GitHub shows these tags as text. One that is left open would hide the rest of the page.
_FILTERED_TAG = re.compile(r"<(?=/?(?:title|textarea|style|xmp|noembed|noframes|script|plaintext)\b)", re.I)
_LINK_UPWARD = re.compile(r"""(\s(?:href|src)=["']?)((?:\./)?\.\.[^\s"'<>]*)""", re.I)
_BARE_WWW = re.compile(r"(?<![^\s(])www\.[^\s<]+")
_TAG_WITHOUT_LINKS = re.compile(r"<(/?)(?:a|code|pre|kbd)[\s>]", re.I)


def markdown_page(body: bytes, name: str | None = None) -> bytes:
    """With the file's `name`, its links may lead above the root, as on GitHub and in an editor."""
    text = with_plain_line_ends(decode(body, "text/plain")[1])
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    parser = _parser()
    tokens = parser.parse(_FOOTNOTE.sub(r"\1\\:", text))
    for block in tokens:
        _mark_lines(block)
        _add_www_links(block)
    html = "<body>" + _FILTERED_TAG.sub("&lt;", parser.renderer.render(tokens, parser.options, {}))
    if name:
        html = _LINK_UPWARD.sub(lambda link: link[1] + kept_above(name, link[2]), html)
    anchors = "".join(f'<a id="{escape(each)}"></a>' for each in _anchors(html))
    return (anchors + html).encode(errors="replace")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Keeps `file:` links, to report them. No browser is shown the page."""
        return True


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("gfm-like")
    # It would make a link of `README.md`. The inline rule takes only URLs with a scheme.
    parser.core.ruler.disable("linkify")
    for name in _RULES_THAT_LINK:
        parser.inline.ruler.at(name, _noting_offsets(getattr(rules_inline, name)))
    return parser


def _noting_offsets(rule: _Rule) -> _Rule:
    """The parser keeps the lines of blocks, but not where in a block a link is."""

    def noting(state: StateInline, silent: bool) -> bool:
        offset, count = state.pos, len(state.tokens)
        has_matched = rule(state, silent)
        for token in state.tokens[count:] if has_matched else ():
            token.meta.setdefault("offset", offset)
        return has_matched

    return noting


def _mark_lines(block: Token) -> None:
    line, counted_to = (block.map[0] if block.map else 0) + 1, 0
    if block.type == "html_block":
        block.content = with_lines(block.content, line)
    for token in block.children or ():
        if token.type in ("link_open", "image", "html_inline"):
            line += block.content.count("\n", counted_to, token.meta["offset"])
            counted_to = token.meta["offset"]
            if token.type == "html_inline":
                token.content = with_lines(token.content, line)
            else:
                token.attrs[LINE] = line


def _add_www_links(block: Token) -> None:
    """GitHub links a bare `www.` address. The added link is empty, so that a heading keeps its text."""
    if not block.children or "www." not in block.content:
        return
    line, counted_to, links = (block.map[0] if block.map else 0) + 1, 0, []
    for address in _www_addresses(block.children):
        if (offset := block.content.find(address, counted_to)) >= 0:
            line, counted_to = line + block.content.count("\n", counted_to, offset), offset + 1
        links.append(f'<a {LINE}={line} href="http://{escape(address)}"></a>')
    block.children.append(Token("html_inline", "", 0, content="".join(links)))


def _www_addresses(tokens: list[Token]) -> Iterator[str]:
    linkify, is_plain = _parser().linkify, True
    for token in tokens:
        if token.type in ("link_open", "link_close"):
            is_plain = token.type == "link_close"
        elif token.type == "html_inline" and (tag := _TAG_WITHOUT_LINKS.match(token.content)):
            is_plain = bool(tag[1])
        elif token.type == "text" and is_plain:
            for word in _BARE_WWW.findall(token.content):
                # The library knows where an address ends, and the sentence goes on.
                if linkify and (found := linkify.match_at_start(f"http://{word}")):
                    yield found.raw.removeprefix("http://")


def _anchors(html: str) -> list[str]:
    """The headings' ids. A link may leave out the prefix that GitHub gives them."""
    tree = parse_html("", MARKDOWN_PAGE_TYPE, html.encode(errors="replace")).tree
    names = heading_ids([each.text() for each in tree.css("h1, h2, h3, h4, h5, h6")])
    return [f"user-content-{name}" for name in names]
