"""Files that appear whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO


def output_to(destination: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdout.buffer) if destination == "-" else replacing(Path(destination))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A failed or killed export leaves the last good file. A pipe or a device is written directly."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve()
    unfinished = path.with_name(f".crawlproj-{os.getpid()}.part")
    try:
        with unfinished.open("wb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, unfinished)
            yield file
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
