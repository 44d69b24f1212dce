"""What a page says about itself: its title, description and language."""

from crawlproj.content.html import ParsedHtml
from crawlproj.content.markdown_text import without_controls


def title_of(page: ParsedHtml) -> str:
    title = page.tree.css_first("title:not(svg *)")
    return " ".join(title.text().split()) if title else ""


def description_of(page: ParsedHtml) -> str | None:
    named = _meta_contents(page)
    return in_one_line(named.get("description")) or in_one_line(named.get("og:description"))


def language_of(page: ParsedHtml) -> str | None:
    attributes = page.tree.root.attributes if page.tree.root else {}
    return in_one_line(attributes.get("lang") or attributes.get("xml:lang"))


def in_one_line(text: str | None) -> str | None:
    return without_controls(" ".join((text or "").split())) or None


def _meta_contents(page: ParsedHtml) -> dict[str, str | None]:
    metas = (node.attributes for tag, node in reversed(page.referring_elements) if tag == "meta")
    return {(each.get("name") or each.get("property") or "").lower(): each.get("content") for each in metas}
