"""Runs the command in a fork of a process that has Scrapy imported, which is most of a short run's cost."""

import multiprocessing
import os
import subprocess
import sys
import time
from multiprocessing.connection import Connection
from pkgutil import resolve_name

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.support.preloaded"])


class Forked(subprocess.Popen):
    """A `Popen` of `python -m crawlproj` or `python -m scrapy`. A `preexec_fn` must be one that pickles."""

    def __init__(self, command, constants, **popen):
        self._constants = constants
        super().__init__(command, **popen)

    def _execute_child(self, command, _program, prepare, _close, _keep, folder, environment, *rest):
        """Takes the place of fork and exec. `Popen` has made the pipes, and goes on to read them."""
        pipes = stdin, _, _, stdout, _, stderr = rest[3:9]
        streams = [Connection(os.dup(descriptor)) for descriptor in (stdin, stdout, stderr)]
        self._fork = _PROCESSES.Process(
            target=_main, args=(command[2:], folder, environment, streams, prepare, self._constants)
        )
        self._fork.start()
        self.pid = self._fork.pid
        for stream in streams:
            stream.close()
        self._close_pipe_fds(*pipes)

    def poll(self):
        self.returncode = self._fork.exitcode
        return self.returncode

    def wait(self, timeout=None):
        self._fork.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


def _main(arguments, folder, environment, streams, prepare, constants):
    from scrapy.cmdline import execute

    from crawlproj.__main__ import main

    _use_streams(streams)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.argv = arguments
    for path, value in constants.items():
        module, _, name = path.rpartition(".")
        assert hasattr(resolve_name(module), name), path
        setattr(resolve_name(module), name, value)
    if prepare:
        prepare()
    execute() if arguments[0] == "scrapy" else main()


def _use_streams(streams):
    """Opens them as a new interpreter would. The inherited objects remember what kind of file they had."""
    for descriptor, stream in enumerate(streams):
        os.dup2(stream.fileno(), descriptor)
        stream.close()
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
