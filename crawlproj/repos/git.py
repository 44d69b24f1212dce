"""Runs git so that it never prompts, never stalls for good, and never outlives this process."""

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shutil import which
from tempfile import TemporaryFile
from threading import Event
from typing import IO

from crawlproj.common.text import rough_duration
from crawlproj.errors import ProgramError
from crawlproj.repos.access import GitAccess
from crawlproj.repos.errors import RepoError, TooLargeError, error_in

# When our end of its input closes, even by `kill -9`, the watchdog ends git and all that git started.
_WATCHED = 'exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec git "$@" </dev/null 3<&-'
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "LC_ALL": "C",
}
_CONFIG = [("core.hooksPath", os.devnull), ("gc.autoDetach", "false"), ("submodule.recurse", "false")]
# A hook's environment points at another repository.
_OF_ANOTHER_REPOSITORY = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)
_TICK_SECONDS = 0.5
_LAST_WORDS = 16 * 1024


@dataclass(frozen=True, slots=True)
class Git:
    """The runner of git commands, with their limits on time and size."""

    stall_seconds: float
    largest: int
    must_stop: Event

    def run(self, folder: Path, *arguments: str, access: GitAccess | None = None) -> str:
        """Runs one git command, and returns its output. Raises RepoError."""
        if not which("git"):
            raise ProgramError("the repository cache needs git, which is not installed")
        with TemporaryFile() as output, TemporaryFile() as errors:
            with subprocess.Popen(
                ["sh", "-c", _WATCHED, "git", *arguments],
                cwd=folder,
                env=_environment(folder, access),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            ) as process:
                self._watch(process, folder, errors)
            if process.returncode:
                errors.seek(max(0, os.fstat(errors.fileno()).st_size - _LAST_WORDS))
                raise error_in(errors.read().decode(errors="replace").replace("\r", "\n"))
            output.seek(0)
            return os.fsdecode(output.read())

    def _watch(self, process: subprocess.Popen[bytes], folder: Path, errors: IO[bytes]) -> None:
        """Waits for git while it makes progress: a line on its meter, or a growing folder."""
        progress, progressed_at, rest = (0, 0), time.monotonic(), _TICK_SECONDS
        while not self._ends_within(process, rest):
            began = time.monotonic()
            size = folder_size(folder)
            rest = max(_TICK_SECONDS, 10 * (time.monotonic() - began))
            if size > self.largest:
                raise TooLargeError(size)
            if (latest := (size, os.fstat(errors.fileno()).st_size)) != progress:
                progress, progressed_at = latest, began
            elif began - progressed_at > self.stall_seconds:
                raise RepoError(f"it timed out, after {rough_duration(self.stall_seconds)} without progress")

    def _ends_within(self, process: subprocess.Popen[bytes], seconds: float) -> bool:
        """Waits a while for git to end. `Popen.wait` would add half again to a short command's time."""
        until = time.monotonic() + seconds
        while process.poll() is None and time.monotonic() < until:
            if self.must_stop.wait(0.005):
                raise RepoError("it was interrupted")
        return process.returncode is not None


def folder_size(folder: Path) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(FileNotFoundError):
                status = os.lstat(f"{parent}/{name}")
                total += max(status.st_size, status.st_blocks * 512)
    return total


def _environment(folder: Path, access: GitAccess | None) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    environment |= _ENVIRONMENT | (access.environment if access else {"GIT_ALLOW_PROTOCOL": "file"})
    # A damaged clone must not make git work on a repository that the cache lies in.
    environment["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)
    config = _CONFIG + (access.config if access else [])
    for number, (name, value) in enumerate(config, start=int(environment.get("GIT_CONFIG_COUNT") or 0)):
        environment |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        environment["GIT_CONFIG_COUNT"] = str(number + 1)
    return environment
