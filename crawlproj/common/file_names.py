"""Safe file names for URLs. None leaves its folder, or relies on a disk that tells letter case."""

import os
import re
from hashlib import sha256
from pathlib import Path, PurePosixPath
from unicodedata import normalize
from urllib.parse import unquote

from crawlproj.common.urls import page_identity

_LONGEST_NAME = 48
"""In characters, of up to four bytes each."""
_MOST_FOLDERS = 8
_LONGEST_FOLDER_NAME = 24
_UNSAFE = re.compile(r"[^\w.-]+")
# Windows takes these for devices, with any extension.
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)")


def absolute_path(typed: str | Path) -> Path:
    """The absolute path, with symbolic links left as they are: `current/urls.csv` stays one file."""
    return Path(os.path.abspath(os.path.expanduser(typed)))  # noqa: PTH100, PTH111


def markdown_paths(url: str) -> list[PurePosixPath]:
    """The paths that a page's Markdown file may have, from the plainest to one that no other URL has."""
    page = re.sub(r"(?:/|/index\.html?)?#!?/", "/", page_identity(url) or "http://_/")
    address, has_query, _ = page.partition("?")
    host, *folders, name = (unquote(part) for part in address.split("/")[2:])
    folder = PurePosixPath(
        _folder_name(host, _LONGEST_NAME), *(_folder_name(each) for each in folders[:_MOST_FOLDERS])
    )
    stem = safe_name(re.sub(r"\.(?:html?|md)$", "", name) or "index", _LONGEST_NAME)
    digest = sha256(url.encode(errors="replace")).hexdigest()
    marked = [folder / f"{stem}-{digest[:8]}.md", PurePosixPath(f"{digest}.md")]
    return marked if has_query else [folder / f"{stem}.md", *marked]


def _folder_name(text: str, length: int = _LONGEST_FOLDER_NAME) -> str:
    name = safe_name(text, length)
    return f"{name}_" if name.endswith(".md") else name


def safe_name(text: str, length: int) -> str:
    name = _UNSAFE.sub("_", normalize("NFKC", text).casefold())[:length].strip(".-") or "_"
    return f"_{name}" if _DEVICE.match(name) else name
