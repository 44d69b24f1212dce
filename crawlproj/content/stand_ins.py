"""Tells a page from what a server sends in its place: a bot challenge, a login form, or an error page."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from crawlproj.common.text import short_hash
from crawlproj.common.urls import path_and_query
from crawlproj.content.blocks import text_of, unlinked_text_of, words_of
from crawlproj.content.document import Document, Source
from crawlproj.content.extraction import extract
from crawlproj.content.filters import WHOLE_PAGE
from crawlproj.content.html import ParsedHtml
from crawlproj.content.template import Template

SHORT = 300
"""A page with more words than this in its content is no stand-in."""
_SHORT_ERROR_PAGE = 100
_SHORT_CHALLENGE = 120
_SMALL_BODY = 8000
_HEADINGS = 4
_LINKS_OF_A_CHALLENGE = 6
_FEW_WORDS = 8
_WORDS_OF_A_REAL_PAGE = 30
_KEPT_BY_AN_EDIT = 0.3

# Ordinary pages load some of these vendors' scripts too, so only the challenge's own parts are listed.
# Each starts with plain text in lower case, which is found many times faster than one pattern for all.
_CHALLENGE_PARTS = [
    re.compile(pattern)
    for pattern in (
        rb"iframe[^>]*/_incapsula_resource\?(?!swjiylwa)",
        rb"""src=["']?/_incapsula_resource\?(?!swjiylwa)""",
        rb"incapsula incident",
        rb"_cf_chl_opt",
        rb"cf-browser-verification",
        rb"captcha-delivery\.com",
        rb"""id=["']?px-captcha""",
        rb"sucuri_cloudproxy_js",
        rb"window\.gokuprops",
        rb"anubis_challenge",
        rb"/\.well-known/(?:ddos-guard|sgcaptcha)/",
        rb"sec-if-cpt-container",
        rb"bm-verify=",
        rb"<title>\s*(?:just a moment\.\.\.|attention required!|pardon our interruption"
        rb"|vercel security checkpoint|ddos-guard|checking your browser|client challenge)",
    )
]
PASSWORD_FIELD = re.compile(rb"<input\b[^<>]*\btype=[\"']?password", re.I)
_THING = r"(?:page|file|article|post|product|item|content|resource|document|url|topic)"
_NOT_FOUND = re.compile(
    rf"""(?:(?:http\ )?(?:error\ )?404(?:\ error)?\ ?)?(?:(?:we['’]re\ )?sorry,?\ (?:but\ )?|oops,?\ )?
    (?:(?:(?:the|this|that)\ )?(?:requested\ )?{_THING}\ (?:you(?:['’]re)?\ (?:\w+\ ){{1,3}})?(?:was\ |is\ )?
        (?:not\ found|(?:could\ ?n[o'’]t|can\ ?(?:no|['’])t)\ be\ found
        |does\ ?n[o'’]t\ exist|no\ longer\ exists)
      | (?:not|nothing)\ found | no\ such\ {_THING}
      | we\ (?:could\ ?n[o'’]t|can\ ?(?:no|['’])t)\ find\ (?:the|this|that)\ {_THING}(?:\ you.*)?
      | (?:seite\ )?nicht\ gefunden | page\ (?:introuvable|non\ trouvée) | página\ (?:no|não)\ encontrada
      | pagina\ (?:niet\ gevonden|non\ trovata) | страница\ не\ найдена | ページが見つかりません | 页面不存在)
    (?:\ ?\(?404\)?)? | (?:http\ )?(?:error\ )?404(?:\ error)?""",
    re.I | re.X,
)
_NOT_FOUND_HINTS = (
    *("not found", "nothing found", "be found", "t exist", "longer exists", "no such", "t find th", "404"),
    *(
        "gefunden",
        "introuvable",
        "non tro",
        "encontrada",
        "gevonden",
        "найдена",
        "見つかりません",
        "不存在",
    ),
)
_ABOUT_NOT_FOUND = re.compile(r"404|not.?found|no.?such|not.?exist", re.I)
_TITLE_PARTS = re.compile(r"\s[|·•»–—-]\s")
_EXCLAMATION = re.compile(r"(?:wh)?o+ps|sorry|uh.?oh|error|fehler|erreur", re.I)
_SENTENCE_END = re.compile(r"\s*(?:[|·•:!»–—]|\.(?:\s|$)|\s-\s)\s*")
_OUTAGE = re.compile(
    r"mainten|wartung|unavailable|back (?:soon|shortly)|right back|try again|temporarily|\berror\b|went wrong"
    r"|(?:log|sign) ?in|denied|suspended|for sale|parked|coming soon|under construction|it works",
    re.I,
)
_REQUEST_ID = re.compile(r"\b(?=[\w.:-]*\d)\w[\w.:-]{6,}\w|\b\d\d?:\d\d\b")
_LOGIN_ADDRESS = re.compile(
    r"(?:[/:=]|/wp-)(?:user|service)?(?:log[_-]?[io]n|sign[_-]?in|authorize|anmelden)(?:\.\w+)?/?(?:[?&]|$)",
    re.I,
)


class Impression(NamedTuple):
    """What a body says, as far as it takes to tell a stand-in."""

    title: str
    words: list[str]
    """Of its content."""
    text_hash: str
    """Of its content, and the same for one stand-in at any address and time."""
    page_hash: str
    """The same for all of its text."""
    is_challenge: bool
    says_not_found: bool
    has_login_form: bool
    address_words: list[str]

    def replaces(self, old: "Impression") -> bool:
        """Whether it is short, and keeps next to nothing of the old page."""
        before = set(old.words)
        return len(self.words) <= SHORT and len(before & set(self.words)) < _KEPT_BY_AN_EDIT * len(before)

    def likeness(self, old: "Impression") -> str:
        """A hash that one outage page has on every page, though it may keep their headings and count down."""
        if not _OUTAGE.search(" ".join(self.words)):
            return self.text_hash
        kept = next(
            (at for at, pair in enumerate(zip(self.words, old.words, strict=False)) if pair[0] != pair[1]), 0
        )
        words = (word for word in self.words[kept:] if word.isalpha() and word not in self.address_words)
        return short_hash(" ".join(words))

    def may_be_an_outage(self, old: "Impression") -> bool:
        """Whether it would be suspicious even as the only page that was replaced."""
        has_shrunk = len(old.words) >= max(_WORDS_OF_A_REAL_PAGE, 2 * len(self.words))
        return has_shrunk or bool(_OUTAGE.search(" ".join(self.words)))


def may_be_a_stand_in(page: ParsedHtml, body: bytes, title: str, links: list[str]) -> bool:
    """A quick test, which nearly all real pages fail. A closer look costs several times as much."""
    headings = [title, *(node.text() for node in page.tree.css("h1, h2")[:_HEADINGS])]
    text = " ".join(headings) + (page.tree.body.text() if page.tree.body and len(body) < _SMALL_BODY else "")
    lowered = text.lower()
    has_hint = any(hint in lowered for hint in _NOT_FOUND_HINTS)
    return has_hint or (len(links) <= _LINKS_OF_A_CHALLENGE and has_a_challenge(body))


def has_a_challenge(body: bytes) -> bool:
    lowered = body.lower()
    return any(part.search(lowered) for part in _CHALLENGE_PARTS)


def is_short(document: Document) -> bool:
    """Whether its content may be short, once the template is taken away."""
    words = 0
    for block in document.blocks or ():
        if (words := words + len(unlinked_text_of(block).split())) > 3 * SHORT:
            return False
    return True


def leads_to_login(url: str, target: str, *, is_temporary: bool) -> bool:
    """Whether a redirect sends a page's visitor to log in."""
    if _LOGIN_ADDRESS.search(url) or not _LOGIN_ADDRESS.search(target):
        return False
    return is_temporary or path_and_query(url) in unquote(target.partition("?")[2])


def impressions_of(
    sources: list[Source], template: Template, first_packed: bytes | None = None
) -> tuple[list[Impression], bytes]:
    """The impressions of whole bodies, and the last one's document. The first may have been read."""
    documents = [
        Document.unpacked(first_packed)
        if first_packed and not at
        else extract(source._replace(filter=WHOLE_PAGE))
        for at, source in enumerate(sources)
    ]
    return [_impression_of(*each, template) for each in zip(sources, documents, strict=True)], documents[
        -1
    ].packed()


def _impression_of(source: Source, document: Document, template: Template) -> Impression:
    blocks = document.blocks or []
    content = [blocks[at] for at in template.divide(document).content]
    text = " ".join(map(text_of, content))
    own_words = sum(len(unlinked_text_of(block).split()) for block in content)
    h1s = [blocks[each.first] for each in document.elements if each.tag == "h1" and each.blocks]
    headlines = [*_TITLE_PARTS.split(document.title), *map(text_of, h1s + content[:1])]
    # Below a heading, "Nothing found" may be about a list on the page.
    sentences = [each for block in content[:2] for each in _SENTENCE_END.split(text_of(block))]
    headlines += [each for each in sentences if "page" in each.lower()]
    return Impression(
        document.title,
        re.findall(r"\w+", text.lower()),
        _hash_of(" ".join(map(words_of, content)) if own_words < _FEW_WORDS else text, source.url),
        _hash_of(" ".join(map(text_of, blocks)), source.url),
        own_words <= _SHORT_CHALLENGE and has_a_challenge(source.body),
        own_words <= _SHORT_ERROR_PAGE and _says_not_found(headlines, source.url),
        bool(PASSWORD_FIELD.search(source.body)),
        re.findall(r"\w+", unquote(path_and_query(source.url)).lower())
        if path_and_query(source.url) in text
        else [],
    )


def _says_not_found(headlines: list[str], url: str) -> bool:
    """Whether a headline says that and nothing else. A page whose address names the error is about it."""
    for line in headlines:
        sentences = [each for each in _SENTENCE_END.split(line) if each and not _EXCLAMATION.fullmatch(each)]
        if sentences and _NOT_FOUND.fullmatch(sentences[0]):
            return not _ABOUT_NOT_FOUND.search(path_and_query(url))
    return False


def _hash_of(text: str, url: str) -> str:
    # In a text of a few words, an address or a number may be all that it has to say.
    if len(text.split()) >= _FEW_WORDS:
        for echo in (url, path_and_query(url), unquote(path_and_query(url))):
            # Each address is another pattern to compile, and few pages hold their own.
            if echo in text:
                text = re.sub(rf"(?<![\w/]){re.escape(echo)}(?![\w/])", "", text)
        text = _REQUEST_ID.sub("", text)
    return short_hash(text)
