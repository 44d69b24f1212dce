"""Runs the command in a fork of a process that has Scrapy imported, which is most of a short run's cost."""

import multiprocessing
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.support.preloaded"])


def run_forked(arguments, folder, environment, seconds):
    """Returns the exit code, the standard output and the standard error."""
    with TemporaryDirectory() as outputs:
        files = Path(outputs, "out"), Path(outputs, "err")
        process = _PROCESSES.Process(target=_main, args=(arguments, folder, environment, files))
        process.start()
        process.join(seconds)
        process.kill()
        process.join()
        return process.exitcode, *(file.read_text() for file in files)


def _main(arguments, folder, environment, files):
    for descriptor, file in enumerate(files, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.argv = ["crawlproj", *arguments]

    from scrapy.cmdline import execute

    from crawlproj.__main__ import main

    is_another_project = Path("scrapy.cfg").exists()
    execute() if is_another_project else main()
