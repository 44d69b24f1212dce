"""Makes a folder a clone of a repository, or brings it up to date."""

import random
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin

from crawlproj.fetching.pacing import retry_delay
from crawlproj.repos.access import GitAccess, Reach, access_to
from crawlproj.repos.errors import MissingRepoError, OutageError, RedirectError, RepoError
from crawlproj.repos.git import Git
from crawlproj.repos.remotes import Remote, parse_remote

_RETRIES = 2
_MOST_REDIRECTS = 5
_FETCH = ("fetch", "--progress", "--force", "--prune", "--update-head-ok", "--no-write-fetch-head")
_TRACKING = "refs/remotes/origin/"


@dataclass(frozen=True, slots=True)
class Cloner:
    """A remote repository, with the git commands that clone and update it."""

    git: Git
    remote: Remote
    reach: Reach

    def clone(self, folder: Path) -> None:
        def attempt(access: GitAccess) -> None:
            shutil.rmtree(folder)
            folder.mkdir()
            options = ("--progress", "--no-checkout", "--no-local", "--template=", "--origin=origin")
            self.git.run(folder, "clone", *options, "--", access.remote.url, ".", access=access)

        self._try_each_way(attempt)
        self.check_out(folder)

    def fetch(self, folder: Path) -> None:
        """Fetches all branches and tags. `check_out` must follow."""

        def attempt(access: GitAccess) -> None:
            url = access.remote.url
            listed = self.git.run(folder, "ls-remote", "--symref", "--", url, "HEAD", access=access)
            # To git, a server's blank error page is a repository without branches.
            is_blank = not listed and not self.git.run(folder, "ls-remote", "--", url, access=access)
            if is_blank and self.git.run(folder, "for-each-ref", "--count=1"):
                raise RepoError("it lists no branch at all")
            everything = (f"refs/heads/*:{_TRACKING}*", "refs/tags/*:refs/tags/*")
            self.git.run(folder, *_FETCH, "--", url, *everything, access=access)
            if default := re.search(r"^ref: (refs/heads/\S+)\tHEAD$", listed, re.M):
                self.git.run(folder, "symbolic-ref", "HEAD", default[1])

        self._try_each_way(attempt)

    def check_out(self, folder: Path) -> None:
        """Makes each branch a local one too, and checks out the default branch."""
        git = self.git.run
        git(folder, *_FETCH, "--no-tags", ".", f"{_TRACKING}*:refs/heads/*", f"^{_TRACKING}HEAD")
        marked = git(folder, "for-each-ref", "--format=%(HEAD)%(refname)", "refs/heads").splitlines()
        if not marked:
            git(folder, "read-tree", "--empty")
        else:
            # The server's default branch may be one that was never pushed.
            branch = next((line for line in marked if line.startswith("*")), marked[0])[1:]
            git(folder, "symbolic-ref", "HEAD", branch)
            git(folder, "symbolic-ref", f"{_TRACKING}HEAD", _TRACKING + branch.removeprefix("refs/heads/"))
            git(folder, "reset", "--hard", "--quiet")
        git(folder, "clean", "-ffdxq")

    def _try_each_way(self, attempt: Callable[[GitAccess], None]) -> None:
        """Tries the URL with and without `.git` at its end, as some servers know only one."""
        try:
            self._keep_trying(attempt, self.remote)
        except MissingRepoError:
            path = self.remote.path
            other = path.removesuffix(".git") if path.endswith(".git") else f"{path}.git"
            self._keep_trying(attempt, replace(self.remote, path=other))

    def _keep_trying(self, attempt: Callable[[GitAccess], None], remote: Remote) -> None:
        for retry in range(1, _RETRIES + 1):
            try:
                return self._follow_redirects(attempt, remote)
            except OutageError:
                self.git.must_stop.wait(retry_delay(retry, random.random()))
        return self._follow_redirects(attempt, remote)

    def _follow_redirects(self, attempt: Callable[[GitAccess], None], remote: Remote) -> None:
        """Follows redirects one by one. For a URL from the web git follows none, so that each is checked."""
        for _ in range(_MOST_REDIRECTS):
            access = access_to(remote, self.reach)
            try:
                return attempt(access)
            except RedirectError:
                remote = redirect_target(self.git, access)
        raise RepoError("it redirects too often")


def redirect_target(git: Git, access: GitAccess) -> Remote:
    """Where a remote redirects to, which only git's trace tells."""
    with TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        tracing = {"GIT_TRACE_CURL": str(trace), "GIT_TRACE_CURL_NO_DATA": "1"}
        traced = replace(access, environment=access.environment | tracing)
        with suppress(RedirectError):
            git.run(Path(folder), "ls-remote", "--", access.remote.url, "HEAD", access=traced)
        location = re.search(r"Recv header: location: *(\S+)", trace.read_text(errors="replace"), re.I)
    try:
        url = urljoin(f"{access.remote.url}/info/refs", location[1] if location else "")
        target = parse_remote(url.partition("/info/refs")[0])
    except ValueError:
        raise RepoError("it redirects to no repository") from None
    return replace(target, login=access.remote.login) if target.origin == access.remote.origin else target
