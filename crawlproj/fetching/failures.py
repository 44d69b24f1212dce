"""Why a request got no response, in words for the user."""

from collections.abc import Iterator

from scrapy.exceptions import (
    CannotResolveHostError,
    DownloadConnectionRefusedError,
    DownloadTimeoutError,
    IgnoreRequest,
    ResponseDataLossError,
)

from crawlproj.common.text import cause_of
from crawlproj.fetching.meta import MetaKey
from crawlproj.store.visits import Block

CUT_OFF = "the body was cut off or damaged"

_CAUSES = {
    CannotResolveHostError: "the host name does not resolve",
    DownloadConnectionRefusedError: "the connection was refused",
    DownloadTimeoutError: "it timed out",
    ResponseDataLossError: CUT_OFF,
}


class RequestBlocked(IgnoreRequest):
    """A request that we chose not to send. Without a `block`, its host is down or asked us to wait."""

    def __init__(self, host: str, cause: str, block: Block | None = None) -> None:
        super().__init__(f"{host} {cause}")
        self.host = host
        self.block = block


BLOCKED = MetaKey[RequestBlocked]("crawl_blocked")
"""The exception that the first middleware raises in place of the download."""


def describe(error: BaseException) -> str:
    """One line on why a download failed."""
    if isinstance(error, IgnoreRequest) and str(error):
        return str(error)
    for kind, words in _CAUSES.items():
        if isinstance(error, kind):
            return words
    *_, root = _causes(error)
    text = cause_of(root)
    if "certificate" in text.lower() or "VerificationError" in text:
        return "its TLS certificate is not trusted, has expired or names another host"
    if "SSL routines" in text:
        # So OpenSSL words an answer in plain HTTP.
        is_plain = "wrong version number" in text
        return "it does not speak TLS, so try http://" if is_plain else f"TLS failed: {_tls_reason(text)}"
    return text


def _tls_reason(text: str) -> str:
    """The last words of a list such as `[('SSL routines', '', 'unexpected eof while reading')]`."""
    return text.rpartition(", ")[2].strip("'\")]")


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Scrapy wraps Twisted's errors, which wrap lists of failures."""
    yield error
    reasons = getattr(error, "reasons", None)
    if inner := (reasons[0].value if reasons else error.__cause__):
        yield from _causes(inner)
