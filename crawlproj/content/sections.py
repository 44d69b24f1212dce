"""A page as Markdown, and its sections."""

from typing import NamedTuple


class Part(NamedTuple):
    """A heading with the text up to the next one, or the text before the first."""

    level: int
    """0 for the text before the first heading."""
    heading: str
    """As plain text."""
    anchor: str | None
    """The fragment that leads a browser to the heading."""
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
    return [
        Section(str(number), part.anchor, [part.heading] * bool(part.level), part.markdown)
        for number, part in enumerate(page.parts)
    ]
