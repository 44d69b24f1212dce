"""Words a message for the kind of service that gets it: mail, chat or a webhook."""

import json
import re
from typing import Any
from urllib.parse import quote

from crawlproj.common.text import one_line
from crawlproj.common.times import iso_time
from crawlproj.notify.outbox import Message
from crawlproj.notify.targets import is_for_chat, without_keys

_MAIL = re.compile(
    r"(?:mailtos?|azure|brevo|mailgun|o365|postmark|resend|sendgrid|sendpulse|ses|smtp2go|sparkpost)://", re.I
)
_LONGEST_FEED_TITLE = 60
# Mentions and disguised links, which chat services obey even in plain text.
_CHAT_MARKUP = re.compile(r"(?<![\w/])@(?=\w)|<(?=[@!#]|https?:)|\](?=\()")
_LINK = re.compile(r"""https?://[^\s<>"]+""")
_LINK_OR_MARKUP = re.compile(
    rf"(?P<link>{_LINK.pattern})|[\\*_~`\[\]<>|]|&(?=#?\w+;)|^[#+=-](?=[\s#=-]|$)", re.M
)
_MARKUP_IN_A_LINK = re.compile(r"[\\*`\[\]|]")


def title_and_lines(message: Message) -> tuple[str, list[str]]:
    """A message's title and body. The link comes first, where no cut reaches it."""
    title, lines = message.title, message.text.split("\n")
    if message.feed_title is not None:
        title = title or one_line(message.text, 80) or message.feed_title
        is_mail = _MAIL.match(message.target)
        paragraphs = lines if is_mail else [" ".join(lines)]
        lines = list(filter(None, [message.link, *paragraphs, f"({message.feed_title})"]))
        if is_mail:
            title = f"[{one_line(message.feed_title, _LONGEST_FEED_TITLE)}] {title}"
            lines = "\n\n".join(lines).split("\n")
    if is_for_chat(message.target):
        title, *lines = (_CHAT_MARKUP.sub("\\g<0>\u200b", text) for text in (title, *lines))
    return title, lines


def fields_of(message: Message) -> dict[str, Any]:
    """What a webhook gets beside the title and the text."""
    if message.feed_url is None:
        return dict(json.loads(message.fields or "{}"))
    return {
        "feed": without_keys(message.feed_url),
        "feed_title": without_keys(message.feed_title or ""),
        "link": message.link,
        "summary": message.text,
        "author": message.author,
        "categories": message.categories.split("\n") if message.categories else [],
        "enclosure": message.enclosure,
        "published": None if message.published is None else iso_time(message.published),
    }


def as_markdown(text: str) -> str:
    """Markdown that shows a text as it is. Links get no backslashes, which services take for their part."""

    def escaped(found: re.Match[str]) -> str:
        if found["link"]:
            return _MARKUP_IN_A_LINK.sub(lambda mark: quote(mark[0]), found["link"])
        return "\\" + found[0]

    return _LINK_OR_MARKUP.sub(escaped, text)


def with_plain_links(text: str) -> str:
    """The text without the entities that Apprise has put into its links."""
    return _LINK.sub(lambda link: link[0].replace("&amp;", "&"), text)
