"""Why a repository could not be had, as read from what git said."""

import re

from crawlproj.common.text import one_line, without_password
from crawlproj.errors import IncompleteError


class RepoError(IncompleteError):
    """A repository could not be cloned or updated."""


class MissingRepoError(RepoError):
    """The server says that there is no such repository."""


class LoginError(RepoError):
    """The server refused the login, or there was no password to give it."""


class OutageError(RepoError):
    """A failure that may pass in a moment."""


class RedirectError(RepoError):
    """The server answered with a redirect that git was told not to follow."""


class LocalError(RepoError):
    """The clone is damaged, or cannot be written."""


class TooLargeError(RepoError):
    """The repository is larger than the whole cache."""

    def __init__(self, size: int) -> None:
        super().__init__("it is larger than the whole cache")
        self.size = size


# The first that matches counts. Whatever is not listed is never held against a URL.
_MEANINGS: list[tuple[str, type[RepoError], str | None]] = [
    (
        r"No space left on device|Disk quota exceeded|Out of diskspace|unable to write file",
        RepoError,
        "the disk is full",
    ),
    (r"returned error: 30\d", RedirectError, "it redirects"),
    (r"Authentication failed|could not read Password", LoginError, None),
    (r"Permission denied \(|Host key verification", RepoError, None),
    (r"returned error: (?:40[0235-7]|451)|certificate", RepoError, None),
    # To a stranger, the large hosts answer alike for a private repository and for none.
    (r"could not read Username", MissingRepoError, "it does not exist, or needs a login"),
    (
        r"repository '' (?:not found|does not exist)|Repository not found|returned error: 4(?:04|10)"
        r"|does not appear to be a git repository|repository not exported|no such repository"
        r"|project you were looking for could not be found",
        MissingRepoError,
        "it does not exist",
    ),
    (
        r"not a git repository|bad object|is corrupt|unable to read (?:tree|sha1)|index file|bad config",
        LocalError,
        None,
    ),
]
_CAUSE = re.compile(r"^(?:(?:fatal|error|ssh): |.*Permission denied|Host key).*", re.M)
_NAME = re.compile(r"(?<!\w)'.*?'|\S+://\S+")


def error_in(output: str) -> RepoError:
    lines = _CAUSE.findall(output) or output.strip().splitlines()[-1:] or ["git failed"]
    said = re.sub(r"^(?:fatal|error): (?:unable to access '.*?': )?", "", lines[0])
    if said.endswith(":"):
        said += " " + output.strip().rpartition("errno=")[2]
    # Neither a URL nor a branch's name has a say.
    messages = _NAME.sub("''", "\n".join(line for line in output.splitlines() if not line.startswith(" ")))
    for pattern, kind, words in _MEANINGS:
        if re.search(pattern, messages):
            return kind(words or one_line(without_password(said), 200))
    return OutageError(one_line(without_password(said), 200))
