"""Turns a check's targets and options into the sites of a new store, and says which links to leave out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from crawlproj.common.files import read_text
from crawlproj.common.text import without_password
from crawlproj.common.urls import origin_of, with_normal_escapes
from crawlproj.common.user_input import regular_expression
from crawlproj.errors import UsageError
from crawlproj.linkcheck.cache import LinkCache
from crawlproj.linkcheck.folders import Folder
from crawlproj.linkcheck.targets import Targets
from crawlproj.sites.managing import STORED_LIST, SiteStarts, add_site, update_sites
from crawlproj.sites.options import OPTIONS, SITE_OPTIONS, Job, SiteOptions
from crawlproj.sites.planner import Planner
from crawlproj.sites.registry import site_ids_by_name
from crawlproj.sites.starts import add_starts
from crawlproj.store.database import Database
from crawlproj.store.urls import IDS_OF_URLS, add_urls

IGNORE_FILE = ".lycheeignore"

_OF_ACCESS = [name for name, option in SITE_OPTIONS.items() if option.shapes_answers or option.is_secret]
_OF_FOLDERS_TOO = ("render", "wait_for", "proxy")
TAKEN_OPTIONS = [*_OF_ACCESS, "scope", "allow", "deny", "max_depth", "all_variants", "max_pages", "max_age"]
_LEADING_FLAGS = re.compile(r"(?:\(\?[aiLmsux]+\))*")


@dataclass
class Plan:
    """What one check reads, and what it leaves out."""

    targets: Targets
    options: Mapping[str, str]
    """Those of `-a`, as they were typed."""
    excluded: list[re.Pattern[str]]
    is_offline: bool
    counts_only_new: bool
    cache: LinkCache | None = None

    @property
    def revises_links(self) -> bool:
        return self.is_offline or bool(self.cache) or any(each.base_url for each in self.targets.folders)

    def excludes(self, url: str) -> bool:
        """A file's URL is matched as it is shown, and as the `file:` URL that lychee matches."""
        if not self.excluded:
            return False
        spellings = [self.targets.shown(url)]
        if (folder := self.targets.folder_at(url)) and folder.holds(url):
            spellings.append(f"{folder.root.as_uri()}/{url.removeprefix(folder.prefix)}")
        spellings += [unquote(each) for each in spellings if "%" in each]
        return any(pattern.search(each) for pattern in self.excluded for each in spellings)

    def checks(self, url: str) -> bool:
        return not self.is_offline or self.targets.is_own(url)

    def may_ask(self, url: str) -> bool:
        """An offline check still logs in, wherever the form is."""
        if self.checks(url):
            return True
        login = SiteOptions.read(self._only("login"), is_list=False).login
        return bool(login and url.startswith(f"{origin_of(login)}/"))

    def add_sites(self, db: Database) -> None:
        """Adds a site for each start URL and each folder. Raises UsageError."""
        planner = Planner(db)
        common = {"external": "1", "assets": "1", "deny": "\n".join(self._denied())}
        own = self._only(*(name for name in SITE_OPTIONS if name != "max_age")) | common
        for start in self.targets.starts:
            _add_site(db, planner, SiteStarts(start.url, False, [start]), own)
        # No file is a start URL, as a site follows one of those wherever it redirects.
        for folder in self.targets.folders:
            _add_site(
                db, planner, SiteStarts(_site_name(folder), True, []), common | self._options_for(folder)
            )
        for site_id, folder in self._folder_sites(db):
            urls = [folder.url_of(name) for name in sorted(folder.checked)]
            add_urls(db, urls, planned=True)
            planner.prepare(site_id)
            url_ids = db.column(f"SELECT url_id FROM urls WHERE url_id IN {IDS_OF_URLS}", urls=urls)
            planner.classifier.adopt(planner.sites.get(site_id), url_ids)

    def count_refreshes_as_linked(self, db: Database) -> None:
        """Makes start URLs of the files that redirect, after the crawl, so that the report judges all."""
        redirecting = set(db.column("SELECT url FROM urls WHERE status_code BETWEEN 300 AND 399"))
        for site_id, folder in self._folder_sites(db):
            urls = redirecting.intersection(map(folder.url_of, folder.checked))
            add_starts(db, site_id, [(url, url) for url in urls])

    def _folder_sites(self, db: Database) -> list[tuple[int, Folder]]:
        site_ids = site_ids_by_name(db)
        return [(site_ids[_site_name(folder)], folder) for folder in self.targets.folders]

    def _options_for(self, folder: Folder) -> dict[str, str]:
        whole = {"scope": folder.prefix, "max_depth": "500", "robots_tags": "0", "all_variants": "1"}
        return {"render": "never"} | self._only(*_OF_FOLDERS_TOO) | whole

    def _only(self, *names: str) -> dict[str, str]:
        return {name: text for name, text in self.options.items() if name in names}

    def _denied(self) -> list[str]:
        """The patterns for `deny`. They pass over the folders, of which every file is read."""
        folders = "".join(f"(?!{re.escape(each.origin)}/)" for each in self.targets.folders)
        denied = []
        for each in self.excluded:
            rest = _LEADING_FLAGS.sub("", each.pattern, count=1)
            denied.append(f"{each.pattern.removesuffix(rest)}^{folders}.*?(?:{rest})")
        return denied


def check_options(options: Mapping[str, str], targets: Targets) -> Job:
    """Raises UsageError for an option that a check has no use for, or that would leak."""
    if idle := [name for name in options if name in OPTIONS and name not in TAKEN_OPTIONS]:
        raise UsageError(f"linkcheck takes no option {idle[0]}; it takes {', '.join(TAKEN_OPTIONS)}")
    job = Job.read(options)
    for_urls = [each for each in job.edits if each not in (*_OF_FOLDERS_TOO, "deny", "max_age")]
    if for_urls and not targets.starts:
        raise UsageError(f"{for_urls[0]} is for a URL, and no target is one")
    has_session = SiteOptions.read(job.applied_to({}), is_list=False).has_session
    if has_session and len({origin_of(start.url) for start in targets.starts}) > 1:
        raise UsageError("the targets have several origins, and a login or a secret header is for one")
    return job


def read_exclusions(typed: list[str]) -> list[re.Pattern[str]]:
    """The patterns that were typed, and those in the working directory's file. Raises UsageError."""
    lines = [("--exclude", line) for each in typed for line in each.splitlines() or [""]]
    try:
        numbered = enumerate(map(str.strip, read_text(Path(IGNORE_FILE)).split("\n")), 1)
        lines += [(f"{IGNORE_FILE}:{at}", line) for at, line in numbered if line and line[0] != "#"]
    except FileNotFoundError:
        pass
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {IGNORE_FILE}: {getattr(error, 'strerror', error)}") from None
    return [_pattern(where, line) for where, line in lines]


def _pattern(where: str, text: str) -> re.Pattern[str]:
    try:
        if not text:
            raise ValueError("it is empty, and would exclude every link")
        return regular_expression(with_normal_escapes(text, re.escape))
    except ValueError as error:
        raise UsageError(f"bad pattern in {where}: {without_password(text)}: {error}") from None


def _site_name(folder: Folder) -> str:
    return STORED_LIST + folder.prefix


def _add_site(db: Database, planner: Planner, site: SiteStarts, options: dict[str, str]) -> int:
    site_id = add_site(db, site)
    update_sites(db, planner, {site_id: site}, Job.read(options))
    return site_id
