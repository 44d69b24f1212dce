"""What a link check is asked to read: start URLs, and folders with the files to check in them."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from pathlib import Path

from crawlproj.common.text import without_password
from crawlproj.common.urls import Address, origin_of, parse_address, parse_page_address
from crawlproj.errors import IncompleteError, UsageError
from crawlproj.linkcheck.folders import ENDINGS_WITH_LINKS, LEADS_OUT, Folder, Refusal, is_markdown

_FOLDER_URL = re.compile(r"https?://\w+\.invalid/\S*")
_MEANT_AS_A_URL = re.compile(r"(?:localhost:\d+|[\w.-]+\.(?:com|org|net|io|dev))(?:/.*)?")


@dataclass
class Targets:
    """A check's start URLs and folders."""

    starts: list[Address] = field(default_factory=list)
    folders: list[Folder] = field(default_factory=list)
    leading_out: list[str] = field(default_factory=list)
    """The pages in the folders that are symbolic links to somewhere else."""

    @cached_property
    def _own_origins(self) -> re.Pattern[str]:
        """A pattern for the start of the targets' URLs. A site may redirect to `https` or `www.`."""
        origins = [origin_of(start.url) for start in self.starts] + [each.origin for each in self.folders]
        hosts = (re.escape(origin.partition("://")[2].removeprefix("www.")) for origin in origins)
        return re.compile(rf"https?://(?:www\.)?(?:{'|'.join(hosts)})/")

    def is_own(self, url: str) -> bool:
        return bool(self._own_origins.match(url))

    def folder_at(self, url: str) -> Folder | None:
        return self._folders_by_origin.get(url[: url.find("/", len("https://"))])

    @cached_property
    def _folders_by_origin(self) -> dict[str, Folder]:
        return {each.origin: each for each in self.folders}

    def asked_for(self, url: str, page: str) -> str:
        """The URL to ask for a page's link. A site that is a target itself is checked as it is."""
        if not self._published or (not self.folder_at(page) and self.is_own(page)):
            return url
        return self._published.asked_for(url)

    @cached_property
    def _published(self) -> Folder | None:
        return next((each for each in self.folders if each.base_url), None)

    def without_hosts(self, text: str) -> str:
        """A message with the folders' URLs as they are shown."""
        return _FOLDER_URL.sub(lambda found: self.shown(found[0]), text)

    def shown(self, url: str) -> str:
        folder = self.folder_at(url)
        return folder.shown_url(url) if folder else url


def base_url(text: str) -> str:
    """Raises ValueError."""
    address = parse_address(text)
    if address.login or "?" in address.url:
        raise ValueError("it is a folder's address, without a password or a query")
    return address.url.removesuffix("/") + "/"


def read_targets(typed: list[str], *, root: Path | None, base: str | None, is_rendered: bool) -> Targets:
    """Raises UsageError, or IncompleteError for a target that cannot be read."""
    targets = Targets([_start(each) for each in dict.fromkeys(typed) if "://" in each])
    paths = [_existing(each) for each in typed if "://" not in each]
    folders: dict[Path, Folder] = {}
    sites = {path for path in paths if path.is_dir() and (base or not _is_markdown_folder(path))}
    # Sites come first, and then what is higher up, as the others may belong to the root of either.
    for path in sorted(paths, key=lambda path: (path not in sites, _depth(path), path.is_file())):
        top = _root_for(path, root, [] if path in sites else list(folders))
        if top not in folders:
            folders[top] = Folder(top, _label(top, path), is_rendered=is_rendered)
        _add_files(targets, folders[top], path)
    targets.folders = list(folders.values())
    if base:
        _published_folder(targets.folders, paths).base_url = base
    return targets


def _start(text: str) -> Address:
    try:
        return parse_page_address(text)
    except ValueError as error:
        raise UsageError(f"bad target {without_password(text)}: {error}") from None


def _existing(text: str) -> Path:
    if not text:
        raise UsageError("a target is empty")
    try:
        Path(text).stat()
    except OSError as error:
        hint = " (a URL starts with https://)" if _MEANT_AS_A_URL.fullmatch(text) else ""
        raise IncompleteError(f"cannot read {without_password(text)}: {error.strerror}{hint}") from None
    if not (Path(text).is_dir() or (Path(text).is_file() and text.lower().endswith(ENDINGS_WITH_LINKS))):
        raise UsageError(f"{text} is neither a folder nor an HTML, Markdown or CSS file")
    return Path(text)


def _real(path: Path) -> Path:
    """A file that is a symbolic link keeps its place, from which its links start."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _depth(path: Path) -> int:
    """How far down a folder is, or the folder of a file."""
    return len(_real(path).parts) - (not path.is_dir())


def _is_markdown_folder(path: Path) -> bool:
    """Whether it is read in its repository, as `docs` is, and is no site with a root of its own."""
    return not (path / "index.html").exists() and any(map(is_markdown, Folder(path, "").files_below("")))


def _root_for(path: Path, given: Path | None, known: list[Path]) -> Path:
    """A known root, or else a folder itself, and a file's repository or the working directory."""
    real = _real(path)
    if given:
        if not (given.is_dir() and real.is_relative_to(given.resolve())):
            raise UsageError(f"{path} is not in the folder {given} that --root-dir names")
        return given.resolve()
    if path.is_dir():
        return next(filter(real.is_relative_to, known), real)
    repositories = (each for each in real.parents if os.path.lexists(each / ".git"))
    working = [Path.cwd()] if Path.cwd().parent != Path.cwd() else []
    return next(each for each in (*known, *repositories, *working, real.parent) if real.is_relative_to(each))


def _label(root: Path, typed: Path) -> str:
    if typed.is_dir() and typed.resolve() == root:
        return str(typed)
    return str(root) if typed.is_absolute() else os.path.relpath(root)


def _add_files(targets: Targets, folder: Folder, path: Path) -> None:
    name = folder.name_of(_real(path))
    names = sorted(folder.files_below(name)) if path.is_dir() else [name]
    for each in names:
        found = folder.find(folder.url_of(each))
        if not isinstance(found, Refusal):
            folder.checked.add(each)
        elif found.cause == LEADS_OUT and path.is_dir():
            targets.leading_out.append(folder.shown(each))
        elif found.status is HTTPStatus.FORBIDDEN:
            folder.unread[each] = found.cause
    if folder.checked.isdisjoint(names):
        cause = folder.unread.get(name, "it holds no HTML or Markdown file")
        raise IncompleteError(f"cannot read {path}: {cause}")


def _published_folder(folders: list[Folder], paths: list[Path]) -> Folder:
    named = [each for each in folders if any(path.resolve() == each.root for path in paths)] or folders
    if len(named) != 1:
        raise UsageError("--base-url is the address of one folder: name exactly one as a target")
    return named[0]
