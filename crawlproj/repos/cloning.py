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
from crawlproj.repos.access import GitAccess, Reach, access_to, with_own_helpers
from crawlproj.repos.errors import (
    LocalError,
    LoginError,
    MissingRepoError,
    OutageError,
    RedirectError,
    RepoError,
)
from crawlproj.repos.git import Git
from crawlproj.repos.remotes import Remote, parse_remote
from crawlproj.repos.stamps import write_stamp

_RETRIES = 2
_MOST_REDIRECTS = 5
_FETCH = ("fetch", "--progress", "--force", "--prune", "--update-head-ok", "--no-write-fetch-head")
_TRACKING = "refs/remotes/origin/"
_DEFAULT = f"{_TRACKING}HEAD"
_UNFINISHED_WORK = ("rebase-merge", "rebase-apply", "sequencer")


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
            if default := re.search(r"^ref: refs/heads/(\S+)\tHEAD$", listed, re.M):
                self.git.run(folder, "symbolic-ref", _DEFAULT, _TRACKING + default[1])

        self._try_each_way(attempt)

    def check_out(self, folder: Path) -> None:
        """Checks out the default branch, and undoes what users did to the files and the local branches."""
        _drop_unfinished_work(folder / ".git")
        if self._set_branches(folder, self._default_branch(folder)):
            self.git.run(folder, "reset", "--hard", "--quiet")
        else:
            self.git.run(folder, "read-tree", "--empty")
        self.git.run(folder, "clean", "-ffdxq")
        write_stamp(folder)

    def has_ref(self, folder: Path, ref: str) -> bool:
        return self._commit_of(folder, ref) is not None

    def make_work_tree(self, clone: Path, folder: Path, ref: str | None) -> None:
        """Makes a folder a repository of its own that borrows a clone's objects, and checks out `ref`."""
        git, source = self.git.run, str(clone)
        git(folder, "clone", "--shared", "--no-checkout", "--template=", "--origin=origin", "--", source, ".")
        # Another user may have moved the clone's local branches.
        git(folder, *_FETCH, "--", source, f"{_TRACKING}*:{_TRACKING}*", f"^{_DEFAULT}")
        git(folder, "config", "--", "remote.origin.url", self.remote.url)
        has_branches = self._set_branches(folder, self._default_branch(clone))
        if ref is None:
            if has_branches:
                git(folder, "reset", "--hard", "--quiet")
        elif commit := self._commit_of(folder, ref):
            git(folder, "checkout", "--force", "--quiet", "--detach", commit, "--")
        else:
            raise RepoError(f"it has no branch, tag or commit {ref}")

    def _commit_of(self, folder: Path, ref: str) -> str | None:
        try:
            return self.git.run(folder, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").strip()
        except (OutageError, LocalError):
            return None

    def _default_branch(self, folder: Path) -> str:
        """The server's default branch. `HEAD` does not tell, as any user's checkout moves it."""
        target = self.git.run(folder, "for-each-ref", "--format=%(symref)", _DEFAULT)
        return target.strip().removeprefix(_TRACKING)

    def _set_branches(self, folder: Path, default: str) -> bool:
        """Makes each branch a local one too, and `HEAD` the default one. Returns whether there is any."""
        git = self.git.run
        git(folder, *_FETCH, "--no-tags", ".", f"{_TRACKING}*:refs/heads/*", f"^{_DEFAULT}")
        branches = git(folder, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()
        if branches:
            # The server's default branch may be one that was never pushed.
            branch = default if default in branches else branches[0]
            git(folder, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
            git(folder, "symbolic-ref", _DEFAULT, _TRACKING + branch)
        return bool(branches)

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
                return self._log_in(attempt, access)
            except RedirectError:
                remote = redirect_target(self.git, access)
        raise RepoError("it redirects too often")

    def _log_in(self, attempt: Callable[[GitAccess], None], access: GitAccess) -> None:
        """Tries a user name without a password as git does: as a token, and then with the user's helpers."""
        try:
            attempt(access)
        except LoginError as refusal:
            if self.reach is Reach.PUBLIC or not access.remote.login or access.remote.login[1]:
                raise
            try:
                attempt(with_own_helpers(access))
            except LoginError:
                # This one would spell out the user name, which may be a token.
                raise refusal from None


def _drop_unfinished_work(git_folder: Path) -> None:
    """Ends what `git reset` leaves going: a rebase, a bisection or a sparse checkout."""
    for name in _UNFINISHED_WORK:
        shutil.rmtree(git_folder / name, ignore_errors=True)
    for file in git_folder.glob("BISECT_*"):
        file.unlink()
    with suppress(FileNotFoundError):
        (git_folder / "info" / "sparse-checkout").unlink()
        (git_folder / "index").unlink()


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
