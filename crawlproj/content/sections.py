"""A page as Markdown, and its sections."""

from collections import Counter
from typing import NamedTuple

from crawlproj.content.splitting import pieces_of


class Part(NamedTuple):
    """A heading with the text up to the next one, or the text before the first."""

    level: int
    """0 for the text before the first heading."""
    heading: str
    """As plain text."""
    anchor: str | None
    """The id that leads a browser to the heading. It is not percent-encoded."""
    markdown: str


class MarkdownPage(NamedTuple):
    """What an export holds of a page."""

    title: str
    description: str | None
    language: str | None
    parts: list[Part]

    @property
    def markdown(self) -> str:
        return "\n\n".join(part.markdown for part in self.parts) + "\n" * bool(self.parts)


class Section(NamedTuple):
    """A part of a page, or a piece of a long one."""

    key: str
    """It is unique within the page, and outlives edits."""
    anchor: str | None
    headings: list[str]
    """Its own heading, after those that it stands under."""
    markdown: str


def sections_of(page: MarkdownPage, size: int) -> list[Section]:
    """A page's sections, each of at most `size` characters where it can be split."""
    sections: list[Section] = []
    path: list[Part] = []
    seen = Counter[str]()
    unnamed = {part.heading for part in page.parts if not _has_named_anchor(part)}
    for part, following in zip(page.parts, [*page.parts[1:], None], strict=False):
        path = [each for each in path if each.level < part.level] + [part] * bool(part.level)
        if part.level and "\n" not in part.markdown and following and following.level > part.level:
            continue
        headings = [each.heading for each in path]
        # Of headings that repeat, as in a changelog, the plain anchor goes to whichever comes first. The top
        # heading is left out of a path, as it often names a version.
        is_named = part.heading not in unnamed
        name = f"#{part.anchor}" if is_named else "/".join(headings[1:] or headings)
        name = _numbered(name, seen)
        for mark, markdown in pieces_of(part.markdown, size):
            key = _numbered(f"{name}@{mark}", seen) if mark else name
            sections.append(Section(key, part.anchor, headings, markdown))
    return sections


def _has_named_anchor(part: Part) -> bool:
    """Generators number the anchors that they make up, as in "id3" and "fixed-1", so these move."""
    return bool(part.anchor and not part.anchor[-1].isdigit())


def _numbered(name: str, seen: Counter[str]) -> str:
    """The name, with its occurrence if it is taken."""
    key = name
    while seen[key]:
        seen[name] += 1
        key = f"{name}~{seen[name]}"
    seen[key] = 1
    return key
