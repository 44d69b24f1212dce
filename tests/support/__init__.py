"""Real parts for the tests: a web server on loopback, and the command line."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def require(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
