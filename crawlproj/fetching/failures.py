"""Why a request came to nothing, in the user's words."""

from collections.abc import Iterator

from scrapy.exceptions import (
    CannotResolveHostError,
    DownloadConnectionRefusedError,
    DownloadTimeoutError,
    IgnoreRequest,
    ResponseDataLossError,
)
from scrapy.http import Response

from crawlproj.common.http import Outcome, outcome_of
from crawlproj.common.text import cause_of
from crawlproj.store.visits import Block

CUT_OFF = "the body was cut off or damaged"

_CAUSES = {
    CannotResolveHostError: "the host name does not resolve",
    DownloadConnectionRefusedError: "the connection was refused",
    DownloadTimeoutError: "it timed out",
    ResponseDataLossError: CUT_OFF,
}


class RequestBlocked(IgnoreRequest):
    """We chose not to ask. Without a `block`, the host is down or has asked us to wait."""

    def __init__(self, host: str, cause: str, block: Block | None = None) -> None:
        super().__init__(f"{host} {cause}")
        self.host = host
        self.block = block


def describe(error: BaseException) -> str:
    if isinstance(error, IgnoreRequest) and str(error):
        return str(error)
    for kind, words in _CAUSES.items():
        if isinstance(error, kind):
            return words
    *_, root = _causes(error)
    text = cause_of(root)
    if "certificate" in text.lower() or "VerificationError" in text:
        return "its TLS certificate is not trusted, has expired or names another host"
    return text


def why_not_a_page(response: Response) -> str | None:
    """Why an answer is no whole page."""
    if outcome_of(response.status) is not Outcome.PAGE:
        return f"it answers {response.status}"
    if "download_stopped" in response.flags:
        return "it is larger than DOWNLOAD_MAXSIZE"
    return CUT_OFF if "dataloss" in response.flags else None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Scrapy wraps Twisted's errors, which wrap lists of failures."""
    yield error
    reasons = getattr(error, "reasons", None)
    if inner := (reasons[0].value if reasons else error.__cause__):
        yield from _causes(inner)
