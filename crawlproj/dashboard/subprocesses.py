"""Runs one of the project's commands in a child process, for work that is too heavy for a request."""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple


class Ending(NamedTuple):
    """How a command has ended."""

    has_failed: bool
    last_line: str
    """Of its standard error."""


def run_module(words: Sequence[str], variables: Mapping[str, str], seconds: float | None = None) -> Ending:
    """Runs `python -m WORDS`. After so many seconds, it kills that and raises TimeoutError."""
    # The child imports what this process would, whatever lies in the folder that it runs in.
    own = {**variables, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", *words],
        env={"SCRAPY_SETTINGS_MODULE": "crawlproj.settings", **os.environ, **own},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
    ) as child:
        # The server may be stopped meanwhile.
        kill = atexit.register(partial(_kill, child))
        try:
            said = child.communicate(timeout=seconds)[1]
        except subprocess.TimeoutExpired:
            kill()
            raise TimeoutError from None
        finally:
            atexit.unregister(kill)
    return Ending(bool(child.returncode), said.strip().rpartition("\n")[2].removeprefix("Error: "))


def _kill(child: "subprocess.Popen[str]") -> None:
    """Ends a command with its own children, such as a browser."""
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
