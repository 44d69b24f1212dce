"""Times a command from start-up to exit, and takes its peak memory."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PYTHON = [sys.executable, "-m"]


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float


def cost_of(command: list[str], folder: Path, also_fine: int = 0) -> Cost:
    """It runs in a folder where no project's settings apply, on that folder's `crawl.db`."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "CRAWL_DB": str(folder / "crawl.db")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with (folder / "output").open("wb") as output, (folder / "errors").open("wb") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if os.waitstatus_to_exitcode(status) not in (0, also_fine):
        raise SystemExit(f"{' '.join(command)} failed:\n{(folder / 'errors').read_text()}")
    return Cost(seconds, usage.ru_maxrss / 1024)
