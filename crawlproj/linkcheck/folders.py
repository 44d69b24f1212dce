"""A folder of files as a static host would serve it: the URL of each file, and the file of each URL."""

import os
import posixpath
import secrets
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from crawlproj.common.urls import origin_of, path_and_query

HTML_ENDINGS = (".html", ".htm", ".xhtml")
MARKDOWN_ENDINGS = (".md", ".markdown")
PAGE_ENDINGS = HTML_ENDINGS + MARKDOWN_ENDINGS
ENDINGS_WITH_LINKS = (*PAGE_ENDINGS, ".css")
LEADS_OUT = "a symbolic link that leads out of the folder, and is not followed"
NO_INDEX = "a folder without an index.html"

_ABOVE = "it leads above the root folder, and is not followed; --root-dir sets the root"
# A URL cannot climb above its root, so such a path is kept behind a sign that no file's name has.
_MARK_OF_ABOVE = "\0"
_INDEXES = ("index.html", "index.htm", "index.md", "README.md")
_SKIPPED = frozenset({".git", ".hg", ".svn", ".tox", ".nox", "node_modules", "__pycache__"})
_MARKS_OF_A_TOOLS_FOLDER = frozenset({"pyvenv.cfg", "CACHEDIR.TAG"})
_UNESCAPED = "/!$&'()*+,=:@"


class Refusal(NamedTuple):
    """Why a URL gives no file."""

    status: HTTPStatus
    cause: str


_NO_SUCH_FILE = Refusal(HTTPStatus.NOT_FOUND, "no such file")


@dataclass(eq=False)
class Folder:
    """A folder whose files are served under a host of its own, which exists nowhere and is never shown.

    A file's *name* is its path from the root.
    """

    root: Path
    """Without symbolic links."""
    label: str
    """What the output calls the root."""
    base_url: str | None = None
    """Where it is published. It ends in a slash."""
    is_rendered: bool = False
    """Then an index is served at its folder's URL, where an app's router expects it."""
    checked: set[str] = field(default_factory=set)
    """The names of the files whose links are checked."""
    unread: dict[str, str] = field(default_factory=dict)
    """Those that could not be read, and why."""
    _listings: dict[str, frozenset[str]] = field(default_factory=dict)
    _found: dict[str, str | Refusal] = field(default_factory=dict)
    _host: str = field(default_factory=lambda: f"f{secrets.token_hex(4)}.invalid")

    @property
    def origin(self) -> str:
        return f"{(self.base_url or 'https').partition(':')[0]}://{self._host}"

    @property
    def prefix(self) -> str:
        """The URL of the root."""
        return self.origin + (path_and_query(self.base_url) if self.base_url else "/")

    def holds(self, url: str) -> bool:
        return url.startswith(self.prefix) or _address_of(url) + "/" == self.prefix

    def url_of(self, name: str) -> str:
        if self.is_rendered and name.rpartition("/")[2] == _INDEXES[0]:
            name = name.removesuffix(_INDEXES[0])
        return self.prefix + quote(os.fsencode(name), safe=_UNESCAPED)

    def asked_for(self, url: str) -> str:
        """The URL to ask for a link: the folder's for its published address, and the real one above that."""
        if not self.base_url:
            return url
        if url.startswith(self.base_url) or _address_of(url) + "/" == self.base_url:
            return self.origin + path_and_query(url)
        return self.published(url) if url.startswith(f"{self.origin}/") and not self.holds(url) else url

    def published(self, url: str) -> str:
        assert self.base_url
        return origin_of(self.base_url) + path_and_query(url)

    def shown(self, name: str) -> str:
        """A file's path as the user would type it."""
        path = name if self.label == "." and name else f"{self.label.removesuffix('/')}/{name}"
        return os.fsencode(path).decode(errors="backslashreplace")

    def shown_url(self, url: str) -> str:
        """One of the folder's URLs as it is published, or else as a path."""
        if self.base_url:
            return self.published(url)
        return self.shown(_decoded(url.removeprefix(self.prefix)).removeprefix(_MARK_OF_ABOVE))

    def find(self, url: str) -> str | Refusal:
        """The name of the file that a URL gives."""
        if url not in self._found:
            try:
                self._found[url] = self._find(url)
            except PermissionError as error:
                self._found[url] = Refusal(HTTPStatus.FORBIDDEN, error.strerror or "")
        return self._found[url]

    def _find(self, url: str) -> str | Refusal:
        if not self.holds(url):
            return _NO_SUCH_FILE
        path = _address_of(url)[len(self.prefix) :]
        steps = [_decoded(step) for step in path.split("/") if step]
        if steps and steps[0].startswith(f"{_MARK_OF_ABOVE}.."):
            return Refusal(HTTPStatus.FORBIDDEN, _ABOVE)
        is_file_meant = bool(path) and not path.endswith("/")
        found = self._walk(steps)
        if isinstance(found, str) and (self.root / found).is_file():
            return found if is_file_meant else _NO_SUCH_FILE
        if is_file_meant and (clean := self._file_at([*steps[:-1], f"{steps[-1]}.html"])):
            return clean
        if isinstance(found, Refusal):
            return found
        if not (self.root / found).is_dir():
            return _NO_SUCH_FILE
        indexes = (self._file_at([*steps, index]) for index in _INDEXES)
        return next(filter(None, indexes), Refusal(HTTPStatus.NOT_FOUND, NO_INDEX))

    def files_below(self, top: str) -> Iterator[str]:
        """The names of the files that may hold links, in the root or a folder of it."""

        def note(error: OSError) -> None:
            self.unread[self.name_of(Path(error.filename))] = error.strerror or ""

        for parent, folders, files in os.walk(self.root / top, onerror=note):
            if Path(parent) != self.root / top and not _MARKS_OF_A_TOOLS_FOLDER.isdisjoint(files):
                folders.clear()
                continue
            folders[:] = [each for each in folders if each not in _SKIPPED]
            wanted = (each for each in files if each.lower().endswith(ENDINGS_WITH_LINKS))
            yield from (self.name_of(Path(parent, each)) for each in wanted)

    def name_of(self, path: Path) -> str:
        return "" if path == self.root else path.relative_to(self.root).as_posix()

    def _file_at(self, steps: list[str]) -> str | Refusal | None:
        found = self._walk(steps)
        if isinstance(found, Refusal):
            return found if found.status is HTTPStatus.FORBIDDEN else None
        return found if (self.root / found).is_file() else None

    def _walk(self, steps: list[str]) -> str | Refusal:
        """Takes only steps that a listing holds: `..` leads nowhere, and letter case counts on any disk."""
        name = ""
        for step in steps:
            try:
                entries = self._listing(name)
            except PermissionError:
                raise
            except OSError:
                return _NO_SUCH_FILE
            if step not in entries:
                return _missing(step, entries)
            name = f"{name}/{step}" if name else step
            path = f"{self.root}/{name}"
            if os.path.islink(path) and not Path(os.path.realpath(path)).is_relative_to(self.root):  # noqa: PTH114
                return Refusal(HTTPStatus.FORBIDDEN, LEADS_OUT)
        return name

    def _listing(self, name: str) -> frozenset[str]:
        if name not in self._listings:
            self._listings[name] = frozenset(path.name for path in (self.root / name).iterdir())
        return self._listings[name]


def path_above(name: str, reference: str) -> str | None:
    """The path from the root that a file's relative link leads to, if that is above the root."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), _decoded(_address_of(reference))))
    return path if f"{path}/".startswith("../") else None


def kept_above(name: str, reference: str) -> str:
    """A file's link, spelled so that it does not stop at the root if it climbs above it."""
    path = path_above(name, reference)
    return "/" + quote(os.fsencode(_MARK_OF_ABOVE + path), safe="") if path else reference


def is_markdown(name: str) -> bool:
    return name.lower().endswith(MARKDOWN_ENDINGS)


def is_page(name: str) -> bool:
    return name.lower().endswith(PAGE_ENDINGS)


def _missing(step: str, entries: frozenset[str]) -> Refusal:
    wanted = _folded(step)
    if alike := min((each for each in entries if _folded(each) == wanted), default=None):
        return _NO_SUCH_FILE._replace(cause=f"no such file, but there is {alike!r}")
    return _NO_SUCH_FILE


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


def _address_of(url: str) -> str:
    return url.partition("#")[0].partition("?")[0]


def _decoded(text: str) -> str:
    return os.fsdecode(unquote_to_bytes(text))
