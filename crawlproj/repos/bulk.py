"""Gets a long list of repositories, several at once."""

from collections import defaultdict
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from crawlproj.common.text import printable
from crawlproj.common.urls import Address
from crawlproj.repos.cache import RepoCache
from crawlproj.repos.errors import RepoError
from crawlproj.repos.remotes import parse_remote, shown_url
from crawlproj.sites.url_lists import read_url_list

Result = tuple[str, Path | RepoError]


def listed_urls(path: Path) -> tuple[list[str], list[str]]:
    """The URLs, and a complaint for each bad line."""
    found = read_url_list(path, _as_typed)
    return [address.url for address in found.addresses], [
        f"Skipped in {path}, {each}" for each in found.complaints
    ]


def get_all(cache: RepoCache, urls: list[str], jobs: int) -> Generator[Result, None, None]:
    """Yields each URL's path or error when it is ready. One thread takes all spellings of a repository."""
    spellings = defaultdict(list)
    for url in urls:
        spellings[_key_of(url)].append(url)
    with ThreadPoolExecutor(jobs) as threads:
        try:
            for done in as_completed(threads.submit(_get_each, cache, each) for each in spellings.values()):
                yield from done.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            cache.stop()


def _get_each(cache: RepoCache, urls: list[str]) -> list[Result]:
    results: dict[str, Path | RepoError] = {}
    for url in dict.fromkeys(urls):
        try:
            with cache.use(url) as path:
                results[url] = path if path == cache.disk.path_of(_key_of(url)) else _in_other_hands(url)
        except RepoError as error:
            results[url] = error
    return [(url, results[url]) for url in urls]


def _in_other_hands(url: str) -> RepoError:
    """The error for a private work tree, which would be gone by the time that its path is printed."""
    return RepoError(
        printable(f"cannot get {shown_url(url)}: a program has changed its clone, and still uses it")
    )


def _key_of(url: str) -> str:
    try:
        return parse_remote(url).key
    except ValueError:
        return url


def _as_typed(text: str) -> Address:
    parse_remote(text)
    return Address(text)
