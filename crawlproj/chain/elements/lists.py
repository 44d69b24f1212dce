"""The element `ReadUrls`, which begins a chain with a list of URLs."""

from collections.abc import Iterator
from pathlib import Path

from crawlproj.chain.element import Element, file_option
from crawlproj.chain.values import Failure, InputError, Source, Value
from crawlproj.common.urls import origin_of
from crawlproj.sites.url_lists import read_url_list


class ReadUrls(Element):
    """Gives each URL of a list, or of a CSV with a URL column. `filename=-` reads standard input."""

    def __init__(self, filename: str | Path) -> None:
        self._path = Path("/dev/stdin") if filename == "-" else file_option(filename)

    def open(self) -> None:
        self._list = read_url_list(self._path)

    def start(self) -> Iterator[Value | Failure]:
        for complaint in self._list.complaints:
            yield Failure(self.label, str(self._path), complaint, None)
        for address in self._list.addresses:
            # The user gave it, so it is trusted. Its password travels beside it, where nothing prints it.
            logins = {origin_of(address.url): address.login} if address.login else {}
            yield Value(address.url, Source(address.url, address.url, is_private=True, logins=logins))

    def process(self, value: Value) -> None:
        raise InputError("it begins a chain, and takes no input")
