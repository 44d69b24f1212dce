"""Sites that are rendered in the browser: docsify and Vue from npm, and shells that a test fills itself."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from tests.support import require
from tests.support.web import Reply

NODE_MODULES = Path(os.environ.get("TEST_NODE_MODULES") or Path.home() / ".cache/crawlproj/node_modules")


def require_a_browser():
    require(find_spec("playwright") and shutil.which("chromium"), "playwright and chromium")


def script(text):
    return Reply(text, headers={"Content-Type": "text/javascript"})


def from_npm(path):
    require((NODE_MODULES / path).exists(), f"{path} in {NODE_MODULES}, which .ci/run installs")
    return script((NODE_MODULES / path).read_bytes())


def shell(code="", *sources):
    scripts = "".join(f'<script src="{source}"></script>' for source in sources)
    return Reply(f'<!doctype html><title>Teas</title><div id="app"></div>{scripts}<script>{code}</script>')
